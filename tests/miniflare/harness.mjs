// Runs the built Worker on workerd, with the bindings of wrangler.toml. Nothing it starts can reach past loopback,
// and it refuses a build that is older than the sources.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import http from "node:http";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { Client } from "../../scripts/client.mjs";
import { SOURCES, digest } from "../../scripts/digest.mjs";
import { ROOT } from "../../scripts/setup.mjs";

export { eachOf, encodePath, manifest, sha256 } from "../../scripts/client.mjs";
export { ROOT, sleep };

/** @typedef {{ after: (cleanup: () => unknown) => void }} Scope A test, or anything else that cleans up. */
/**
 * @typedef {object} Options
 * @property {Record<string, string | undefined>} [secrets] Laid over `SECRETS`; `undefined` removes one.
 * @property {(request: import("miniflare").Request) => unknown} [outbound] Answers the Worker's outgoing fetches.
 * @property {string} [entry] An ES module that wraps `./index.js`, and exports its classes too.
 * @property {object[]} [workers] More Miniflare workers.
 * @property {number} [others] How many more isolates run the Worker, on the same KV and Durable Objects.
 */

export const BUILD = resolve(ROOT, process.env.NEWSSTAND_BUILD_DIR ?? "build");
export const CLI =
  process.env.NEWSSTAND_CLI ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/newsstand");

export const SECRETS = {
  ADMIN_TOKEN: "admin-0123456789abcdef0123456789abcdef",
  PUBLISH_TOKEN: "publish-0123456789abcdef0123456789abcdef",
  APP_TOKEN: "app-0123456789abcdef0123456789abcdef",
  SESSION_SECRET: "session-0123456789abcdef0123456789abcdef",
};

/** What wrangler.toml sets. conformance.test.mjs holds it to that file, so that no other has to load wrangler. */
export const WORKER_OPTIONS = {
  compatibilityDate: "2026-12-01",
  kvNamespaces: { KV: { id: "KV" } },
  durableObjects: {
    WRITER: { className: "Writer", useSQLite: true },
    LEDGER: { className: "Ledger", useSQLite: true },
  },
};
export const COMPATIBILITY_DATE = WORKER_OPTIONS.compatibilityDate;

/** Carries outgoing fetches, to loopback addresses alone. */
const LOOPBACK = {
  name: "loopback",
  compatibilityDate: COMPATIBILITY_DATE,
  modules: true,
  script: "export default { fetch: (request, env) => env.NETWORK.fetch(request) };",
  serviceBindings: { NETWORK: { network: { allow: ["local"] } } },
};

/** One isolate of the Worker. */
export class Site extends Client {
  /** @type {Site[]} Isolates that are cold until they are first asked. */
  others = [];

  /**
   * @param {URL} url
   * @param {string | undefined} token
   * @param {Miniflare} miniflare
   * @param {string[]} logs What the Worker has logged.
   * @param {() => Promise<void>} restart Starts workerd again, as a deploy would: storage stays, and memory goes. Ports change.
   */
  constructor(url, token, miniflare, logs, restart) {
    super(url, token);
    this.miniflare = miniflare;
    this.logs = logs;
    this.restart = restart;
  }

  /** The namespace itself, as wrangler or another Worker would see it. */
  kv() {
    return this.miniflare.getKVNamespace("KV", "newsstand");
  }
}

/**
 * Starts the Worker, named `newsstand`, on an empty namespace. `NEWSSTAND_LOGS=1` shows what it logs.
 * @param {Scope} t
 * @param {Options} [options]
 */
export async function startWorker(t, options = {}) {
  const site = await start(options);
  t.after(() => site.miniflare.dispose());
  return site;
}

