// The CPU time of a new isolate's first request, of each kind. It is read from Linux's scheduler, for workerd's main
// thread, so it includes the work of local KV, the local Cache API and HTTP.
import { startOrigin, startWorker, until } from "../tests/miniflare/harness.mjs";
import { alternate, median, ratio, table, workerdCpu } from "./measure.mjs";
import { clientOf, peer, seedPeers } from "./peers.mjs";
import { pageOf, publishFiles } from "./sites.mjs";

/** @typedef {import("./measure.mjs").Bench} Bench */
/**
 * @typedef {object} Kind
 * @property {string} label
 * @property {import("../tests/miniflare/harness.mjs").Site} site
 * @property {string} path
 * @property {string} [worker] A peer, in place of newsstand.
 * @property {Record<string, string>} [headers]
 * @property {string} [body]
 */

/** Ports change at each restart, and the origin cache keys on the host. */
const HEADERS = { host: "bench.test", accept: "text/html", "accept-encoding": "br, gzip" };
const ASSETS = { "/app.js": pageOf("script", 2000), "/site.css": pageOf("style", 500) };
const page = (/** @type {string} */ seed) =>
  `<link rel="stylesheet" href="/site.css"><script src="/app.js"></script>${pageOf(seed, 50)}`;

/**
 * A site with one of everything, and as many more pages, routes and redirects as are asked for. None of those rules
 * matches a request.
 * @param {Bench["scope"]} scope
 */
async function startFullSite(scope, { pages = 25, routes = 0, redirects = 1 } = {}) {
  const peers = [peer("pointer-then-value"), peer("pointer-then-cache"), { ...peer("pointer-then-value"), name: "warm-up" }];
  const site = await startWorker(scope, { workers: peers });
  const { origin } = await startOrigin(scope, (_, response) => response.setHeader("content-type", "text/html").end(page("post")));
  /** @type {object[]} */
  const allRoutes = [
    { path: "/", versioned: "homepage-html" },
    { path: "/posts/*", ttl: 86_400 },
    { path: "/members/*", private: true },
    { path: "/split", flag: "split", variants: { b: { rewrite: "/docs/7" } } },
  ];
  while (allRoutes.length < routes) allRoutes.push({ path: `/area-${allRoutes.length}/*`, headers: { "x-area": "1" } });
  const targeting = { fractional: ["a", "b"].map((variant) => [variant, 50]) };
  const split = { state: "ENABLED", variants: { a: "a", b: "b" }, defaultVariant: "a", targeting, metadata: { public: true } };
  const paths = ["/split.html", "/members/a.html", ...Array.from({ length: pages - 2 }, (_, n) => `/docs/${n}.html`)];

  await site.must("PUT", "settings", { plan: "paid", origin, routes: allRoutes });
  await site.must("PUT", "config", { flags: { split } });
  await site.must("PUT", "versioned/homepage-html", page("home"));
  await publishFiles(scope, site, {
    ...ASSETS,
    ...Object.fromEntries(paths.map((path) => [path, page(path)])),
    "/_redirects": Array.from({ length: redirects }, (_, n) => `/old/page-${n} /new/page-${n} 301\n`).join(""),
  });
  const isStored = async () => (await (await site.kv()).list({ prefix: "cache:" })).keys.length;
  await until(() => site.get("/posts/1", HEADERS).then(isStored));
  await seedPeers(site, page("peer"));
  return site;
}

/**
 * A new process each time, because the isolates of one process share compiled wasm.
 * @param {Kind} kind
 */
async function firstRequest({ site, path, worker = "newsstand", headers, body }) {
  await site.restart();
  // Local KV has a cold start of its own.
  const warmUp = await clientOf(site, "warm-up");
  for (let n = 0; n < 20; n++) await warmUp.get("/");
  const client = await clientOf(site, worker);
  const before = await workerdCpu();
  const { status } = await client.send(body ? "POST" : "GET", path, { headers: { ...HEADERS, ...headers }, body });
  if (status !== 200) throw new Error(`${path} answered ${status}.`);
  return (await workerdCpu()) - before;
}

/** @param {Bench} bench */
export async function cold({ scope, effort: { rounds, files } }) {
  const most = Math.max(...files);
  const site = await startFullSite(scope);
  const ruled = await startFullSite(scope, { routes: 200, redirects: 2000 });
  const large = await startFullSite(scope, { pages: most });
  const { token } = await site.must("POST", "sessions", { subject: "reader" });
  const browser = { "sec-fetch-dest": "document" };
  /** @type {Kind[]} */
  const kinds = [
    { label: "JavaScript: two KV reads", site, path: "/", worker: "pointer-then-value" },
    { label: "JavaScript: a KV read and a Cache API read", site, path: "/", worker: "pointer-then-cache" },
    { label: "A page", site, path: "/docs/7" },
    { label: "A page, with 2,000 redirects and 200 routes", site: ruled, path: "/docs/7" },
    { label: `A page, among ${most.toLocaleString("en")}`, site: large, path: "/docs/7" },
    { label: "The same, reading its assets ahead", site: large, path: "/docs/7", headers: browser },
    { label: "A flag route", site, path: "/split" },
    { label: "A private page", site, path: "/members/a", headers: { authorization: `Bearer ${token}` } },
    { label: "The versioned homepage", site, path: "/" },
    { label: "A cached origin page", site, path: "/posts/1" },
    { label: "A flag over OFREP", site, path: "/_newsstand/ofrep/v1/evaluate/flags/split", body: '{"context":{"targetingKey":"a"}}' },
  ];
  // The round that is dropped fills the Cache API, which outlasts a restart.
  const times = await alternate(rounds, kinds, firstRequest);
  const [javascript, , aPage] = times;
  table(`CPU of a new isolate's first request: medians of ${rounds} alternating rounds.`, [
    ["Request", "ms", "Over JavaScript", "Over a page"],
    ...kinds.map(({ label }, n) => [label, median(times[n]).toFixed(1), ratio(times[n], javascript), ratio(times[n], aPage)]),
  ]);
}
