// The origin cache on workerd's streams and Cache API: bodies that are large, slow or cut short.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import test, { after } from "node:test";
import { sha256, until } from "./harness.mjs";
import { CACHED, begin, detail, emptyLocation, many, startProxy } from "./origin.mjs";

const FILM = randomBytes(6 << 20);
const film = () => ({ body: FILM, headers: { "content-length": FILM.length, etag: '"f1"' } });

const { site, origin, serve, answer, fetches } = await startProxy({ after }, CACHED, { others: 1 });
const pageWrites = () => site.kvCalls(/^put cache:/);

test("large media is fetched once for a location, and answers ranges and conditions", async () => {
  answer(film);
  const writes = await pageWrites();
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
  assert.deepEqual([fetches("/film.mp4"), await pageWrites()], [1, writes]);

  await emptyLocation(site);
  assert.equal(sha256((await site.get("/film.mp4")).bytes), sha256(FILM), "an evicted body is fetched again");
  assert.equal(fetches("/film.mp4"), 2);
});

test("a range of large media that is not stored yet is served, and the whole is stored meanwhile", async () => {
  const respond = ({ headers }) => (headers.range ? { status: 206, body: FILM.subarray(-100) } : film());
  answer(respond);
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

test("large media that the origin cuts short is not stored", async () => {
  let whole = false;
  serve((_, response) => {
    response.writeHead(200, film().headers);
    return whole ? response.end(FILM) : response.write(FILM.subarray(0, 1 << 20), () => response.destroy());
  });
  await assert.rejects(site.get("/cut.mp4"));
  await site.settle();
  whole = true;
  assert.equal(sha256((await site.get("/cut.mp4")).bytes), sha256(FILM));
});

test("a large response arrives whole, and is stored only if it has a length", async () => {
  const body = randomBytes(2 * 1024 * 1024 + 1);
  const respond = ({ url }) => ({ body, headers: url === "/sized" && { "content-length": body.length } });
  answer(respond);
  const writes = await pageWrites();
  for (const path of ["/sized", "/chunked"]) {
    for (let n = 0; n < 2; n++) assert.equal(sha256((await site.get(path).finally(site.settle)).bytes), sha256(body));
    assert.equal(fetches(path), path === "/sized" ? 1 : 2);
  }
  assert.equal(await pageWrites(), writes);
});

test("a body that the origin cuts short is not kept", async () => {
  let whole = false;
  serve((_, response) => {
    response
      .writeHead(200, { "content-length": 10 })
      .write("half ", () => (whole ? response.end("whole") : response.destroy()));
  });
  const first = await site.get("/cut").catch(() => ({ status: "cut short" }));
  assert.notEqual(first.status, 200);
  whole = true;
  assert.equal((await site.get("/cut")).text, "half whole");
});

test("a slow page reaches its visitor as it arrives, and is stored for those who waited", async () => {
  const held = Promise.withResolvers();
  serve((_, response) => response.write("<head>", () => held.resolve(response)));
  const writes = await pageWrites();
  const reply = await begin(site, "/slow");
  await once(reply, "readable");
  assert.equal(`${reply.read()}`, "<head>");
  const waiting = many(5, async () => (await site.get("/slow")).text);
  (await held.promise).end("<body>");
  assert.equal(await text(reply), "<body>");
  assert.deepEqual(await waiting, Array(5).fill("<head><body>"));
  assert.deepEqual([fetches("/slow"), await pageWrites()], [1, writes + 1]);
});

test("a slow page is stored although its visitor has left", async () => {
  const held = Promise.withResolvers();
  serve((_, response) => response.write("<head>", () => held.resolve(response)));
  (await begin(site, "/left")).destroy();
  (await held.promise).end("<body>");
  await site.settle();
  assert.deepEqual([(await site.get("/left")).text, fetches("/left")], ["<head><body>", 1]);
});

test("a refresh whose body never ends is a failure: the stale page stays, and requests still share a fetch", async () => {
  let render = (response) => response.end("old");
  serve((_, response) => render(response));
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
  assert.deepEqual([(await site.get("/page")).text, fetches("/page")], ["new", 3]);
});

test("the Cache API keeps a redirect, long headers and a variant for the location's other isolates", async () => {
  await site.must("PUT", "settings", { origin: origin.origin, ...CACHED, budget: { cache: 0 } });
  const replies = {
    "/plain": { body: "page" },
    "/moved": { status: 301, headers: { location: "/page" } },
    "/long-headers": { body: "page", headers: { link: "a".repeat(5000) } },
    "/varies": { body: "page", headers: { vary: "accept-language" } },
  };
  answer(({ url }) => replies[url]);
  for (const path of Object.keys(replies)) {
    await site.get(path, { "accept-language": "de" }).finally(site.settle);
    assert.deepEqual([detail(await site.others[0].get(path, { "accept-language": "de" })), fetches(path)], ["location", 1]);
  }
});

test("past the isolate's budget for bodies in transit, responses stream through whole", async () => {
  const [image, held] = [randomBytes(2 << 20), []];
  serve((_, response) => {
    response.writeHead(200, { "content-length": image.length }).write(image.subarray(0, 100));
    held.push(response);
  });
  const replies = await many(20, (n) => begin(site, `/${n}.jpg`));
  assert.equal(replies.filter((reply) => detail(reply) === "busy").length, 4);
  await until(() => held.length === 20);
  for (const response of held) response.end(image.subarray(100));
  for (const bytes of await Promise.all(replies.map((reply) => buffer(reply)))) assert.equal(sha256(bytes), sha256(image));
});
