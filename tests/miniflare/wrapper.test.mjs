// examples/wrapper: a user's own Worker around the built one, with its in-process reads.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { brotliCompressSync, gunzipSync, gzipSync } from "node:zlib";
import { transformSync } from "esbuild";
import { folder, tool } from "./cli.mjs";
import { ROOT, startWorker } from "./harness.mjs";

const EXAMPLE = readFileSync(join(ROOT, "examples/wrapper/worker.js"), "utf8").replaceAll('"newsstand";', '"./index.js";');

const PRICES = transformSync(readFileSync(join(ROOT, "examples/prices/worker.ts"), "utf8"), { loader: "ts" }).code.replaceAll(
  '"newsstand";',
  '"./index.js";',
);

/** `POST /read` calls one method of the reader, and tells its outcome and which keys the request read from KV. */
const READER = `
  import newsstand, { reader } from "./index.js";
  export { Ledger, Writer } from "./index.js";
  export default {
    async fetch(request, env, ctx) {
      if (!request.url.endsWith("/read")) return newsstand.fetch(request, env, ctx);
      const reads = [];
      const getWithMetadata = async (key, options) => {
        if (request.headers.has("kv-is-down")) throw new Error("KV GET failed: 500 Internal Server Error");
        return reads.push(key), env.KV.getWithMetadata(key, options);
      };
      const [method, ...args] = await request.json();
      try {
        const value = await reader(request, { ...env, KV: { getWithMetadata } }, ctx)[method](...args);
        const plain = value instanceof Response ? [value.headers.get("content-type"), await value.text()] : value;
        return Response.json({ value: plain, reads });
      } catch (error) {
        return Response.json({ error: error.message });
      }
    },
  };`;

const read = async (site, call, headers) => (await site.send("POST", "/read", { body: JSON.stringify(call), headers })).json();

const discount = {
  state: "ENABLED",
  variants: { none: 0, gold: 20 },
  defaultVariant: "none",
  targeting: { if: [{ "==": [{ var: "tier" }, "gold"] }, "gold"] },
};

test("the example adds its routes, and hands on the site and the API", async (t) => {
  const site = await startWorker(t, { entry: EXAMPLE });
  await site.must("PUT", "files/a.txt", "a");
  await site.must("PUT", "config", { flags: { discount } });
  const { id, token } = await site.must("POST", "sessions", { subject: "ann", claims: { tier: "gold" } });
  const ann = { authorization: `Bearer ${token}` };

  assert.equal((await site.get("/a.txt")).text, "a");
  assert.deepEqual((await site.get("/api/me")).json(), { name: null, discount: 0 });
  assert.deepEqual((await site.get("/api/me", ann)).json(), { name: "ann", discount: 20 });
  assert.equal((await site.get("/api/report", ann)).status, 404);
  await site.must("PUT", "versioned/hourly-report", "<p>All is well</p>");
  assert.deepEqual((await site.get("/api/report", ann)).json(), { html: "<p>All is well</p>" });
  await site.must("DELETE", `sessions/${id}`);
  assert.equal((await site.get("/api/report", ann)).status, 401);
});

test("the second read of each kind comes from memory", async (t) => {
  const site = await startWorker(t, { entry: READER, others: 1 });
  await site.must("PUT", "config", { limit: 25 });
  await site.must("PUT", "versioned/prices", "tea,3", { "content-type": "text/csv" });
  const { token, expires } = await site.must("POST", "sessions", { subject: "ann", claims: { tier: "gold" } });
  for (const [call, value, headers] of [
    [["flag", "limit", 0], 25],
    [["versioned", "prices"], ["text/csv", "tea,3"]],
    [["session"], { subject: "ann", claims: { tier: "gold" }, expires }, { authorization: `Bearer ${token}` }],
  ]) {
    const first = await read(site.others[0], call, headers);
    assert.deepEqual([first.value, first.reads.length > 0], [value, true]);
    assert.deepEqual(await read(site.others[0], call, headers), { value, reads: [] });
  }
});

