// Holds the tests' stand-ins to the real things. workerd's KV and SQL run the cases that tests/sim/conformance.rs runs
// on the simulator's, and wrangler reads the bindings that the harness sets.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { unstable_getMiniflareWorkerOptions } from "wrangler";
import { ROOT, WORKER_OPTIONS, startWorker } from "./harness.mjs";

const CASES = JSON.parse(readFileSync(new URL("../fixtures/platform.json", import.meta.url), "utf8"));

// The bindings are the real ones, with this in place of the Ledger. The API stays, for the harness.
const entry = `
  import worker from "./index.js";
  export { Writer } from "./index.js";
  export default {
    fetch: (request, env, ctx) =>
      request.url.endsWith("/case") ? env.LEDGER.getByName("cases").fetch(request) : worker.fetch(request, env, ctx),
  };
  export class Ledger {
    constructor(ctx, env) {
      Object.assign(this, { storage: ctx.storage, kv: env.KV });
    }
    async fetch(request) {
      // A refusal is told by the same words as in Fault::is_refusal.
      const failed = ({ message }) => (message.includes("failed: 4") ? "refused" : message);
      return Response.json(await this.run(await request.json()).catch(failed));
    }
    async run({ op, key: unit = "", repeat = 1, sql, ...given }) {
      const { kv, storage } = this;
      const key = unit.repeat(repeat);
      if (op === "get") {
        const { value, metadata } = await kv.getWithMetadata(key, { type: "arrayBuffer", cacheTtl: given.cache_ttl ?? 30 });
        return value && [value.byteLength, JSON.stringify(metadata).length];
      }
      if (op === "list") return (await kv.list()).keys.map(({ name }) => name);
      if (op === "sql") return [...storage.sql.exec(sql, ...given.arguments).raw()];
      if (op === "delete") await kv.delete(key);
      if (op === "put") {
        const expiration = given.expires_in && Math.floor(Date.now() / 1000) + given.expires_in;
        await kv.put(key, new Uint8Array(given.bytes), { metadata: "m".repeat(given.metadata_bytes - 2), expiration });
      }
      try {
        if (op === "undo") storage.transactionSync(() => { storage.sql.exec(sql); throw null; });
      } catch (thrown) {
        if (thrown) throw thrown;
      }
      return "ok";
    }
  }`;

test("workerd agrees with the simulator's KV and SQL", async (t) => {
  const site = await startWorker(t, { entry });
  for (const given of CASES) {
    const reply = await site.send("POST", "/case", { body: JSON.stringify(given) });
    assert.deepEqual(reply.json(), given.gives, given.case);
  }
});

test("the harness sets all that wrangler.toml does", () => {
  // Naming a file that is not there keeps wrangler from adding the secrets in .dev.vars.
  const noSecrets = { envFiles: ["no-secrets.env"] };
  const { workerOptions } = unstable_getMiniflareWorkerOptions(join(ROOT, "wrangler.toml"), undefined, noSecrets);
  const isSet = (value) => (value instanceof Object ? Object.values(value).some(isSet) : value !== undefined);
  // The harness names each module itself.
  const isAboutModules = (name) => ["rootPath", "modulesRules"].includes(name);
  const set = Object.entries(workerOptions).filter(([name, value]) => isSet(value) && !isAboutModules(name));
  assert.deepEqual(WORKER_OPTIONS, JSON.parse(JSON.stringify(Object.fromEntries(set))));
});
