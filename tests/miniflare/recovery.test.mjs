// A kill for CPU time and a panic both stop the wasm without running its destructors. The next request must be
// answered all the same, by the Worker and by each Durable Object.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { startWorker, until } from "./harness.mjs";

const entry = readFileSync(new URL("recovery.worker.js", import.meta.url), "utf8");

/** Changes an isolate's `fault` and `hold`, and gives its counts of wasm instances and of held KV calls. */
const disturb = async (isolate, changes = {}) =>
  (await isolate.send("POST", "/", { headers: { disturb: "1" }, body: JSON.stringify(changes) })).json();

const outcome = ({ status, text }) => [status, text];

/** A site with two files, and an isolate of it that has read nothing yet. */
async function startSite(t) {
  const site = await startWorker(t, { entry, others: 1 });
  await site.must("PUT", "files/a.txt", "a");
  await site.must("PUT", "config", { limit: 1 });
  // Starts the Ledger, so that any later instance is a replacement.
  await site.must("GET", "usage");
  return { site, visitor: site.others[0] };
}

const limitOf = (isolate) => isolate.api("POST", "ofrep/v1/evaluate/flags/limit", { context: {} });

test("ordinary requests share one instance", async (t) => {
  const { visitor } = await startSite(t);
  const { instances } = await disturb(visitor);
  const replies = await Promise.all(Array.from({ length: 20 }, () => visitor.get("/a.txt")));
  assert.deepEqual(replies.map(outcome), Array(20).fill([200, "a"]));
  assert.equal((await disturb(visitor)).instances, instances);
});

test("the request after a kill inside the wasm is answered, from a new instance", async (t) => {
  const { visitor } = await startSite(t);
  const { instances } = await disturb(visitor, { fault: { kind: "kill", at: "^getWithMetadata (?!index)" } });
  assert.equal((await visitor.get("/a.txt")).status, 500);
  assert.deepEqual(outcome(await visitor.get("/a.txt")), [200, "a"]);
  assert.equal((await limitOf(visitor)).json().value, 1);
  assert.equal((await disturb(visitor)).instances, instances + 1);
});

test("a request that traps is a 503, and the next is answered from a new instance", async (t) => {
  const { visitor } = await startSite(t);
  const { instances } = await disturb(visitor);
  const failed = await visitor.get("/a.txt", { "trap-at-once": "1" });
  assert.deepEqual([failed.status, failed.json().code, failed.headers["cache-control"]], [503, "unavailable", "no-store"]);
  assert.deepEqual(outcome(await visitor.get("/a.txt")), [200, "a"]);
  assert.equal((await disturb(visitor)).instances, instances + 1);
});

test("a panic is a 503 and is logged, and does not end workerd", async (t) => {
  const { site, visitor } = await startSite(t);
  const { instances } = await disturb(visitor);
  const failed = await visitor.get("/a.txt", { panic: "1" });
  assert.deepEqual([failed.status, failed.json().code], [503, "unavailable"]);
  await until(() => /panicked at[^]*no more background work/.test(site.logs.join("\n")));
  assert.deepEqual(outcome(await visitor.get("/a.txt")), [200, "a"]);
  assert.equal((await disturb(visitor)).instances, instances + 1);
});

test("the request after a kill between two calls into the wasm is answered", async (t) => {
  const { visitor } = await startSite(t);
  assert.equal((await visitor.get("/a.txt", { "kill-outside": "1" })).status, 500);
  assert.deepEqual(outcome(await visitor.get("/a.txt")), [200, "a"]);
});

test("an instance that is littered with calls that never ended takes no new ones, and finishes its own", async (t) => {
  const { visitor } = await startSite(t);
  const { instances } = await disturb(visitor, { hold: "^getWithMetadata index" });
  const waiting = Promise.all(Array.from({ length: 101 }, () => visitor.get("/a.txt")));
  await until(async () => (await disturb(visitor)).arrived === 101);
  assert.equal((await limitOf(visitor)).json().value, 1);
  assert.equal((await disturb(visitor, { aheadMs: 121_000 })).instances, instances);
  assert.equal((await limitOf(visitor)).json().value, 1);
  assert.equal((await disturb(visitor, { hold: null })).instances, instances + 1);
  assert.deepEqual((await waiting).map(outcome), Array(101).fill([200, "a"]));
});

for (const [kind, status] of [
  ["kill", 500],
  ["trap", 503],
]) {
  test(`after another request's ${kind}, a waiting read is repeated and a waiting POST is a 503`, async (t) => {
    const { visitor } = await startSite(t);
    await disturb(visitor, { hold: "^getWithMetadata (index|config)" });
    const waiting = Promise.all([visitor.get("/a.txt"), limitOf(visitor)]);
    await until(async () => (await disturb(visitor)).held === 2);
    assert.equal((await visitor.get("/_newsstand/status", { [`${kind}-at-once`]: "1" })).status, status);
    await disturb(visitor, { hold: null });
    const [read, post] = await waiting;
    assert.deepEqual(outcome(read), [200, "a"]);
    assert.deepEqual([post.status, post.json().code], [503, "unavailable"]);
  });

  test(`a ${kind} inside a transaction of the Writer changes nothing, and the next change is made`, async (t) => {
    const { site } = await startSite(t);
    const { instances } = await disturb(site, { fault: { kind, at: "^Writer (INSERT|UPDATE|REPLACE)" } });
    const failed = await site.api("PUT", "config", { limit: 2 });
    assert.deepEqual([failed.status, failed.json().code], [503, "unavailable"]);
    assert.deepEqual(await site.must("GET", "config"), { limit: 1 });
    await site.must("PUT", "config", { limit: 3 });
    assert.deepEqual(await site.must("GET", "config"), { limit: 3 });
    assert.ok((await disturb(site)).instances > instances);
  });

  test(`the Ledger answers the call after a ${kind}`, async (t) => {
    const { site } = await startSite(t);
    const { instances } = await disturb(site, { fault: { kind, at: "^Ledger SELECT" } });
    await site.api("GET", "usage");
    assert.equal((await disturb(site)).fault, null);
    assert.equal((await site.must("GET", "usage")).today.writes_by_cause.config, 1);
    assert.ok((await disturb(site)).instances > instances);
  });
}
