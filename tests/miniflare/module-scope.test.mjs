// Pattern 2: the module-scope cache, with bounded staleness and a last good copy.
import assert from "node:assert/strict";
import test from "node:test";
import { eachOf, startWorker, until } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";

test("the index is served from memory, refreshed behind a response, then waited for, and outlives a fault", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  const put = (text) => site.must("PUT", "files/a.txt", text);
  const get = async (isolate) => (await isolate.get("/a.txt")).text;
  await put("one");
  assert.equal(await get(visitor), "one");

  await put("two");
  assert.equal(await get(site), "two", "the isolate that took a change has it at once");
  await probe(visitor);
  assert.equal(await get(visitor), "one");
  assert.deepEqual((await probe(visitor, { advanceS: 15 })).reads, []);

  assert.equal(await get(visitor), "one", "from 15 s the refresh runs in the background");
  await until(async () => (await get(visitor)) === "two", 5000);
  assert.equal((await probe(visitor)).reads.filter((read) => read === "index").length, 1);

  await put("three");
  await probe(visitor, { advanceS: 25 });
  assert.equal(await get(visitor), "three", "from 25 s the request waits for it");

  await probe(visitor, { advanceS: 600, failing: true });
  assert.equal(await get(visitor), "three", "the last good copy outlasts a failing KV");
  await (await site.kv()).put("index", "{nonsense");
  await probe(visitor, { advanceS: 600, failing: false });
  assert.equal(await get(visitor), "three", "and nonsense in KV");
});

test("requests that arrive together in a cold isolate share one read of the index", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  await site.must("PUT", "files/a.txt", "a");
  await probe(visitor, { delayMs: 200 });
  await eachOf(Array(40), async () => assert.equal((await visitor.get("/a.txt")).text, "a"));
  assert.equal((await probe(visitor)).reads.filter((key) => key === "index").length, 1);
  assert.match((await visitor.get("/a.txt")).headers["server-timing"], /memory/);
});
