// A new isolate: the wasm's size, and the CPU time of start-up and of each kind of request. It reads that time from
// Linux's scheduler, for workerd's main thread, so it includes local KV's work and HTTP's.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { compile } from "../scripts/compile.mjs";
import { ROOT, stop } from "../scripts/setup.mjs";
import { BUILD, startOrigin, startWorker, until } from "../tests/miniflare/harness.mjs";
import { alternate, median, table, whole, workerdCpu } from "./measure.mjs";
import { PAGE, clientOf, peer, seedPeers, worker } from "./peers.mjs";

/** @typedef {import("./measure.mjs").Bench} Bench */
/** @typedef {{ label: string, path: string, name?: string, headers?: Record<string, string>, body?: string }} Kind */

const MINIMAL = join(import.meta.dirname, "minimal");
const JAVASCRIPT = "pointer-then-value";
const FREE_CPU_MS = 10;
/** Ports change at each restart, and the origin cache keys on the host. */
const BROWSER = { host: "bench.test", accept: "text/html", "accept-encoding": "br, gzip" };

/** @param {string} folder */
const built = (folder) =>
  Object.fromEntries(["index.js", "index_bg.wasm"].map((file) => [file, readFileSync(join(folder, file))]));

/** @param {Bench} bench */
async function startUp({ effort: { rounds } }) {
  copyFileSync(join(ROOT, "Cargo.lock"), join(MINIMAL, "Cargo.lock"));
  compile(MINIMAL);
  const rivals = [
    { label: "newsstand, with its rehearsal", modules: built(BUILD) },
    { label: "A minimal workers-rs Worker", modules: built(join(MINIMAL, "build")) },
  ];
  const empty = { modules: { "index.js": "export default {};" } };
  const [baseline, ...times] = await alternate(rounds, [empty, ...rivals], async ({ modules }) => {
    /** @type {any} */
    const only = { ...worker("only", modules), kvNamespaces: [] };
    const miniflare = new Miniflare(convertV4MiniflareOptions({ cf: false, workers: [only] }));
    return miniflare.ready.then(workerdCpu).finally(() => miniflare.dispose());
  });
  table(`Start-up, whose limit is 1 s: CPU beyond an empty Worker's, as medians of ${rounds} rounds.`, [
    ["Worker", "wasm, gzipped", "Start-up"],
    ...rivals.map(({ label, modules }, n) => [
      label,
      `${whole(gzipSync(modules["index_bg.wasm"]).length / 1000)} kB`,
      `${whole(median(times[n].map((time, round) => time - baseline[round])))} ms`,
    ]),
  ]);
}

/**
 * A site with one of everything. With `manyRules`, it also has 2,000 redirects and 200 routes, none of which match.
 * @param {Bench["scope"]} scope
 * @param {boolean} manyRules
 */
async function startFullSite(scope, manyRules) {
  const site = await startWorker(scope, { workers: [peer(JAVASCRIPT), { ...peer(JAVASCRIPT), name: "warm-up" }] });
  const { origin } = await startOrigin(scope, (_, response) => response.setHeader("content-type", "text/html").end(PAGE));
  /** @type {object[]} */
  const routes = [
    { path: "/", versioned: "homepage-html" },
    { path: "/posts/*", ttl: 86_400 },
    { path: "/members/*", private: true },
    { path: "/split", flag: "split", variants: { b: { rewrite: "/page" } } },
  ];
  while (manyRules && routes.length < 200) routes.push({ path: `/section-${routes.length}/*`, ttl: 60 });
  const redirects = Array.from({ length: manyRules ? 2000 : 1 }, (_, n) => `/old/page-${n} /new/page-${n} 301\n`);
  const targeting = { fractional: ["a", "b"].map((variant) => [variant, 50]) };
  const split = { state: "ENABLED", variants: { a: "a", b: "b" }, defaultVariant: "a", targeting, metadata: { public: true } };

  await site.must("PUT", "settings", { origin, routes });
  await site.must("PUT", "config", { flags: { split } });
  await site.must("PUT", "versioned/homepage-html", PAGE);
  await site.publish({ "/page.html": PAGE, "/split.html": PAGE, "/members/a.html": PAGE, "/_redirects": redirects.join("") });
  const { token } = await site.must("POST", "sessions", { subject: "reader" });
  const isStored = async () => (await (await site.kv()).list({ prefix: "cache:" })).keys.length;
  await until(() => site.get("/posts/1", BROWSER).then(isStored));
  await seedPeers(site);
  return { site, token };
}

/**
 * @param {Bench} bench
 * @param {boolean} manyRules
 */
async function requests({ scope, effort: { rounds } }, manyRules) {
  const { site, token } = await startFullSite(scope, manyRules);
  /** @type {Kind[]} */
  const kinds = [
    { label: "JavaScript with two KV reads", path: "/", name: JAVASCRIPT },
    { label: "A published page", path: "/page" },
    { label: "The versioned homepage", path: "/" },
    { label: "A cached origin page", path: "/posts/1" },
    { label: "A flag route", path: "/split" },
    { label: "A flag over OFREP", path: "/_newsstand/ofrep/v1/evaluate/flags/split", body: '{"context":{"targetingKey":"a"}}' },
    { label: "A private page", path: "/members/a", headers: { authorization: `Bearer ${token}` } },
  ];
  /** @type {Map<Kind, number>} */
  const warm = new Map();
  // A new process each time, because the isolates of one process share compiled wasm.
  const first = await alternate(rounds, kinds, async (kind) => {
    const { path, name = "newsstand", headers, body } = kind;
    await site.restart();
    // Local KV has a cold start of its own.
    const warmUp = await clientOf(site, "warm-up");
    const client = await clientOf(site, name);
    for (let n = 0; n < 20; n++) await warmUp.get("/");
    const cpuOfEach = async (/** @type {number} */ count) => {
      const before = await workerdCpu();
      for (let n = 0; n < count; n++) {
        const { status } = await client.send(body ? "POST" : "GET", path, { headers: { ...BROWSER, ...headers }, body });
        if (status !== 200) throw new Error(`${path} answered ${status}.`);
      }
      return ((await workerdCpu()) - before) / count;
    };
    const time = await cpuOfEach(1);
    if (!warm.has(kind)) warm.set(kind, await cpuOfEach(200));
    return time;
  });

  const which = manyRules ? "with 2,000 redirects and 200 routes" : "on a small site";
  table(`CPU of a request ${which}: the median of ${rounds} first requests, and the mean of the next 200.`, [
    ["Request", "First", `Of the free plan's ${FREE_CPU_MS} ms`, "Warm"],
    ...kinds.map((kind, n) => [
      kind.label,
      `${median(first[n]).toFixed(1)} ms`,
      `${whole((100 * median(first[n])) / FREE_CPU_MS)}%`,
      `${warm.get(kind)?.toFixed(2)} ms`,
    ]),
  ]);
}

/** @param {Bench} bench */
export async function cold(bench) {
  if (process.platform !== "linux") stop("The section cold needs Linux. Name the other sections.");
  await startUp(bench);
  await requests(bench, false);
  await requests(bench, true);
}