test("a flag takes a context, and gives the fallback when it has no value of that type", async (t) => {
  const site = await startWorker(t, { entry: READER, others: 1 });
  const byPath = { ...discount, targeting: { if: [{ "==": [{ var: "path" }, "/read"] }, "gold"] } };
  await site.must("PUT", "config", { flags: { discount, byPath, off: { ...discount, state: "DISABLED" } } });
  const flag = async (...args) => (await read(site, ["flag", ...args])).value;
  assert.equal(await flag("discount", -1, { tier: "gold" }), 20);
  assert.deepEqual([await flag("byPath", -1), await flag("byPath", -1, { path: "/other" })], [20, 0]);
  assert.deepEqual([await flag("off", -1), await flag("absent", -1), await flag("discount", "text")], [-1, -1, "text"]);
  assert.equal((await read(site.others[0], ["flag", "discount", -1], { "kv-is-down": "1" })).value, -1);
});

test("a forged token is no session, and what cannot be known is an error", async (t) => {
  const site = await startWorker(t, { entry: READER, others: 1 });
  const { token } = await site.must("POST", "sessions", { subject: "ann" });
  assert.deepEqual(await read(site, ["session"], { authorization: `Bearer ${token}x` }), { value: null, reads: [] });
  const unknown = await read(site.others[0], ["session"], { authorization: `Bearer ${token}`, "kv-is-down": "1" });
  assert.match(unknown.error, /KV GET failed/);
  assert.match((await read(site, ["versioned", "../index"])).error, /1 to 100 letters/);
});

test("a wrapper can add a header to a response that is compressed already", async (t) => {
  const entry = `
    import newsstand from "./index.js";
    export { Ledger, Writer } from "./index.js";
    export default {
      async fetch(request, env, ctx) {
        const response = await newsstand.fetch(request, env, ctx);
        const copy = new Response(response.body, { status: response.status, headers: response.headers, encodeBody: "manual" });
        copy.headers.set("x-wrapped", "yes");
        return copy;
      },
    };`;
  const site = await startWorker(t, { entry });
  const text = "Some text. ".repeat(200);
  await tool(site).ok("publish", folder(t, { "a.txt": text }));
  const { headers, bytes } = await site.get("/a.txt", { "accept-encoding": "gzip" });
  assert.deepEqual([headers["x-wrapped"], headers["content-encoding"], String(gunzipSync(bytes))], ["yes", "gzip", text]);
});

test("the TypeScript example puts a price into a compressed page, under an ETag that follows both", async (t) => {
  const site = await startWorker(t, { entry: PRICES });
  const page = (title, price) => `<h1>${title}</h1><b data-price>${price}</b>${"<p>Some text.</p>".repeat(200)}`;
  const publish = (title) => tool(site).ok("publish", folder(t, { "pricing.html": page(title, "?"), "other.html": page("", "") }));
  const get = (headers) => site.get("/pricing", { "accept-encoding": "gzip", ...headers });
  await publish("Plans");
  assert.equal((await site.get("/other", { "accept-encoding": "gzip" })).headers["content-encoding"], "gzip");
  assert.equal((await get()).text, page("Plans", "?"));

  await site.must("PUT", "config", { price: "<$10" });
  const first = await get({ range: "bytes=0-3", "if-modified-since": "Fri, 01 Jan 2100 00:00:00 GMT" });
  assert.deepEqual([first.status, first.text, first.headers["cache-control"]], [200, page("Plans", "&lt;$10"), "private, no-cache"]);
  assert.equal((await get({ "if-none-match": first.headers.etag })).status, 304);

  await site.must("PUT", "config", { price: "$12" });
  const second = await get({ "if-none-match": first.headers.etag });
  assert.equal(second.text, page("Plans", "$12"));
  await publish("Prices");
  assert.equal((await get({ "if-none-match": second.headers.etag })).text, page("Prices", "$12"));

  for (const [coding, compress] of [["gzip", gzipSync], ["br", brotliCompressSync]]) {
    await site.publish({ "/pricing.html": compress(page(coding, "?")), "/_headers": `/pricing\n  Content-Encoding: ${coding}` });
    assert.equal((await get()).text, page(coding, "$12"));
  }
});
