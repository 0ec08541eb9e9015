// Answers one request, on the isolate's wasm instance. It never rejects.
import { callShared, readShared } from "./instance.js";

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
  const { method } = request;
  const call = method === "GET" || method === "HEAD" ? readShared : callShared;
  return call((rust) => rust.fetch(request, env, ctx)).catch(unavailable);
}
