// Answers one request, on the isolate's wasm instance. It never rejects.
import { InstanceLost, callShared } from "./instance.js";

const READS = ["GET", "HEAD"];

/** @param {unknown} error */
function unavailable(error) {
  console.error("newsstand: a request failed:", error);
  const detail = "The Worker failed while it handled this request. Try again.";
  return Response.json(
    { type: "about:blank", title: "Service Unavailable", status: 503, code: "unavailable", detail },
    { status: 503, headers: { "content-type": "application/problem+json", "cache-control": "no-store" } },
  );
}

/**
 * @param {Request} request
 * @param {object} env
 * @param {object} ctx
 */
export function serve(request, env, ctx) {
  const answer = () => callShared((rust) => rust.fetch(request, env, ctx));
  // A request that changes nothing is served once more if it loses its instance.
  return answer().catch((error) =>
    error instanceof InstanceLost && READS.includes(request.method) ? answer().catch(unavailable) : unavailable(error),
  );
}
