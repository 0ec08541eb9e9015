// What the origin cache keeps, for whom, and for how long. tests/cache-suite.mjs covers the RFCs' detail.
import assert from "node:assert/strict";
import test from "node:test";
import { sleep, until } from "./harness.mjs";
import { emptyLocation, many } from "./origin.mjs";
import { startShield } from "./rig.mjs";

const CACHED = { routes: [{ path: "/*", ttl: 60, stale: 86_400 }] };

test("one render serves every isolate, whole, in part and conditionally", async (t) => {
  const respond = () => ({ body: "0123456789", headers: { etag: '"e1"', "x-rendered-by": "cms" } });
  const { site, fetches } = await startShield(t, CACHED, respond, { others: 1 });
  assert.match((await site.get("/post")).headers["cache-status"], /fwd=(uri-)?miss/);
  await site.advance(10);
  await emptyLocation(site);
  for (const isolate of [site, ...site.others]) {
    const { text, headers } = await isolate.get("/post");
    assert.deepEqual([text, headers["x-rendered-by"]], ["0123456789", "cms"]);
    assert.match(headers["cache-status"], /; hit/);
    assert.ok(Number(headers.age) >= 10);
    const part = await isolate.get("/post", { range: "bytes=2-4" });
    assert.deepEqual([part.status, part.text, part.headers["content-range"]], [206, "234", "bytes 2-4/10"]);
    assert.equal((await isolate.get("/post", { "if-none-match": '"e1"' })).status, 304);
    assert.equal((await isolate.send("HEAD", "/post")).status, 200);
  }
  assert.equal(fetches("/post"), 1);
});

test("a stale page is served while the origin is still rendering the next", async (t) => {
  const render = Promise.withResolvers();
  const { site, fetches } = await startShield(t, CACHED, () =>
    fetches("/post") === 1 ? { body: "old" } : render.promise,
  );
  await site.get("/post");
  await site.advance(61);
  assert.deepEqual(new Set(await many(50, async () => (await site.get("/post")).text)), new Set(["old"]));
  render.resolve({ body: "new" });
  await site.settle();
  assert.equal((await site.get("/post")).text, "new");
  assert.equal(fetches("/post"), 2);
});

test("fifty requests for a missing page cost one fetch", async (t) => {
  const { site, fetches } = await startShield(t, CACHED, () => sleep(500, { body: "page" }));
  assert.deepEqual(new Set(await many(50, async () => (await site.get("/post")).text)), new Set(["page"]));
  assert.equal(fetches("/post"), 1);
});

test("requests for a page known to be uncacheable do not queue", async (t) => {
  // The origin answers nobody until all have arrived, which a queue would never allow.
  const { site, fetches } = await startShield(t, CACHED, async ({ headers }) => {
    if (headers["x-user"]) await until(() => fetches("/account") === 11);
    return { body: headers["x-user"], headers: { "cache-control": "private" } };
  });
  await site.get("/account");
  await many(10, async (n) => assert.equal((await site.get("/account", { "x-user": `u${n}` })).text, `u${n}`));
});

test("one visitor's response never reaches another, together or later, whatever the route's ttl", async (t) => {
  const cases = {
    "/set-cookie": { sends: { "set-cookie": "id=1" } },
    "/private": { sends: { "cache-control": "private" } },
    "/no-store": { sends: { "cache-control": "no-store" } },
    "/no-cache": { sends: { "cache-control": "no-cache" } },
    "/vary": { sends: { vary: "x-user" } },
    "/vary-all": { sends: { vary: "*" } },
    "/cookie": { asks: (user) => ({ cookie: `_ga=1; wp-postpass_1=${user}` }) },
    "/authorization": { asks: (user) => ({ authorization: `Basic ${user}` }) },
  };
  const respond = ({ url, headers }) => sleep(100, { body: headers["x-user"], headers: cases[url].sends });
  const { site } = await startShield(t, CACHED, respond, { others: 1 });
  for (const [path, { asks }] of Object.entries(cases)) {
    const visit = async (isolate, user, more) =>
      assert.equal((await isolate.get(path, { "x-user": user, ...more })).text, user, path);
    await many(8, (n) => visit(site, `u${n}`, asks?.(`u${n}`)));
    await site.settle();
    await visit(site.others[0], "anonymous");
    await visit(site, "anonymous");
    await visit(site, "last", asks?.("last"));
  }
});

test("each variant is kept, and found again by another isolate", async (t) => {
  const respond = ({ headers }) => ({
    body: headers["accept-language"] ?? "none",
    headers: { vary: "Accept-Language" },
  });
  const { site, fetches } = await startShield(t, CACHED, respond, { others: 1 });
  for (const isolate of [site, site, ...site.others]) {
    for (const language of ["de", "fr", undefined]) {
      assert.equal((await isolate.get("/post", { "accept-language": language })).text, language ?? "none");
      await site.advance(2);
    }
    await emptyLocation(site);
  }
  assert.equal(fetches("/post"), 3);
});

