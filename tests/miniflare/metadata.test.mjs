// Pattern 4: headers from metadata, in the same read as the value.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import test, { after } from "node:test";
import { sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";

const MIB = 1 << 20;
const BYTES = Buffer.from(Array.from({ length: 1000 }, (_, n) => n % 256));
const STORED = {
  "content-type": "application/pdf",
  "cache-control": "public, max-age=600",
  "content-language": "de",
  "content-disposition": 'attachment; filename="r.pdf"',
};

const site = await startWorker({ after }, { entry: PROBE, others: 3 });

test("stored headers come with the value, in one read, however long they are", async () => {
  const [visitor] = site.others;
  const overflowing = { ...STORED, "content-disposition": `attachment; filename="${"n".repeat(1200)}.pdf"` };
  await Promise.all([
    site.must("PUT", "files/short", BYTES, STORED),
    site.must("PUT", "files/long", BYTES, overflowing),
  ]);
  await visitor.get("/missing");
  await probe(visitor);

  for (const [path, headers] of [
    ["/short", STORED],
    ["/long", overflowing],
  ]) {
    const file = await visitor.get(path);
    assert.deepEqual(file.bytes, BYTES);
    assert.partialDeepStrictEqual(file.headers, { ...headers, "content-length": "1000", "newsstand-version": "v1" });
    assert.match(file.headers.etag, /^"[^"]+"$/);
    assert.match(file.headers["cache-status"], /^newsstand/i);
    assert.equal((await probe(visitor)).reads.length, 1);
    assert.deepEqual((await visitor.get(path, { range: "bytes=1-2" })).bytes, BYTES.subarray(1, 3));
    await probe(visitor);
  }
});

test("workerd sends a HEAD's length, a 304, a range and an empty file, from KV and from memory", async () => {
  const visitor = site.others[1];
  await site.publish({ "/head.bin": BYTES, "/part.bin": BYTES.subarray(0, 100), "/empty.txt": "" });
  const head = await visitor.send("HEAD", "/head.bin");
  const { headers } = await visitor.get("/head.bin");
  assert.deepEqual([head.status, head.text], [200, ""]);
  for (const name of ["content-type", "content-length", "etag", "accept-ranges"]) {
    assert.equal(head.headers[name], headers[name] ?? `no ${name}`);
  }
  assert.partialDeepStrictEqual(await visitor.get("/head.bin", { "if-none-match": headers.etag }), { status: 304, text: "" });
  for (const state of ["cold", "warm"]) {
    const { status, bytes } = await visitor.get("/part.bin", { range: "bytes=10-19" });
    assert.deepEqual([status, bytes], [206, BYTES.subarray(10, 20)], state);
    await visitor.get("/part.bin");
  }
  assert.partialDeepStrictEqual(await visitor.get("/empty.txt"), { status: 200, text: "" });
  assert.equal((await visitor.get("/empty.txt", { range: "bytes=0-" })).status, 416);
  const refused = await visitor.send("POST", "/head.bin", { body: "x" });
  assert.deepEqual([refused.status, refused.headers.allow], [405, "GET, HEAD"]);
});

test("a file of 25 MiB is streamed, whole or in part, and never enters wasm memory", async () => {
  const visitor = site.others[2];
  const film = randomBytes(25 * MIB);
  await site.must("PUT", "files/film.mp4", film);

  const [from, to] = [20 * MIB + 1, 21 * MIB];
  const part = await visitor.get("/film.mp4", { range: `bytes=${from}-${to}` });
  assert.deepEqual([part.status, part.headers["content-length"]], [206, `${MIB}`]);
  assert.equal(sha256(part.bytes), sha256(film.subarray(from, to + 1)));
  const whole = await visitor.get("/film.mp4");
  assert.deepEqual([sha256(whole.bytes), whole.headers["content-length"]], [sha256(film), `${film.length}`]);
  assert.equal((await visitor.send("HEAD", "/film.mp4")).headers["content-length"], `${film.length}`);

  const { memory } = await visitor.must("GET", "status");
  assert.ok(memory.wasm + memory.bodies < 8 * MIB, JSON.stringify(memory));
});
