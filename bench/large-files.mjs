// Peak memory while one large file is published, downloaded and exported. It should not grow with the file.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CLI, startWorker } from "../tests/miniflare/harness.mjs";
import { table } from "./measure.mjs";

const MEGABYTE = 1e6;

/**
 * The built Worker. Its Writer notes the memory of its own wasm instance, which is made by its first call, and the most
 * bytes that it has had in KV puts at once. `/writer` tells both.
 */
const OBSERVED = `
  import worker, { Writer as Inner } from "./index.js";
  export { Ledger } from "./index.js";
  const seen = { memory: null, putting: 0, mostPutting: 0 };
  export class Writer extends Inner {
    constructor(ctx, env) {
      const KV = Object.fromEntries(["get", "getWithMetadata", "list", "delete"].map((name) => [name, env.KV[name].bind(env.KV)]));
      KV.put = (key, value, options) => {
        const size = value.length;
        seen.mostPutting = Math.max(seen.mostPutting, (seen.putting += size));
        return env.KV.put(key, value, options).finally(() => (seen.putting -= size));
      };
      super(ctx, { ...env, KV });
    }
    fetch(request) {
      const { Instance } = WebAssembly;
      WebAssembly.Instance = function (...args) {
        const instance = new Instance(...args);
        seen.memory = instance.exports.memory;
        return instance;
      };
      try {
        return super.fetch(request);
      } finally {
        WebAssembly.Instance = Instance;
      }
    }
  }
  export default {
    fetch: (request, env, ctx) =>
      request.url.endsWith("/writer")
        ? Response.json({ wasm: seen.memory.buffer.byteLength, putting: seen.mostPutting })
        : worker.fetch(request, env, ctx),
  };`;

/**
 * The most memory that a process has had resident, by Linux's count. It is 0 once the process has ended.
 * @param {number | string | undefined} pid
 */
function peakResident(pid) {
  try {
    return 1024 * Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s+(\d+)/)?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/**
 * Runs the tool, and gives its peak memory.
 * @param {import("../tests/miniflare/harness.mjs").Site} site
 * @param {string[]} args
 */
async function peakOfTool(site, ...args) {
  const env = { NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: site.token };
  const child = spawn(CLI, args, { env, stdio: ["ignore", "ignore", "inherit"] });
  let peak = 0;
  const timer = setInterval(() => (peak = Math.max(peak, peakResident(child.pid))), 5);
  const [status] = await once(child, "close");
  clearInterval(timer);
  assert.equal(status, 0);
  return peak;
}

/**
 * Bytes by what holds them, for a file of this size on a new Worker.
 * @param {import("../tests/miniflare/harness.mjs").Scope} scope
 * @param {number} megabytes
 */
async function measure(scope, megabytes) {
  const root = mkdtempSync(join(tmpdir(), "newsstand-"));
  scope.after(() => rmSync(root, { recursive: true, force: true }));
  const dir = join(root, "site");
  mkdirSync(dir);
  const written = createHash("sha256");
  for (let n = 0; n < megabytes; n++) {
    const bytes = randomBytes(MEGABYTE);
    written.update(bytes);
    appendFileSync(join(dir, "film.bin"), bytes);
  }
  const site = await startWorker(scope, { entry: OBSERVED });
  const workerd = String(execFileSync("pgrep", ["-n", "-P", `${process.pid}`, "workerd"])).trim();
  await site.must("GET", "status");
  const idle = peakResident(workerd);

  const publish = await peakOfTool(site, "publish", dir);
  const received = createHash("sha256");
  for await (const bytes of (await fetch(new URL("/film.bin", site.url))).body ?? []) received.update(bytes);
  assert.equal(received.digest("hex"), written.digest("hex"));
  const exported = await peakOfTool(site, "export", join(root, "export"));

  const writer = (await site.get("/writer")).json();
  return {
    "The Worker's wasm": (await site.must("GET", "status")).memory.wasm,
    "The Writer's wasm": writer.wasm,
    "The Writer's chunks on their way to KV": writer.putting,
    "The tool, resident during `publish`": publish,
    "The tool, resident during `export`": exported,
    "Growth of all of workerd, with local KV and uncollected garbage": peakResident(workerd) - idle,
  };
}

/** @param {import("./measure.mjs").Bench} bench */
export async function largeFiles({ scope, effort: { megabytes } }) {
  /** @type {Map<string, number>[]} */
  const columns = [];
  for (const size of megabytes) columns.push(new Map(Object.entries(await measure(scope, size))));
  table("Peak megabytes while one file is published, downloaded and exported.", [
    ["Held by", ...megabytes.map((size) => `A file of ${size} MB`)],
    ...[...columns[0].keys()].map((name) => [name, ...columns.map((column) => (Number(column.get(name)) / MEGABYTE).toFixed(1))]),
  ]);
}
