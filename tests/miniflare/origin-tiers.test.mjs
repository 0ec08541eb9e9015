// The location's Cache API as a tier of the origin cache, and the bounds on what an isolate holds.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import test from "node:test";
import { sha256, until } from "./harness.mjs";
import { CACHED, begin, detail, emptyLocation, many, startBefore } from "./origin.mjs";
import { WINDOW_S, startShield } from "./rig.mjs";

const FILM = randomBytes(6 << 20);
const film = () => ({ body: FILM, headers: { "content-length": FILM.length, etag: '"f1"' } });

test("isolates of one location share what KV has no budget for, until it is purged", async (t) => {
  const replies = {
    "/page": { body: "page" },
    "/moved": { status: 301, headers: { location: "/page" } },
    "/long-headers": { body: "page", headers: { link: "a".repeat(5000) } },
    "/varies": { body: "page", headers: { vary: "accept-language" } },
  };
  const paths = Object.keys(replies);
  const settings = { ...CACHED, budget: { cache: 0 } };
  const { site, origin } = await startShield(t, settings, ({ url }) => replies[url], { others: 2 });
  const visit = (isolate) => many(paths.length, async (n) => detail(await isolate.get(paths[n], { "accept-language": "de" })));
  await visit(site);
  await site.settle();
  assert.deepEqual(await visit(site.others[0]), Array(paths.length).fill("location"));
  assert.equal(origin.requests.length, paths.length);

  await site.advance(10);
  await site.must("POST", "purge", { everything: true });
  await site.advance(WINDOW_S);
  await visit(site.others[1]);
  assert.deepEqual([origin.requests.length, await site.kvCalls(/^put cache:/)], [2 * paths.length, 0]);
});

test("a page that was read from KV is then in its location too", async (t) => {
  const { site } = await startShield(t, CACHED, () => ({ body: "page" }), { others: 2 });
  await site.get("/page");
  await emptyLocation(site);
  for (const [n, tier] of ["kv", "location"].entries()) {
    assert.equal(detail(await site.others[n].get("/page").finally(site.settle)), tier);
  }
});

test("large media is fetched once for a location, and answers ranges and conditions", async (t) => {
  const { site, fetches } = await startShield(t, CACHED, film, { others: 1 });
  const first = await site.get("/film.mp4");
  assert.deepEqual([sha256(first.bytes), first.headers["content-length"]], [sha256(FILM), `${FILM.length}`]);
  await site.settle();
  for (const isolate of [site, ...site.others]) {
    assert.equal(sha256((await isolate.get("/film.mp4")).bytes), sha256(FILM));
    const { status, bytes, headers } = await isolate.get("/film.mp4", { range: "bytes=-100" });
    const range = `bytes ${FILM.length - 100}-${FILM.length - 1}/${FILM.length}`;
    assert.deepEqual([status, bytes, headers["content-range"]], [206, FILM.subarray(-100), range]);
    assert.equal((await isolate.get("/film.mp4", { "if-none-match": '"f1"' })).status, 304);
    assert.equal((await isolate.get("/film.mp4", { range: "bytes=99999999-" })).status, 416);
    assert.equal((await isolate.send("HEAD", "/film.mp4")).headers["content-length"], `${FILM.length}`);
  }
  assert.deepEqual([fetches("/film.mp4"), await site.kvCalls(/^put cache:/)], [1, 0]);

  await emptyLocation(site);
  assert.equal(sha256((await site.get("/film.mp4")).bytes), sha256(FILM), "an evicted body is fetched again");
  assert.equal(fetches("/film.mp4"), 2);
});

test("a range of large media that is not stored yet is served, and the whole is stored meanwhile", async (t) => {
  const respond = ({ headers }) => (headers.range ? { status: 206, body: FILM.subarray(-100) } : film());
  const { site } = await startShield(t, CACHED, respond);
  for (const [path, range, expected] of [
    ["/start.mp4", "bytes=0-1", FILM.subarray(0, 2)],
    ["/end.mp4", "bytes=-100", FILM.subarray(-100)],
  ]) {
    const { status, bytes } = await site.get(path, { range });
    assert.deepEqual([status, bytes], [206, expected]);
    await site.settle();
    const whole = await site.get(path);
    assert.deepEqual([detail(whole), sha256(whole.bytes)], ["memory", sha256(FILM)], path);
  }
});

test("large media that the origin cuts short is not stored", async (t) => {
  let whole = false;
  const { site } = await startBefore(t, CACHED, (_, response) => {
    response.writeHead(200, film().headers);
    return whole ? response.end(FILM) : response.write(FILM.subarray(0, 1 << 20), () => response.destroy());
  });
  await assert.rejects(site.get("/film.mp4"));
  await site.settle();
  whole = true;
  assert.equal(sha256((await site.get("/film.mp4")).bytes), sha256(FILM));
});

test("past the isolate's budget for bodies in transit, responses stream through whole", async (t) => {
  const [image, held] = [randomBytes(2 << 20), []];
  const { site } = await startBefore(t, { ...CACHED, budget: { cache: 0 } }, (_, response) => {
    response.writeHead(200, { "content-length": image.length }).write(image.subarray(0, 100));
    held.push(response);
  });
  const replies = await many(20, (n) => begin(site, `/${n}.jpg`));
  assert.equal(replies.filter((reply) => detail(reply) === "busy").length, 4);
  await until(() => held.length === 20);
  for (const response of held) response.end(image.subarray(100));
  for (const bytes of await Promise.all(replies.map((reply) => buffer(reply)))) assert.equal(sha256(bytes), sha256(image));
});

test("a page with over a thousand tags is not stored, and the tags of other pages are counted", async (t) => {
  const tags = (count) => Array.from({ length: count }, (_, n) => `t${n}`).join(" ");
  const { site } = await startShield(t, CACHED, ({ url }) => ({ headers: { "surrogate-key": tags(url.slice(1)) } }));
  assert.equal(detail(await site.get("/1001")), "tags");
  await site.get("/1000");
  assert.equal(detail(await site.get("/1000")), "memory");
  assert.ok((await site.must("GET", "status")).memory.pages > 2 * tags(1000).length);
});
