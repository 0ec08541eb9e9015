// The microcache: a page that is asked for many times in one second is still right for each request.
import assert from "node:assert/strict";
import test from "node:test";
import { gunzipSync } from "node:zlib";
import { folder, tool } from "./cli.mjs";
import { WINDOW_S, startRig } from "./rig.mjs";

const PAGE = "<p>A page that compresses well. ".repeat(50);

/** Asks for `path` at the start of a second until it is in the microcache, and then gives what `next` does. */
async function whileCached(site, path, headers, next) {
  await site.advance(1 - (site.now() % 1000) / 1000);
  for (let n = 0; n < 3; n++) assert.equal((await site.get(path, headers)).status, 200);
  return next();
}

test("encodings, conditions, ranges and methods are each answered for themselves", async (t) => {
  const site = await startRig(t);
  await tool(site).ok("publish", folder(t, { "a.txt": PAGE }));
  const gzip = { "accept-encoding": "gzip" };
  const after = (first, method, headers) => whileCached(site, "/a.txt", first, () => site.send(method, "/a.txt", { headers }));

  const plain = await after(gzip, "GET", {});
  assert.deepEqual([plain.headers["content-encoding"], plain.text], [undefined, PAGE]);
  assert.equal(`${gunzipSync((await after({}, "GET", gzip)).bytes)}`, PAGE);
  for (const [method, headers, status] of [
    ["GET", { "if-none-match": plain.headers.etag }, 304],
    ["GET", { "if-modified-since": new Date(site.now() + 60_000).toUTCString() }, 304],
    ["GET", { "if-match": '"other"' }, 412],
    ["GET", { "if-unmodified-since": new Date(0).toUTCString() }, 412],
    ["GET", { range: "bytes=0-2" }, 206],
    ["POST", {}, 405],
  ]) {
    assert.equal((await after({}, method, headers)).status, status, JSON.stringify([method, headers]));
  }
});

test("a change, an expiry and a preview are seen at once", async (t) => {
  const site = await startRig(t);
  const text = async (path, headers) => (await site.get(path, headers)).text;
  await site.publish({ "/a.txt": "old" });
  await site.advance(2);
  await whileCached(site, "/a.txt", {}, () => site.must("PUT", "files/a.txt", "new"));
  assert.equal(await text("/a.txt"), "new");

  const link = new URL((await site.must("POST", `drafts/${await site.draft({ "/a.txt": "draft" })}/preview`)).url);
  const reviewer = { cookie: (await site.get(link.pathname)).headers["set-cookie"][0].split(";")[0] };
  assert.equal(await whileCached(site, "/a.txt", {}, () => text("/a.txt", reviewer)), "draft");
  assert.equal(await whileCached(site, "/a.txt", reviewer, () => text("/a.txt")), "new");

  await site.must("PUT", `files/offer.txt?expires=${Math.floor(site.now() / 1000) + 8}`, "offer");
  await whileCached(site, "/offer.txt", {}, () => site.advance(8));
  assert.equal((await site.get("/offer.txt")).status, 404);
});

test("a private page and a flag's variant reach nobody else", async (t) => {
  const site = await startRig(t);
  const routes = [
    { path: "/members/*", private: true },
    { path: "/", flag: "home", variants: { b: { rewrite: "/home-b" } } },
  ];
  const targeting = { if: [{ starts_with: [{ var: "targetingKey" }, "b"] }, "b", "a"] };
  const home = { state: "ENABLED", variants: { a: "a", b: "b" }, defaultVariant: "a", targeting };
  await Promise.all([site.must("PUT", "settings", { routes }), site.must("PUT", "config", { flags: { home } })]);
  await site.publish({ "/index.html": "a", "/home-b.html": "b", "/members/a.txt": "secret" });
  const member = { authorization: `Bearer ${(await site.must("POST", "sessions", { subject: "reader" })).token}` };
  await site.advance(WINDOW_S);

  assert.equal((await whileCached(site, "/members/a.txt", member, () => site.get("/members/a.txt"))).status, 401);
  const [a, b] = ["a", "b"].map((letter) => ({ cookie: `newsstand-visitor=${letter.repeat(32)}` }));
  assert.equal((await whileCached(site, "/", a, () => site.get("/", b))).text, "b");
  const newcomers = await whileCached(site, "/", {}, () => Promise.all([site.get("/"), site.get("/")]));
  assert.equal(new Set(newcomers.map(({ headers }) => headers["set-cookie"][0])).size, 2, "each has an id of their own");
});
