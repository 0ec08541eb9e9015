// Packs and segments: what the tool's publish costs, and how a packed file is sent.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { folder, tool } from "./cli.mjs";
import { assertProblem } from "./problem.mjs";
import { DAY_S, WINDOW_S, startRig } from "./rig.mjs";

const noise = (seed, length) => createHash("shake128", { outputLength: length }).update(`${seed}`).digest();
const page = (n, edition = 1) => `<h1>${n}, edition ${edition}</h1>${`<p>${noise(n, 16).toString("hex")}`.repeat(20)}`;
const site = (count, edition) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`docs/${n}.txt`, page(n, edition)]));

/** The KV writes that `work` makes, and its result. */
async function writesOf(rig, work) {
  await rig.advance(2);
  const before = await rig.kvCalls(/^put/);
  const result = await work();
  await rig.advance(2);
  return [(await rig.kvCalls(/^put/)) - before, result];
}

test("a site with segments costs what the dry run says, and a later change costs what it changes", async (t) => {
  const rig = await startRig(t, { others: 1 });
  const [newsstand, dir] = [tool(rig), folder(t, site(4000))];
  const { writes_needed } = await newsstand.json("publish", dir, "--dry-run");
  const [first, { writes, release }] = await writesOf(rig, () => newsstand.json("publish", dir));
  assert.deepEqual([writes, first], [writes_needed, writes_needed]);
  assert.equal(await rig.kvCalls(/^put pack:/), 8, "a pack holds 512 files at most");
  assert.ok(first < 17 && (await rig.kvCalls(/^put segment:/)) > 0, `${first} writes`);

  writeFileSync(join(dir, "docs/7.txt"), "mended");
  assert.equal((await writesOf(rig, () => newsstand.ok("publish", dir)))[0], 2);
  assert.equal((await writesOf(rig, () => newsstand.ok("publish", dir)))[0], 0);
  assert.equal((await writesOf(rig, () => rig.must("POST", "rollback", { release })))[0], 1);

  await rig.advance(WINDOW_S);
  const reads = await rig.kvCalls(/^get (pack|segment):/);
  for (const n of [7, 70, 700]) assert.equal((await rig.others[0].get(`/docs/${n}.txt`)).text, page(n));
  assert.ok((await rig.kvCalls(/^get (pack|segment):/)) - reads <= 2, "neighbours share a segment and a pack");
});

test("a large file is stored once, whatever its paths", async (t) => {
  const rig = await startRig(t);
  const photo = noise("photo", 400_000);
  const publish = (files) => writesOf(rig, () => tool(rig).json("publish", folder(t, files)));
  const [spent, { writes, uploaded }] = await publish({ "a.jpg": photo, "b.jpg": photo });
  assert.deepEqual([spent, writes, uploaded], [2, 2, 2]);
  assert.equal((await publish({ "moved/a.jpg": photo }))[0], 1);
  assert.ok((await rig.get("/moved/a.jpg")).bytes.equals(photo));
});

test("a packed file goes out as gzip, as its own bytes, or as a range of them", async (t) => {
  const rig = await startRig(t);
  const [text, zipped] = [page(1), gzipSync(page(2).repeat(50), { level: 0 })];
  const rules = "/stored.js\n  Content-Encoding: gzip\n";
  await tool(rig).ok("publish", folder(t, { "a.txt": text, "stored.js": zipped, _headers: rules }));

  const gzip = { "accept-encoding": "gzip" };
  const [sent, plain] = [await rig.get("/a.txt", gzip), await rig.get("/a.txt")];
  assert.deepEqual([sent.headers["content-encoding"], `${gunzipSync(sent.bytes)}`], ["gzip", text]);
  assert.deepEqual([plain.headers["content-encoding"], plain.text], [undefined, text]);
  for (const [reply, headers] of [
    [sent, gzip],
    [plain, {}],
  ]) {
    assert.match(reply.headers.vary, /accept-encoding/i);
    assert.equal((await rig.get("/a.txt", { ...headers, "if-none-match": reply.headers.etag })).status, 304);
    const head = await rig.send("HEAD", "/a.txt", { headers });
    assert.equal(Number(head.headers["content-length"]), plain.bytes.length);
  }
  assert.equal((await rig.get("/a.txt", { ...gzip, range: "bytes=4-8" })).text, text.slice(4, 9));
  assert.ok((await rig.get("/stored.js", gzip)).bytes.equals(zipped), "an encoded file is not encoded again");
});

test("a damaged pack is never served, and verifying and publishing again mends it", async (t) => {
  const rig = await startRig(t, { others: 1 });
  const [newsstand, dir, kv] = [tool(rig), folder(t, site(3)), await rig.kv()];
  await newsstand.ok("publish", dir);
  const [{ name, metadata }] = (await kv.list({ prefix: "pack:" })).keys;
  const bytes = Buffer.from(await kv.get(name, "arrayBuffer"));
  await kv.put(name, bytes.reverse(), { metadata });
  await rig.advance(DAY_S);
  assertProblem(await rig.others[0].get("/docs/1.txt"), 503, "unavailable");

  assert.match(await newsstand.ok("repair"), /agree/);
  const verified = await newsstand("repair", "--verify", "--apply");
  assert.equal(verified.status, 3);
  assert.match(verified.stdout, /3 files missing from KV, or damaged/);
  await newsstand.ok("publish", dir);
  await rig.advance(WINDOW_S);
  assert.equal((await rig.others[0].get("/docs/1.txt")).text, page(1));
});

test("pages that share their other headers each keep their own ETag, however their requests are interleaved", async (t) => {
  const rig = await startRig(t);
  const pages = site(20);
  await tool(rig).ok("publish", folder(t, pages));
  const requests = Array.from({ length: 5 }, () => Object.keys(pages)).flat();
  const get = (path) => rig.get(`/${path}`);
  for (const replies of [await Array.fromAsync(requests, get), await Promise.all(requests.map(get))]) {
    const hashes = replies.map(({ text }) => createHash("sha256").update(text).digest("hex").slice(0, 24));
    assert.deepEqual(replies.map(({ headers }) => headers.etag), hashes.map((hash) => `"v1-${hash}"`));
  }
});
