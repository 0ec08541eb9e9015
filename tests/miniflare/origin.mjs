// What the tests of the origin cache share.
import { once } from "node:events";
import http from "node:http";
import { startOrigin } from "./harness.mjs";
import { WINDOW_S, startRig } from "./rig.mjs";

export const CACHED = { routes: [{ path: "/*", ttl: 300, stale: 86_400 }] };

export const many = (count, job) => Promise.all(Array.from({ length: count }, (_, n) => job(n)));

/** The `detail` of a reply's `Cache-Status`: the tier of a hit, or the reason for a bypass. */
export const detail = ({ headers }) => /detail=([\w-]+)/.exec(headers["cache-status"])?.[1];

/** Miniflare's isolates share one Cache API. Emptying it makes a cold isolate one in another location. */
export async function emptyLocation(site) {
  await site.settle?.();
  await site.miniflare.purgeCache("newsstand");
}

/**
 * A rig before an origin that a file's tests share, each with paths of its own. `serve(handler)` has the origin write its
 * own responses from then on, and `answer(respond)` takes `{ status, headers, body }` from `respond(request)`.
 */
export async function startProxy(t, settings, options) {
  let handler;
  const [site, origin] = await Promise.all([startRig(t, options), startOrigin(t, (...call) => handler(...call))]);
  await site.must("PUT", "settings", { origin: origin.origin, ...settings });
  await site.advance(WINDOW_S);
  const serve = (next) => void (handler = next);
  const answer = (respond) =>
    serve((request, response) => {
      const { status = 200, headers, body } = respond(request);
      response.writeHead(status, { "content-type": "text/html", ...headers }).end(body);
    });
  const fetches = (path) => origin.requests.filter(({ url }) => url === path).length;
  return { site, origin, serve, answer, fetches };
}

/** Starts a GET, and returns its reply as soon as the headers have arrived. */
export async function begin(site, path, headers) {
  const request = http.get(new URL(path, site.url), { agent: false, headers }).on("error", () => {});
  const [reply] = await once(request, "response", { signal: AbortSignal.timeout(20_000) });
  return reply.on("error", () => {});
}
