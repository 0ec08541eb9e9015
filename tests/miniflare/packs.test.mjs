// Packs and segments: what a publish costs, how a packed file is sent, and what the Writer refuses.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { folder, tool } from "./cli.mjs";
import { manifest } from "./harness.mjs";
import { assertProblem } from "./problem.mjs";
import { DAY_S, WINDOW_S, startRig } from "./rig.mjs";

const noise = (seed, length) => createHash("shake128", { outputLength: length }).update(`${seed}`).digest();
const page = (n, edition = 1) => `<h1>${n}, edition ${edition}</h1>${`<p>${noise(n, 16).toString("hex")}`.repeat(20)}`;
const site = (count, edition) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`docs/${n}.txt`, page(n, edition)]));

/** The body of `POST drafts/<draft>/packs`. Each member is `[path, bytes, fields]`. */
function pack(...members) {
  const list = members.map(([path, bytes, fields]) => ({ path, length: Buffer.byteLength(bytes), ...fields }));
  return Buffer.concat([`${JSON.stringify(list)}\n`, ...members.map(([, bytes]) => bytes)].map((it) => Buffer.from(it)));
}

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
  assert.ok(first < 13 && (await rig.kvCalls(/^put segment:/)) > 0, `${first} writes`);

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
    assert.equal(Number(head.headers["content-length"]), reply.bytes.length);
  }
  assert.equal((await rig.get("/a.txt", { ...gzip, range: "bytes=4-8" })).text, text.slice(4, 9));
  assert.ok((await rig.get("/stored.js", gzip)).bytes.equals(zipped), "an encoded file is not encoded again");
});

test("a pack that does not match its draft is a 400 that stores nothing", async (t) => {
  const rig = await startRig(t);
  const { draft } = await rig.must("POST", "drafts", { files: manifest({ "/a": "aaa", "/b": "bbb" }) });
  for (const [body, cause] of [
    [pack(["/a", "abc"]), /size and SHA-256/],
    [pack(["/a", "aaaa"]), /size and SHA-256/],
    [pack(["/a", "aaa", { gzip: true }]), /size and SHA-256/],
    [pack(["/a", gzipSync(Buffer.alloc(200 << 20)), { gzip: true }]), /size and SHA-256/],
    [pack(["/a", "aaa", { length: 4 }]), /past the end/],
    [Buffer.concat([pack(["/a", "aaa"]), Buffer.from("!")]), /after its last file/],
    [pack(["/b", "bbb"], ["/a", "aaa"]), /out of order/],
    [pack(["/c", "aaa"]), /not in the draft/],
    [pack(), /at least one file/],
    [Buffer.from("aaa"), /must begin with a line/],
  ]) {
    assertProblem(await rig.api("POST", `drafts/${draft}/packs`, body), 400, "invalid", cause);
  }
  assert.equal(await rig.kvCalls(/^put/), 0);
  assertProblem(await rig.api("POST", `drafts/${draft}/commit`), 409, "conflict", /missing files first: 2/);

  await rig.must("POST", `drafts/${draft}/packs`, pack(["/a", gzipSync("aaa"), { gzip: true }], ["/b", "bbb"]));
  await rig.must("POST", `drafts/${draft}/commit`);
  assert.deepEqual([(await rig.get("/a")).text, (await rig.get("/b")).text], ["aaa", "bbb"]);
});

test("a draft's list can come in parts, in path order", async (t) => {
  const rig = await startRig(t);
  await rig.publish({ "/a": "a", "/b": "b", "/z": "z" });
  const opened = await rig.must("POST", "drafts", { files: manifest({ "/a": "a", "/c": "c" }), more: true });
  const route = `drafts/${opened.draft}`;
  assert.deepEqual([opened.missing, opened.removed, opened.commit_writes], [["/c"], ["/b"], null]);
  assertProblem(await rig.api("POST", `${route}/commit`), 409, "conflict");
  assertProblem(await rig.api("POST", `${route}/parts`, { files: manifest({ "/b": "b" }) }), 400, "invalid", /after/);

  const last = await rig.must("POST", `${route}/parts`, { files: manifest({ "/d": "d" }) });
  assert.deepEqual([last.missing, last.removed, last.commit_writes], [["/d"], ["/z"], 1]);
  await rig.must("POST", `${route}/packs`, pack(["/c", "c"], ["/d", "d"]));
  await rig.must("POST", `${route}/commit`);
  assert.deepEqual(
    (await rig.must("GET", "files")).files.map(({ path }) => path),
    ["/a", "/c", "/d"],
  );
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
