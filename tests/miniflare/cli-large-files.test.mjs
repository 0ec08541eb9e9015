// A file over 25 MiB, through the tool and workerd's own streams. tests/rules/chunked_*.rs have the rules.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { join } from "node:path";
import test from "node:test";
import { folder, problem, startRelay, tool } from "./cli.mjs";
import { CLI, SECRETS, sha256, startWorker, until } from "./harness.mjs";

const CHUNK = 8 << 20;
const FILM = randomBytes(3 * CHUNK + (1 << 20) + 1);

/** The built Worker, with a count of the chunks that it has read and of its `waitUntil` work. `/counts` tells them. */
const COUNTING = `
  import worker from "./index.js";
  export { Ledger, Writer } from "./index.js";
  const counts = { chunks: 0, working: 0 };
  export default {
    fetch(request, env, ctx) {
      if (request.url.endsWith("/counts")) return Response.json(counts);
      const KV = Object.create(env.KV, {
        getWithMetadata: { value: (key, options) => ((counts.chunks += key.startsWith("chunk:")), env.KV.getWithMetadata(key, options)) },
      });
      const waitUntil = ctx.waitUntil.bind(ctx);
      ctx.waitUntil = (work) => (counts.working++, waitUntil(work.finally(() => counts.working--)));
      return worker.fetch(request, { ...env, KV }, ctx);
    },
  };`;

test("a large file", async (t) => {
  const site = await startWorker(t, { entry: COUNTING, others: 1 });
  const [visitor] = site.others;
  const dir = folder(t, { "film.bin": FILM });
  const env = { NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: SECRETS.ADMIN_TOKEN };
  const counts = async () => (await visitor.get("/counts")).json();

  await t.test("is published by a rerun that sends only the chunk that failed", async () => {
    let refusal = problem(429, "quota");
    const relay = await startRelay(t, site, (call, pass) => (call.includes("/chunks/2/") && refusal) || pass());
    assert.match(await tool(relay).fails("publish", dir), /a rerun uploads only what is still missing.*film\.bin/);
    refusal = null;
    relay.calls.length = 0;
    const { stdout, stderr } = await tool(relay)("publish", dir);
    assert.match(stdout, /^Published release 1: 1 added.*\nUploaded 1 file \(8\.00 MiB\) and spent 3 KV writes/m);
    assert.match(stderr, /^\/film\.bin needs 1 of its 4 chunks uploaded\.$/m);
    const uploads = relay.calls.map((call) => call.match(/(chunks|assemble)\/.*/)?.[0]).filter(Boolean);
    assert.deepEqual(uploads, ["chunks/2/film.bin", "assemble/film.bin"]);
  });

  await t.test("is served whole and in ranges with its length, and never enters wasm memory", async () => {
    const whole = await visitor.get("/film.bin");
    assert.deepEqual([whole.headers["content-length"], sha256(whole.bytes)], [`${FILM.length}`, sha256(FILM)]);
    // The second time, the two parts at its ends come from the location's cache.
    for (const tier of ["kv", "location"]) {
      const part = await visitor.get("/film.bin", { range: `bytes=${CHUNK - 5}-${2 * CHUNK + 4}` });
      assert.deepEqual([part.status, part.headers["content-length"]], [206, `${CHUNK + 10}`]);
      assert.ok(part.bytes.equals(FILM.subarray(CHUNK - 5, 2 * CHUNK + 5)));
      assert.match(part.headers["cache-status"], new RegExp(`detail=${tier}`));
      await until(async () => (await counts()).working === 0);
    }
    assert.ok((await visitor.must("GET", "status")).memory.wasm < CHUNK);
  });

  await t.test("is read no further, and leaves no work behind, once its visitor has hung up", async () => {
    const before = await counts();
    const request = http.get(new URL("/film.bin", visitor.url), { agent: false }).on("error", () => {});
    const [response] = await once(request, "response");
    response.on("error", () => {}).socket.resetAndDestroy();
    await until(async () => (await counts()).working === 0, 20_000);
    assert.ok((await counts()).chunks - before.chunks < 4);
  });

  await t.test("is put from a pipe, compared and got", async () => {
    const longer = Buffer.concat([FILM, Buffer.from("!")]);
    const put = execFileSync(CLI, ["put", "-", "/film.bin", "--content-type", "video/mp4"], { env, input: longer, stdio: "pipe" });
    assert.equal(`${put}`, "Published /film.bin as v2 in release 2.\n");
    assert.match(await tool(site).ok("diff", 1, "/film.bin"), /was changed, and has no text to compare: 25\.00 MiB/);
    const got = execFileSync(CLI, ["get", "/film.bin"], { env, maxBuffer: Infinity });
    assert.equal(sha256(got), sha256(longer));
  });

  await t.test("is exported and imported with its headers", async () => {
    const saved = join(folder(t), "export");
    await tool(site).ok("export", saved);
    await tool(site).ok("rm", "/film.bin");
    await tool(site).ok("import", saved);
    const { headers, bytes } = await site.get("/film.bin", { range: "bytes=-2" });
    assert.deepEqual([headers["content-type"], [...bytes]], ["video/mp4", [FILM.at(-1), "!".charCodeAt(0)]]);
  });

  await t.test("breaks off, and is not sent short, if a chunk has been cut", async () => {
    const kv = await site.kv();
    const [{ name, metadata }] = (await kv.list({ prefix: `chunk:${sha256(FILM.subarray(CHUNK, 2 * CHUNK)).slice(0, 32)}` })).keys;
    await kv.put(name, "cut", { metadata });
    await assert.rejects(site.get("/film.bin"), { code: "ECONNRESET" });
  });
});
