// The origin cache in front of an origin that is down or slow.
import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import test from "node:test";
import { until } from "./harness.mjs";
import { CACHED, begin, detail, emptyLocation, many, startBefore } from "./origin.mjs";
import { startShield } from "./rig.mjs";

test("long after a soft purge, a page is revalidated first and still stands in for a failure", async (t) => {
  let reply = { body: "old" };
  const { site } = await startShield(t, CACHED, () => reply, { others: 1 });
  await site.get("/post");
  await site.advance(10);
  await site.must("POST", "purge", { everything: true, soft: true });
  await site.advance(600);
  await emptyLocation(site);
  for (const status of [500, 503, 520]) {
    reply = { status };
    for (const isolate of [site, ...site.others]) {
      const stale = await isolate.get("/post");
      assert.deepEqual([stale.text, detail(stale), stale.headers["cache-control"]], ["old", "origin-failed", "no-store"]);
    }
  }
  reply = { body: "new" };
  assert.equal((await site.get("/post")).text, "new");
});

test("in an outage a visitor with cookies gets the public copy, marked private, and a credential does not", async (t) => {
  let status = 200;
  const respond = ({ url }) => ({ status: url === "/draft" && status === 200 ? 404 : status, body: "public" });
  const { site, origin } = await startShield(t, CACHED, respond, { others: 1 });
  for (const path of ["/post", "/draft", "/withdrawn"]) await site.get(path);
  await site.advance(10);
  await site.must("POST", "purge", { paths: ["/withdrawn"] });
  await site.advance(600);
  const cookie = "cart=1";
  for (const [fail, refusal] of [[() => (status = 503), 503], [origin.close, 502]]) {
    fail();
    for (const isolate of [site, ...site.others]) {
      const { text, headers } = await isolate.get("/post", { cookie });
      assert.deepEqual([text, headers["cache-control"]], ["public", "private, no-store"]);
      for (const path of ["/draft", "/withdrawn"]) assert.equal((await isolate.get(path, { cookie })).status, refusal);
      assert.equal((await isolate.get("/post", { authorization: "Basic YW5u" })).status, refusal);
    }
  }
});

test("a slow page reaches its visitor as it arrives, and is stored for those who waited", async (t) => {
  const held = Promise.withResolvers();
  const { site, origin } = await startBefore(t, CACHED, (_, response) => response.write("<head>", () => held.resolve(response)));
  const reply = await begin(site, "/slow");
  await once(reply, "readable");
  assert.equal(`${reply.read()}`, "<head>");
  const waiting = many(5, async () => (await site.get("/slow")).text);
  (await held.promise).end("<body>");
  assert.equal(await text(reply), "<body>");
  assert.deepEqual(await waiting, Array(5).fill("<head><body>"));
  assert.deepEqual([origin.requests.length, await site.kvCalls(/^put cache:/)], [1, 1]);
});

test("a slow page is stored although its visitor has left", async (t) => {
  const held = Promise.withResolvers();
  const { site, origin } = await startBefore(t, CACHED, (_, response) => response.write("<head>", () => held.resolve(response)));
  (await begin(site, "/slow")).destroy();
  (await held.promise).end("<body>");
  await site.settle();
  assert.deepEqual([(await site.get("/slow")).text, origin.requests.length], ["<head><body>", 1]);
});

test("a refresh whose body never ends is a failure: the stale page stays, and requests still share a fetch", async (t) => {
  let render = (response) => response.end("old");
  const { site, origin } = await startBefore(t, CACHED, (_, response) => render(response));
  await site.get("/page");
  await site.advance(400);
  render = (response) => response.write("<head>");
  await site.hasten(20);
  assert.equal((await site.get("/page")).text, "old");
  await site.settle();
  await site.hasten(1);

  const held = Promise.withResolvers();
  render = held.resolve;
  assert.deepEqual(await many(20, async () => (await site.get("/page")).text), Array(20).fill("old"));
  (await held.promise).end("new");
  await site.settle();
  assert.deepEqual([(await site.get("/page")).text, origin.requests.length], ["new", 3]);
});

test("once the origin has kept one visitor waiting in vain, the next gets the stand-in without waiting", async (t) => {
  let render = (response) => response.end("old");
  const { site } = await startBefore(t, CACHED, (_, response) => render(response));
  await site.get("/page");
  await site.advance(10);
  await site.must("POST", "purge", { everything: true, soft: true });
  await site.advance(100);
  render = () => {};
  await site.hasten(20);
  assert.equal((await site.get("/page")).text, "old");
  await site.hasten(1);

  const held = Promise.withResolvers();
  render = held.resolve;
  assert.equal((await site.get("/page")).text, "old");
  (await held.promise).end("new");
  await until(async () => (await site.get("/page")).text === "new");
});
