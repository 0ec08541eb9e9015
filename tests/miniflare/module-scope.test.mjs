// Pattern 2: the module-scope cache, with bounded staleness and a last good copy.
import assert from "node:assert/strict";
import test from "node:test";
import { eachOf, startWorker, until } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

/** The three things that an isolate keeps: how to change each, and how a visitor sees it. */
const KEPT = {
  index: {
    put: (site, text) => site.must("PUT", "files/a.txt", text),
    get: async (site) => (await site.get("/a.txt")).text,
  },
  config: {
    put: (site, text) => site.must("PUT", "config", { motto: text }),
    get: async (site) => (await site.must("POST", "ofrep/v1/evaluate/flags/motto", { context: {} })).value,
  },
  "homepage-html-version": {
    put: (site, text) => site.must("PUT", "versioned/homepage-html", text),
    get: async (site) => (await site.get("/")).text,
  },
};

for (const [key, { put, get }] of Object.entries(KEPT)) {
  test(`${key} is served from memory, refreshed behind a response, then waited for, and outlives a fault`, async (t) => {
    const site = await startWorker(t, { entry: PROBE, others: 1 });
    const [visitor] = site.others;
    await put(site, "one");
    assert.equal(await get(visitor), "one");

    await put(site, "two");
    assert.equal(await get(site), "two", "the isolate that took a change has it at once");
    await probe(visitor);
    assert.equal(await get(visitor), "one");
    assert.deepEqual((await probe(visitor, { advanceS: 15 })).reads, []);

    assert.equal(await get(visitor), "one", "from 15 s the refresh runs in the background");
    await until(async () => (await get(visitor)) === "two", 5000);
    assert.equal((await probe(visitor)).reads.filter((read) => read === key).length, 1);

    await put(site, "three");
    await probe(visitor, { advanceS: 25 });
    assert.equal(await get(visitor), "three", "from 25 s the request waits for it");

    await probe(visitor, { advanceS: 600, failing: true });
    assert.equal(await get(visitor), "three", "the last good copy outlasts a failing KV");
    await (await site.kv()).put(key, "{nonsense");
    await probe(visitor, { advanceS: 600, failing: false });
    assert.equal(await get(visitor), "three", "and nonsense in KV");
  });
}

test("requests that arrive together in a cold isolate share one read of the index", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  await site.must("PUT", "files/a.txt", "a");
  await probe(visitor, { delayMs: 200 });
  await eachOf(Array(40), async () => assert.equal((await visitor.get("/a.txt")).text, "a"));
  assert.equal((await probe(visitor)).reads.filter((key) => key === "index").length, 1);
  assert.match((await visitor.get("/a.txt")).headers["server-timing"], /memory/);
});

test("an isolate never goes back to an older index, and with no good copy answers 503", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 2 });
  const [warm, cold] = site.others;
  const kv = await site.kv();
  await site.must("PUT", "files/a.txt", "old");
  const { value, metadata } = await kv.getWithMetadata("index");
  await site.must("PUT", "files/a.txt", "new");
  assert.equal((await warm.get("/a.txt")).text, "new");

  await kv.put("index", value, { metadata });
  await probe(warm, { advanceS: 60 });
  assert.equal((await warm.get("/a.txt")).text, "new");

  await kv.put("index", "{nonsense");
  const refusal = await cold.get("/a.txt");
  assertProblem(refusal, 503, "unavailable");
  assert.equal(refusal.headers["cache-control"], "no-store");
});

test("settings and config read back as they were put, and If-Match stops a lost edit", async (t) => {
  const site = await startWorker(t);
  for (const [route, document] of [
    ["settings", { plan: "paid" }],
    ["config", { limit: 3, hosts: ["a"] }],
  ]) {
    const empty = await site.api("GET", route);
    assert.deepEqual(empty.json(), {});
    const unchanged = { "if-match": empty.headers.etag };
    await site.must("PUT", route, document, unchanged);
    assertProblem(await site.api("PUT", route, {}, unchanged), 412, "precondition");
    assert.deepEqual(await site.must("GET", route), document);
  }
});

test("settings and config saved with a BOM, CRLF and tabs are taken", async (t) => {
  const site = await startWorker(t);
  for (const route of ["settings", "config"]) {
    await site.must("PUT", route, '\uFEFF{\r\n\t"plan": "paid"\r\n}\r\n\r\n');
    assert.deepEqual(await site.must("GET", route), { plan: "paid" });
  }
});
