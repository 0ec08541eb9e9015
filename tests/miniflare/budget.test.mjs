// The Ledger: KV writes follow content, not traffic.
import assert from "node:assert/strict";
import test from "node:test";
import { eachOf } from "./harness.mjs";
import { emptyLocation } from "./origin.mjs";
import { DAY_S, startShield } from "./rig.mjs";

const WRITES = /^put cache:/;
const settings = (ttl) => ({ budget: { cache: 40 }, routes: [{ path: "/*", ttl, stale: DAY_S }] });
const paths = (prefix, count) => Array.from({ length: count }, (_, n) => `${prefix}/${n}`);

test("an unchanged page that is refreshed all day is written once", async (t) => {
  const { site, fetches } = await startShield(t, settings(60), () => ({ body: "same" }), { others: 1 });
  for (let hour = 0; hour < 23; hour++) {
    assert.equal((await (hour % 2 ? site.others[0] : site).get("/post")).text, "same");
    await site.advance(3600);
  }
  assert.deepEqual([fetches("/post"), await site.kvCalls(WRITES)], [23, 1]);
});

test("a page that changes on every render gets a tenth of the budget, and more the next day", async (t) => {
  let renders = 0;
  const { site } = await startShield(t, settings(60), () => ({ body: `${++renders}` }));
  const refresh = async (times) => {
    for (let n = 0; n < times; n++) await site.get("/clock").then(() => site.advance(61));
  };
  await refresh(12);
  assert.deepEqual([renders, await site.kvCalls(WRITES)], [12, 4]);
  assert.equal((await site.get("/clock")).text, "12", "memory still has the newest");
  await site.advance(DAY_S);
  await refresh(1);
  assert.equal(await site.kvCalls(WRITES), 5);
});

test("a crawl gets half the budget, popular pages the rest, and publishing goes on", async (t) => {
  const { site, fetches } = await startShield(t, settings(DAY_S), ({ url }) => ({ body: url }), { others: 1 });
  const visit = async (path) => assert.equal((await site.get(path)).text, path);
  await eachOf(paths("/tag", 120), visit);
  assert.equal(await site.kvCalls(WRITES), 20);

  for (let n = 0; n < 3; n++) await visit("/popular").then(site.settle);
  await emptyLocation(site);
  await site.others[0].get("/popular");
  assert.equal(fetches("/popular"), 1);

  for (let n = 0; n < 3; n++) await eachOf(paths("/liked", 60), visit).then(site.settle);
  assert.equal(await site.kvCalls(WRITES), 40);
  assert.equal((await site.api("PUT", "files/news.txt", "news")).status, 201);
});

test("errors are not written", async (t) => {
  const { site, fetches } = await startShield(t, settings(60), () => ({ status: 404, body: "no such page" }));
  for (let n = 0; n < 3; n++) assert.equal((await site.get("/typo").finally(site.settle)).status, 404);
  assert.deepEqual([fetches("/typo"), await site.kvCalls(WRITES)], [1, 0]);
});

test("KV failing to read or write a page never reaches the visitor", async (t) => {
  const { site, fetches } = await startShield(t, settings(60), () => ({ body: "page" }));
  await site.failKv(/ cache:/);
  for (let n = 0; n < 3; n++) assert.equal((await site.get("/post").finally(site.settle)).text, "page");
  assert.equal(fetches("/post"), 1);
});

test("where tags are purged, a page that changes without a purge is written once a day", async (t) => {
  let renders = 0;
  const respond = () => ({ body: `${++renders}`, headers: { "surrogate-key": "post-1" } });
  const { site } = await startShield(t, settings(60), respond);
  const writesAfter = async (seconds) => {
    await site.advance(seconds);
    await site.get("/post");
    return site.kvCalls(WRITES);
  };
  assert.deepEqual([await writesAfter(0), await writesAfter(61)], [1, 2], "no tag has been purged yet");
  await site.must("POST", "purge", { tags: ["post-2"], soft: true });
  assert.deepEqual([await writesAfter(61), await writesAfter(3600), renders], [2, 2, 4]);
  await site.must("POST", "purge", { tags: ["post-1"], soft: true });
  assert.deepEqual([await writesAfter(61), await writesAfter(DAY_S)], [3, 4]);
});
