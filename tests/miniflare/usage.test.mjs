// `GET usage`, held against the calls that KV really saw.
import assert from "node:assert/strict";
import test from "node:test";
import { tool } from "./cli.mjs";
import { eachOf } from "./harness.mjs";
import { DAY_S, startRig, startShield } from "./rig.mjs";

const CACHED = { routes: [{ path: "/*", ttl: 60, stale: DAY_S }] };

test("writes, deletes and lists are exact, split by cause, and kept by day", async (t) => {
  const { site } = await startShield(t, CACHED, ({ url }) => ({ body: url }));
  const usage = () => site.settle().then(() => site.must("GET", "usage"));
  const causes = {
    publishing: () => site.publish({ "/a.txt": "a", "/b.txt": "b" }),
    cache: () => eachOf(["/x", "/y"], (path) => site.get(path)),
    sessions: () => site.must("POST", "sessions", { subject: "ada", ttl: 600 }),
    config: () => site.must("PUT", "config", { banner: true }),
  };
  for (const [cause, act] of Object.entries(causes)) {
    const [before, writes] = [(await usage()).today.writes_by_cause, await site.kvCalls(/^put /)];
    await act();
    await site.advance(5);
    const spent = (await site.kvCalls(/^put /)) - writes;
    assert.ok(spent > 0, cause);
    assert.deepEqual((await usage()).today.writes_by_cause, { ...before, [cause]: before[cause] + spent });
  }
  await site.must("POST", "repair", {});
  const { today, storage_bytes } = await usage();
  const seen = await Promise.all([/^put /, /^delete /, /^list /].map(site.kvCalls));
  assert.deepEqual([today.writes, today.deletes, today.lists], seen);
  assert.ok(today.lists > 0 && storage_bytes >= 2);

  await site.advance(DAY_S);
  const next = await usage();
  assert.deepEqual([next.today.date, next.today.writes], [new Date(site.now()).toISOString().slice(0, 10), 0]);
  assert.deepEqual(
    next.days.slice(-2).map(({ writes }) => writes),
    [today.writes, 0],
  );
  await site.advance(31 * DAY_S);
  assert.ok((await usage()).days.every(({ date }) => date > today.date));
});

test("reads are estimated, and counting them writes nothing to KV", async (t) => {
  const { site } = await startShield(t, { budget: { cache: 0 } }, () => ({ body: "page" }));
  const writes = await site.kvCalls(/^put /);
  await eachOf(Array.from({ length: 1500 }).keys(), (n) => site.get(`/page/${n}`));
  const reads = await site.kvCalls(/^get /);
  const { today, reads_estimated, reads_per_write } = await site.must("GET", "usage");
  assert.ok(reads >= 1500 && reads_estimated);
  assert.ok(today.reads > reads / 4 && today.reads < reads * 3, `${today.reads} estimated of ${reads}`);
  assert.ok(Math.abs(reads_per_write - today.reads / today.writes) < 0.1);
  assert.equal(await site.kvCalls(/^put /), writes);
});

test("a pace that will spend the day's writes is forecast, with its cause", async (t) => {
  const site = await startRig(t);
  assert.equal((await site.must("GET", "usage")).runs_out.writes, null);
  await site.advance(3540);
  await eachOf(Array.from({ length: 100 }).keys(), (n) =>
    site.must("POST", "sessions", { subject: `user-${n}`, ttl: 600 }),
  );
  const { runs_out, advice } = await site.settle().then(() => site.must("GET", "usage"));
  // A hundred writes in the day's first hour leave nine more hours.
  assert.equal(Math.round((runs_out.writes - site.now() / 1000) / 3600), 9);
  assert.match(advice.join(), /login/i);
});

test("a page that changes on every render is named", async (t) => {
  let renders = 0;
  const { site } = await startShield(t, CACHED, () => ({ body: `${++renders}` }));
  for (let n = 0; n < 35; n++) await site.get("/clock").then(() => site.advance(61));
  assert.match((await site.must("GET", "usage")).advice.join(), /\/clock/);
});

test("the origin cache's outcomes are estimated, and the costliest cookie and parameter are named", async (t) => {
  const { site } = await startShield(t, { ...CACHED, budget: { cache: 0 } }, () => ({ body: "page" }));
  const kinds = [() => ["/page"], () => ["/page", { cookie: "_ga=1; chat=secret-value" }], (n) => [`/page?click=secret-${n}`]];
  await eachOf(Array.from({ length: 2100 }).keys(), (n) => site.get(...kinds[n % 3](n)));
  await site.settle();
  const usage = await site.must("GET", "usage");
  const { hits, misses, bypasses, bypasses_by_reason } = usage.today.origin_cache;
  // Each is 700, which is about 22 samples.
  for (const estimate of [hits, misses, bypasses]) assert.ok(estimate >= 96 && estimate < 1700, JSON.stringify(usage.today));
  assert.deepEqual(bypasses_by_reason, { cookie: bypasses });
  assert.match(usage.advice.join(), /cookie chat .*parameter click /);
  assert.doesNotMatch(JSON.stringify(usage), /secret-|_ga/);
  assert.match(await tool(site).ok("usage"), /Origin cache today \(estimate\): [\d,]+ hits, .* bypasses \(cookie [\d,]+\)/);
});

test("the Ledger's requests and rows are counted with the Writer's", async (t) => {
  const { site } = await startShield(t, CACHED, ({ url }) => ({ body: url }));
  const objects = async () => (await site.settle().then(() => site.must("GET", "usage"))).today.durable_objects;
  const before = await objects();
  await eachOf(Array.from({ length: 20 }).keys(), (n) => site.get(`/page/${n}`));
  const after = await objects();
  // Each page is one request to offer it, and one to report its write.
  for (const name of ["requests", "rows_read", "rows_written"]) assert.ok(after[name] >= before[name] + 40, name);
});
