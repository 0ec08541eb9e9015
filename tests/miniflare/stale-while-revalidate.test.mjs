// Pattern 5: an origin's pages, stored in KV and refreshed through wait_until.
import assert from "node:assert/strict";
import test from "node:test";
import { startOrigin, startWorker, until } from "./harness.mjs";
import { emptyLocation } from "./origin.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

/** Each isolate has its own port, and pages are stored by host. */
const visit = (isolate, path, headers) => isolate.get(path, { host: "site.test", ...headers });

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
  return { isolates: site.others, origin, stored, untilStored, advance };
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

test("past its stale time a page waits for the origin", async (t) => {
  let edition = "old";
  const {
    isolates: [here],
    untilStored,
    advance,
  } = await startCache(t, (_, response) => response.end(edition));
  await visit(here, "/post");
  await untilStored("old");
  edition = "new";
  await advance(4000);
  assert.equal((await visit(here, "/post")).text, "new");
});

test("a stored page outlives its origin, and an unstored one is a clear 502", async (t) => {
  const {
    isolates: [here, there],
    origin,
    untilStored,
    advance,
  } = await startCache(t, (_, response) => response.end("kept"));
  await visit(here, "/post");
  await untilStored("kept");
  origin.close();
  await advance(400);
  for (let n = 0; n < 3; n++) assert.equal((await visit(there, "/post")).text, "kept");
  assertProblem(await visit(there, "/other"), 502, "origin");
});

test("nothing that involves a cookie, a credential, private or no-store is shared", async (t) => {
  const replies = {
    "/sets-cookie": { "set-cookie": "id=1" },
    "/private": { "cache-control": "private" },
    "/no-store": { "cache-control": "no-store" },
  };
  let renders = 0;
  const {
    isolates: [here],
    stored,
    untilStored,
  } = await startCache(t, (request, response) => {
    response.writeHead(200, replies[request.url]).end(`render ${++renders}`);
  });
  const requests = [
    ...Object.keys(replies).map((path) => [path, {}]),
    ["/page", { cookie: "login=ann" }],
    ["/page", { authorization: "Basic YW5u" }],
  ];
  for (const [path, headers] of [...requests, ...requests, ["/page", {}]]) {
    const next = `render ${renders + 1}`;
    assert.equal((await visit(here, path, headers)).text, next, `${path} ${JSON.stringify(headers)}`);
  }

  const anonymous = `render ${renders}`;
  await untilStored(anonymous);
  assert.equal((await stored()).length, 1);
  assert.notEqual((await visit(here, "/page", { cookie: "login=ann" })).text, anonymous);
  assert.equal((await visit(here, "/page", { cookie: "_ga=1" })).text, anonymous, "an analytics cookie is ignored");
});
