// workerd drops a request whose client has gone, and runs none of its destructors. Whatever that request had begun,
// on its own behalf or for others, must not strand anyone.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import test from "node:test";
import { SECRETS, startOrigin, startWorker, until } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";

const ADMIN = { authorization: `Bearer ${SECRETS.ADMIN_TOKEN}` };

/** A request that the test will abandon with `destroy`. */
const open = (site, path, options) =>
  http.request(new URL(path, site.url), { agent: false, ...options }).on("error", () => {});

const textsOf = (site, path) => Promise.all(Array.from({ length: 10 }, async () => (await site.get(path)).text));

/** The built Worker, with a count of the requests that it has begun and ended. `/counts` tells them. */
const COUNTING = `
  import worker from "./index.js";
  export { Ledger, Writer } from "./index.js";
  const counts = { begun: 0, ended: 0 };
  export default {
    fetch(request, env, ctx) {
      if (request.url.endsWith("/counts")) return Response.json(counts);
      counts.begun++;
      return worker.fetch(request, env, ctx).finally(() => counts.ended++);
    },
  };`;

test("requests that are cut off end all the same, and anonymous bodies hold no room that others need", async (t) => {
  const slow = [];
  const origin = await startOrigin(t, (_, response) => slow.push(response));
  const site = await startWorker(t, { entry: COUNTING, others: 1, secrets: { HOOK_SECRET: "plain" } });
  const hooks = { cms: { scheme: "github", secret: "HOOK_SECRET" } };
  await site.must("PUT", "settings", { origin: origin.origin, hooks });
  await site.must("PUT", "files/a.txt", "a");
  const [isolate] = site.others;
  const unfinished = async () => {
    const { begun, ended } = (await isolate.get("/counts")).json();
    return begun - ended;
  };
  const startBody = (path, length) => {
    const headers = { "content-length": length, "x-hub-signature-256": `sha256=${"0".repeat(64)}` };
    const request = open(isolate, path, { method: "POST", headers });
    request.write("{");
    return request;
  };

  const evaluations = Array.from({ length: 4 }, () => startBody("/_newsstand/ofrep/v1/evaluate/flags", 1000));
  const visits = Array.from({ length: 4 }, (_, n) => open(isolate, `/slow/${n}`, { method: "DELETE" }).end());
  await until(async () => (await unfinished()) === 8 && slow.length === 4);
  for (const request of [...evaluations, ...visits]) request.socket.resetAndDestroy();
  await until(async () => (await unfinished()) === 4);
  for (const response of slow) response.end("late");
  await until(async () => (await unfinished()) === 0);

  // Together these declare as much as all of the isolate's budgets hold.
  const bodies = Array.from({ length: 24 }, () => startBody("/_newsstand/hooks/cms", 2 << 20));
  const [refused] = await Promise.any(bodies.map((request) => once(request, "response")));
  assert.equal(refused.statusCode, 503);
  await isolate.must("POST", "purge", { everything: true });
  assert.equal((await isolate.get("/a.txt")).text, "a");
  for (const request of bodies) request.destroy();
  await until(async () => (await unfinished()) === 0);
  assert.equal((await isolate.send("POST", "/_newsstand/hooks/cms", { body: "{}" })).status, 401);
});

test("a visitor leaves during a read that others are waiting for", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 2 });
  // Each isolate has a file of its own, because they share the location's cache.
  for (const n of [0, 1]) await site.must("PUT", `files/${n}.txt`, `${n}`);
  for (const [n, key] of [/^index$/, /^blob:/].entries()) {
    const visitor = site.others[n];
    await probe(visitor, { delayMs: 700 });
    const leaver = open(visitor, `/${n}.txt`).end();
    await until(async () => (await probe(visitor)).reads.some((read) => key.test(read)));
    const waiting = textsOf(visitor, `/${n}.txt`);
    leaver.destroy();
    assert.deepEqual(await waiting, Array(10).fill(`${n}`));
  }
});

test("a visitor leaves during a fetch of the origin that others are waiting for", async (t) => {
  const origin = await startOrigin(t, (_, response) => setTimeout(() => response.end("page"), 700));
  const site = await startWorker(t);
  await site.must("PUT", "settings", { origin: origin.origin, routes: [{ path: "/*", ttl: 300 }] });
  const leaver = open(site, "/post").end();
  await until(() => origin.requests.length);
  const waiting = textsOf(site, "/post");
  leaver.destroy();
  assert.deepEqual(await waiting, Array(10).fill("page"));
});

test("a visitor leaves during a download", async (t) => {
  const site = await startWorker(t);
  const film = Buffer.alloc(16 << 20, "f");
  await site.must("PUT", "files/film.mp4", film);
  const leaver = open(site, "/film.mp4").end();
  await once(leaver, "response");
  leaver.destroy();
  assert.ok((await site.get("/film.mp4")).bytes.equals(film));
});

test("an editor leaves halfway through an upload, and nothing is published", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "files/a.txt", "whole");
  for (const framing of [{ "content-length": 100 }, { "transfer-encoding": "chunked" }]) {
    const leaver = open(site, "/_newsstand/files/a.txt", { method: "PUT", headers: { ...ADMIN, ...framing } });
    await new Promise((sent) => leaver.write("half", sent));
    await site.must("GET", "status");
    leaver.destroy();
  }
  await site.must("PUT", "files/b.txt", "next");
  assert.deepEqual([(await site.get("/a.txt")).text, (await site.get("/b.txt")).text], ["whole", "next"]);
});

test("an editor leaves while the index waits to be written, and it is written all the same", async (t) => {
  const site = await startWorker(t, { others: 1 });
  const kv = await site.kv();
  await site.must("PUT", "files/a.txt", "a");
  const before = await kv.get("index");
  const leaver = open(site, "/_newsstand/files/b.txt", { method: "PUT", headers: ADMIN }).end("b");
  await until(async () => (await site.must("GET", "files")).files.length === 2);
  leaver.destroy();
  await until(async () => (await kv.get("index")) !== before);
  assert.equal((await site.others[0].get("/b.txt")).text, "b");
  await site.must("PUT", "files/c.txt", "c");
});

test("a webhook's sender leaves before the answer, and the purge is made all the same", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1, secrets: { HOOK_SECRET: "plain" } });
  await site.must("PUT", "settings", { hooks: { cms: { scheme: "bearer", secret: "HOOK_SECRET" } } });
  const { revision } = await site.must("GET", "status");
  const [cold] = site.others;
  await probe(cold, { delayMs: 700 });
  const leaver = open(cold, "/_newsstand/hooks/cms", { method: "POST", headers: { authorization: "Bearer plain" } });
  leaver.end("{}");
  await until(async () => (await probe(cold)).reads.length);
  leaver.destroy();
  await until(async () => (await site.must("GET", "status")).revision > revision);
});
