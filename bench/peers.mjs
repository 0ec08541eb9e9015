// The other ways to serve a page, as Miniflare workers to run beside newsstand in its workerd.
import { join } from "node:path";
import { buildSync } from "esbuild";
import { Client } from "../scripts/client.mjs";
import { COMPATIBILITY_DATE } from "../tests/miniflare/harness.mjs";
import { PROBE } from "../tests/miniflare/probe.mjs";

/** @typedef {import("../tests/miniflare/harness.mjs").Site} Site */

export const PAGE = "x".repeat(30_000);

/** Gives a peer the exports that the probe expects of the built Worker. */
const AS_BUILT = `
  export { default } from "./peer.js";
  export class Writer {}
  export class Ledger {}`;

/**
 * A worker with a socket of its own. All of them share one namespace.
 * @param {string} name
 * @param {Record<string, string | Uint8Array>} modules The first is the entry.
 */
export function worker(name, modules) {
  return {
    name,
    compatibilityDate: COMPATIBILITY_DATE,
    modulesRoot: "/",
    modules: Object.entries(modules).map(([file, contents]) => ({
      type: file.endsWith(".wasm") ? "CompiledWasm" : "ESModule",
      path: `/${file}`,
      contents,
    })),
    kvNamespaces: ["KV"],
    unsafeDirectSockets: [{ host: "127.0.0.1" }],
  };
}

/** @param {string} name A file in peers/. */
function bundle(name) {
  const entryPoints = [join(import.meta.dirname, "peers", `${name}.js`)];
  return buildSync({ entryPoints, bundle: true, format: "esm", write: false, logLevel: "error" }).outputFiles[0].text;
}

/** @param {string} name */
export const peer = (name) => worker(name, { "peer.js": bundle(name) });

/** @param {string} name */
export const probedPeer = (name) => worker(name, { "probe.js": PROBE, "index.js": AS_BUILT, "peer.js": bundle(name) });

/**
 * Miniflare's Static Assets, serving a folder.
 * @param {string} directory
 */
export function staticAssets(directory, assetConfig = {}) {
  return { ...worker("assets", { "unused.js": "export default {};" }), assets: { directory, assetConfig } };
}

/**
 * Stores the page where the peers look for it.
 * @param {Site} site
 */
export async function seedPeers(site, page = PAGE) {
  const kv = await site.miniflare.getKVNamespace("KV", "pointer-then-value");
  await kv.put("page-v1", page, { metadata: { "content-type": "text/html" } });
  await kv.put("page-version", "v1");
}

/**
 * @param {Site} site
 * @param {string} name One of the workers in its workerd.
 */
export const clientOf = async (site, name) => new Client(await site.miniflare.unsafeGetDirectURL(name), undefined);
