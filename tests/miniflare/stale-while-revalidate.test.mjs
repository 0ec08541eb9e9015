// Pattern 5: an origin's pages, stored in KV and refreshed through wait_until.
import assert from "node:assert/strict";
import test from "node:test";
import { startOrigin, startWorker, until } from "./harness.mjs";
import { emptyLocation } from "./origin.mjs";
import { PROBE, probe } from "./probe.mjs";

/** Each isolate has its own port, and pages are stored by host. */
const visit = (isolate, path) => isolate.get(path, { host: "site.test" });

async function startCache(t, handler) {
  const [site, origin] = await Promise.all([startWorker(t, { entry: PROBE, others: 2 }), startOrigin(t, handler)]);
  await site.must("PUT", "settings", { origin: origin.origin, routes: [{ path: "/*", ttl: 300, stale: 3600 }] });
  const kv = await site.kv();
  const stored = async () => {
    const { keys } = await kv.list({ prefix: "cache:" });
    return Promise.all(keys.map(({ name }) => kv.get(name)));
  };
  /** Waits until KV has a page, and leaves it nowhere else that isolates share. */
  const untilStored = async (text) => {
    await until(async () => (await stored()).some((page) => page.endsWith(text)));
    await emptyLocation(site);
  };
  const advance = (advanceS) => Promise.all([site, ...site.others].map((isolate) => probe(isolate, { advanceS })));
  return { isolates: site.others, origin, untilStored, advance };
}

test("one render serves every isolate; a stale page is served before the origin has answered", async (t) => {
  let render = (response) => response.end("first edition");
  const {
    isolates: [here, there],
    origin,
    untilStored,
    advance,
  } = await startCache(t, (_, response) => render(response));
  const miss = await visit(here, "/post");
  assert.equal(miss.text, "first edition");
  assert.match(miss.headers["cache-status"], /fwd=/);
  await untilStored("first edition");
  const hit = await visit(there, "/post");
  assert.deepEqual([hit.text, origin.requests.length], ["first edition", 1]);
  assert.match(hit.headers["cache-status"], /; hit/);

  const held = Promise.withResolvers();
  render = held.resolve;
  await advance(400);
  assert.equal((await visit(here, "/post")).text, "first edition");
  const refresh = await held.promise;
  assert.equal((await visit(here, "/post")).text, "first edition");
  refresh.setHeader("date", new Date(Date.now() + 400_000).toUTCString()).end("second edition");
  await untilStored("second edition");

  assert.equal((await visit(here, "/post")).text, "second edition");
  await until(async () => (await visit(there, "/post")).text === "second edition");
  assert.equal(origin.requests.length, 2, "the other isolate renewed its copy from KV");
});
