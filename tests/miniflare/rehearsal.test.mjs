// The start-up rehearsal: that it runs, that it leaves nothing behind, and that its failure does no harm.
import assert from "node:assert/strict";
import test from "node:test";
import recording from "../../src/cloudflare/entry/rehearsal.json" with { type: "json" };
import { startWorker, until } from "./harness.mjs";

/** The built Worker, loaded after `onRequest` has been set to run for each `new Request()`. `/seen` tells `seen`. */
const watching = (onRequest) => `
  const seen = [];
  globalThis.Request = class extends Request {
    constructor(url, init) {
      super(url, init);
      ${onRequest}
    }
  };
  const inner = await import("./index.js");
  export const { Writer, Ledger } = inner;
  export default {
    fetch: (request, env, ctx) => (request.url.endsWith("/seen") ? Response.json(seen) : inner.default.fetch(request, env, ctx)),
  };`;

test("every recorded request gets its recorded status before the isolate takes its first", async (t) => {
  // The real clock reads zero until start-up is over.
  const site = await startWorker(t, { entry: watching("seen.push([url, Date.now()]);") });
  const seen = (await site.get("/seen")).json().filter(([url]) => url.startsWith("http://rehearsal.invalid/"));
  assert.deepEqual(seen, recording.requests.map(({ url }) => [url, 0]));
  const { format } = await site.must("GET", "status");
  assert.deepEqual(site.logs, []);
  const index = JSON.parse(atob(recording.kv.find(({ key }) => key === "index").base64));
  assert.equal(index.format, format, "The recording is of an earlier format. Run: npm run record-rehearsal");
});

test("none of the rehearsal's pages, flags or sessions is known afterwards", async (t) => {
  const site = await startWorker(t);
  for (const { method, url, headers, body } of recording.requests) {
    const { host, pathname } = new URL(url);
    assert.equal((await site.send(method, pathname, { headers: { ...headers, host }, body })).status, 404, url);
  }
  const { cookie } = recording.requests.find(({ headers }) => headers.cookie).headers;
  assert.equal((await site.get("/_newsstand/session", { cookie })).status, 401);
  assert.deepEqual((await (await site.kv()).list()).keys, []);
});

test("a rehearsal that traps inside the wasm is logged, and the Worker serves as usual", async (t) => {
  const trap = `if (!Date.now()) Object.defineProperty(this, "url", { get() { throw new WebAssembly.RuntimeError("unreachable"); } });`;
  const site = await startWorker(t, { entry: watching(trap) });
  await site.must("PUT", "files/a.txt", "a");
  assert.equal((await site.get("/a.txt")).text, "a");
  await until(() => site.logs.length);
  assert.match(site.logs.join("\n"), /^newsstand: the start-up rehearsal failed.*RuntimeError: unreachable$/);
});