/** @param {Options} options */
async function start({ secrets, outbound, entry, workers = [], others = 0 }) {
  if (!existsSync(join(BUILD, "index.js"))) throw new Error(`There is no Worker in ${BUILD}. Run: npm run build`);
  refuseStaleBuild();
  const bindings = Object.fromEntries(
    Object.entries({ ...SECRETS, ...secrets }).filter(([, value]) => value !== undefined),
  );
  const modules = [
    ...(entry ? [{ type: "ESModule", path: join(BUILD, "entry.js"), contents: entry }] : []),
    { type: "ESModule", path: join(BUILD, "index.js") },
    { type: "CompiledWasm", path: join(BUILD, "index_bg.wasm") },
  ];
  const objects = Object.entries(WORKER_OPTIONS.durableObjects);
  const names = ["newsstand", ...Array.from({ length: others }, (_, n) => `newsstand-${n + 2}`)];
  const isolates = names.map((name) => ({
    ...WORKER_OPTIONS,
    name,
    modules,
    modulesRoot: BUILD,
    bindings,
    durableObjects: Object.fromEntries(
      // The rig follows each object's alarm, and would wait for ever on that of one that had been evicted.
      objects.map(([binding, object]) => [
        binding,
        { ...object, scriptName: "newsstand", unsafePreventEviction: true },
      ]),
    ),
    outboundService: outbound ?? LOOPBACK.name,
    // A socket of its own, because Miniflare's front door rewrites requests and compresses responses.
    unsafeDirectSockets: [{ host: "127.0.0.1" }],
  }));

  /** @type {string[]} */
  const logs = [];
  const handleStructuredLogs = (/** @type {{ message: string }} */ { message }) => {
    logs.push(message);
    if (process.env.NEWSSTAND_LOGS) console.error(message);
  };
  /** @type {any} */
  const all = [...isolates, LOOPBACK, ...workers];
  const options = convertV4MiniflareOptions({ cf: false, host: "127.0.0.1", handleStructuredLogs, workers: all });
  const miniflare = new Miniflare(options);
  const urls = () => Promise.all(names.map((name) => miniflare.unsafeGetDirectURL(name)));
  const restart = async () => {
    await miniflare.setOptions(options);
    for (const [n, url] of (await urls()).entries()) sites[n].url = url;
  };
  const sites = (await urls()).map((url) => new Site(url, bindings.ADMIN_TOKEN, miniflare, logs, restart));
  const [site, ...rest] = sites;
  site.others = rest;
  return site;
}

/** The wasm holds its build id, which ends in the digest of its sources. */
function refuseStaleBuild() {
  if (process.env.NEWSSTAND_BUILD_DIR) return;
  if (!readFileSync(join(BUILD, "index_bg.wasm")).includes(`+${digest(...SOURCES)}`)) {
    throw new Error("The build is older than the sources. Run: npm run build");
  }
}

/**
 * Serves `handler` on loopback. `origin` is what the `origin` setting takes, and `requests` is what has arrived.
 * @param {Scope} t
 * @param {http.RequestListener} handler
 */
export async function startOrigin(t, handler) {
  /** @type {http.IncomingMessage[]} */
  const requests = [];
  const server = http.createServer(handler).prependListener("request", (request) => requests.push(request));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  t.after(close);
  const url = new URL(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`);
  return { url, origin: url.origin, requests, server, close };
}

const CHROMIUM =
  process.env.CHROMIUM ??
  ["chromium", "chromium-browser", "google-chrome"]
    .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));

/** The options of a test that calls `launchBrowser`: `test(name, NEEDS_BROWSER, ...)`. */
export const NEEDS_BROWSER = {
  skip: !CHROMIUM && "needs Chromium: put `chromium` on PATH, or set CHROMIUM to its path",
};

/**
 * Starts a Chromium that can look up no host but loopback.
 * @param {Scope} t
 * @param {{ backForwardCache?: boolean }} [options] Playwright turns that cache off.
 */
export async function launchBrowser(t, { backForwardCache = false } = {}) {
  if (NEEDS_BROWSER.skip) throw new Error(`This ${NEEDS_BROWSER.skip}.`);
  const { chromium } = await import("playwright-core");
  const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"];
  const ignoreDefaultArgs = backForwardCache ? ["--disable-back-forward-cache"] : [];
  const browser = await chromium.launch({ executablePath: CHROMIUM, args, ignoreDefaultArgs });
  t.after(() => browser.close());
  return browser;
}

/**
 * Waits until `predicate` gives something truthy, and gives that.
 * @template T
 * @param {() => T | Promise<T>} predicate
 * @returns {Promise<T>}
 */
export async function until(predicate, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const result = await predicate();
    if (result) return result;
  }
  throw new Error(`Still false after ${timeoutMs} ms: ${predicate}`);
}