test("ignored cookies and parameters are left out of the key and of the fetch", async (t) => {
  const settings = { ...CACHED, ignore_query: ["utm_*"], ignore_cookies: ["_ga*"] };
  const { site, origin } = await startShield(t, settings, ({ url }) => ({ body: url }));
  assert.equal((await site.get("/post?utm_source=a&page=2", { cookie: "_ga_1=x" })).text, "/post?page=2");
  assert.equal((await site.get("/post?page=2&utm_medium=b")).text, "/post?page=2");
  assert.equal((await site.get("/post?page=3")).text, "/post?page=3");
  assert.deepEqual(
    origin.requests.map(({ headers }) => headers.cookie),
    [undefined, undefined],
  );
});

test("every bypass says why", async (t) => {
  const { site, fetches } = await startShield(
    t,
    { routes: [...CACHED.routes, { path: "/admin/*", bypass: true }] },
    () => ({ body: "page" }),
  );
  for (const [path, headers, reason] of [
    ["/admin/a", {}, /route/],
    ["/post", { cookie: "id=1" }, /cookie/],
  ]) {
    for (let n = 0; n < 2; n++) {
      const status = (await site.get(path, headers)).headers["cache-status"];
      assert.match(status, /fwd=bypass/);
      assert.match(status, reason);
    }
    assert.equal(fetches(path), 2);
  }
});

test("with no word on freshness from the route or the origin, nothing is kept", async (t) => {
  const { site, fetches } = await startShield(t, {}, () => ({ body: "page" }));
  for (let n = 0; n < 2; n++) await site.get("/post");
  assert.deepEqual([fetches("/post"), await site.kvCalls(/^put cache:/)], [2, 0]);
});

test("a refresh asks conditionally, and a 304 makes the page fresh again", async (t) => {
  const respond = ({ headers }) => ({
    headers: { etag: '"e1"' },
    ...(headers["if-none-match"] === '"e1"' ? { status: 304 } : { body: "page" }),
  });
  const { site, origin } = await startShield(t, CACHED, respond);
  for (const seconds of [61, 1, 1]) {
    assert.equal((await site.get("/post")).text, "page");
    await site.advance(seconds);
  }
  assert.deepEqual(
    origin.requests.map(({ headers }) => headers["if-none-match"]),
    [undefined, '"e1"'],
  );
});

test("in an outage a cold isolate serves the stale page from KV, but not on a strict route or past `stale`", async (t) => {
  let status = 200;
  const settings = { routes: [...CACHED.routes, { path: "/prices/*", strict: true }] };
  const { site, origin } = await startShield(t, settings, () => ({ status, body: `${status}` }), { others: 2 });
  for (const path of ["/post", "/prices/tea"]) await site.get(path);
  await site.advance(3600);
  const outages = [() => (status = 503), origin.close];
  for (const isolate of site.others) {
    outages.shift()();
    await emptyLocation(site);
    for (let n = 0; n < 2; n++) assert.equal((await isolate.get("/post").finally(site.settle)).text, "200");
    assert.ok((await isolate.get("/prices/tea")).status >= 502);
  }
  await site.advance(86_400);
  assert.equal((await site.get("/post")).status, 502);
});

test("Cloudflare's status for a failed connection counts as no answer", async (t) => {
  let status = 200;
  const { site } = await startShield(t, {}, () => ({
    status,
    body: `${status}`,
    headers: { "cache-control": "max-age=60" },
  }));
  await site.get("/post");
  await site.advance(61);
  status = 522;
  assert.equal((await site.get("/post")).text, "200");
  assert.equal((await site.get("/other")).json().code, "origin");
});

test("a refresh that is refused for its request keeps the page, and one that is forbidden drops it", async (t) => {
  let status = 200;
  const { site } = await startShield(t, CACHED, () => ({ status, body: `${status}` }));
  await site.get("/post");
  await site.advance(61);
  for (const [refusal, expected] of [
    [431, "200"],
    [403, "403"],
  ]) {
    status = refusal;
    await site.get("/post").finally(site.settle);
    assert.equal((await site.get("/post").finally(site.settle)).text, expected);
  }
});

test("a POST drops the isolate's copy of its page, and spends no KV write", async (t) => {
  let comments = 0;
  const { site } = await startShield(t, CACHED, ({ method }) => ({
    body: `${method === "POST" ? ++comments : comments}`,
  }));
  await site.get("/post");
  await site.advance(2);
  const writes = await site.kvCalls(/^(put|delete) /);
  for (let n = 0; n < 5; n++) await site.send("POST", "/post", { body: "hello" });
  assert.equal(await site.kvCalls(/^(put|delete) /), writes);
  assert.equal((await site.get("/post")).text, "5");
});
