// Pattern 4: headers from metadata, in the same read as the value. Conditionals and ranges are RFC 9110's.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import test from "node:test";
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

test("stored headers come with the value, in one read, however long they are", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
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

test("with no type, or curl's default one, the extension decides", async (t) => {
  const site = await startWorker(t);
  const form = { "content-type": "application/x-www-form-urlencoded" };
  const cases = [
    ["a.css", form, /^text\/css/],
    ["b.PNG", {}, /^image\/png$/],
    ["c.mjs", {}, /^text\/javascript/],
    ["d.wasm", {}, /^application\/wasm$/],
    ["e.unheard-of", form, /^application\/octet-stream$/],
    ["f.css", { "content-type": "text/plain" }, /^text\/plain/],
  ];
  await Promise.all(cases.map(([name, headers]) => site.must("PUT", `files/${name}`, "x", headers)));
  for (const [name, , type] of cases) {
    const { headers } = await site.get(`/${name}`);
    assert.match(headers["content-type"], type, name);
    assert.match(headers["cache-control"], /max-age/, name);
  }
});

test("a change of headers alone is a new version", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "files/a", "same", { "content-type": "text/plain" });
  await site.get("/a");
  await site.must("PUT", "files/a", "same", { "content-type": "text/csv" });
  assert.partialDeepStrictEqual((await site.get("/a")).headers, {
    "content-type": "text/csv",
    "newsstand-version": "v2",
  });
});

test("HEAD, conditionals and ranges answer alike from KV and from memory", async (t) => {
  const site = await startWorker(t, { others: 1 });
  const [visitor] = site.others;
  const [past, future] = ["Mon, 01 Jan 2001 00:00:00 GMT", "Fri, 01 Jan 2100 00:00:00 GMT"];
  const none = Buffer.alloc(0);
  // A case is the request's headers given the file's, then the status, the body and Content-Range.
  const cases = {
    "If-None-Match": [({ etag }) => ({ "if-none-match": etag }), 304, none],
    "If-None-Match, weak and in a list": [({ etag }) => ({ "if-none-match": `"other", W/${etag}` }), 304, none],
    "If-None-Match: *": [() => ({ "if-none-match": "*" }), 304, none],
    "If-None-Match beats If-Modified-Since": [
      () => ({ "if-none-match": '"x"', "if-modified-since": future }),
      200,
      BYTES,
    ],
    "If-Modified-Since, unchanged": [(file) => ({ "if-modified-since": file["last-modified"] }), 304, none],
    "If-Modified-Since, changed": [() => ({ "if-modified-since": past }), 200, BYTES],
    "If-Modified-Since, not a date": [() => ({ "if-modified-since": "yesterday" }), 200, BYTES],
    "If-Match": [({ etag }) => ({ "if-match": etag }), 200, BYTES],
    "If-Match, weak": [({ etag }) => ({ "if-match": `W/${etag}` }), 412],
    "If-Unmodified-Since": [() => ({ "if-unmodified-since": past }), 412],
    "a range": [() => ({ range: "bytes=10-19" }), 206, BYTES.subarray(10, 20), "bytes 10-19/1000"],
    "an open range": [() => ({ range: "bytes=990-" }), 206, BYTES.subarray(990), "bytes 990-999/1000"],
    "a suffix": [() => ({ range: "bytes=-5" }), 206, BYTES.subarray(995), "bytes 995-999/1000"],
    "a range that runs over": [() => ({ range: "bytes=998-5000" }), 206, BYTES.subarray(998), "bytes 998-999/1000"],
    "a range past the end": [() => ({ range: "bytes=1000-" }), 416, undefined, "bytes */1000"],
    "a range in another unit": [() => ({ range: "pages=1-2" }), 200, BYTES],
    "If-Range": [({ etag }) => ({ range: "bytes=0-0", "if-range": etag }), 206, BYTES.subarray(0, 1), "bytes 0-0/1000"],
    "If-Range, changed": [() => ({ range: "bytes=0-0", "if-range": '"old"' }), 200, BYTES],
    "a conditional before a range": [({ etag }) => ({ range: "bytes=0-0", "if-none-match": etag }), 304, none],
  };
  const files = [...Object.keys(cases).keys(), "head"].map((n) => [`/${n}.bin`, BYTES]);
  await site.publish({ ...Object.fromEntries(files), "/empty.txt": "" });

  for (const [n, [name, [conditions, status, body, contentRange]]] of Object.entries(cases).entries()) {
    await t.test(name, async () => {
      const file = (await site.get(`/${n}.bin`)).headers;
      for (const state of ["cold", "warm"]) {
        const reply = await visitor.get(`/${n}.bin`, conditions(file));
        assert.deepEqual([reply.status, reply.headers["content-range"]], [status, contentRange], state);
        if (body) assert.deepEqual(reply.bytes, body, state);
        if (body)
          assert.partialDeepStrictEqual(reply.headers, { etag: file.etag, "cache-control": file["cache-control"] });
        await visitor.get(`/${n}.bin`);
      }
    });
  }

  await t.test("HEAD", async () => {
    const head = await visitor.send("HEAD", "/head.bin");
    const { headers } = await visitor.get("/head.bin");
    assert.deepEqual([head.status, head.text], [200, ""]);
    for (const name of ["content-type", "content-length", "etag", "accept-ranges"]) {
      assert.equal(head.headers[name], headers[name] ?? `no ${name}`);
    }
  });

  await t.test("an empty file", async () => {
    assert.partialDeepStrictEqual(await visitor.get("/empty.txt"), { status: 200, text: "" });
    assert.equal((await visitor.get("/empty.txt", { range: "bytes=0-" })).status, 416);
  });

  await t.test("another method", async () => {
    const reply = await visitor.send("POST", "/head.bin", { body: "x" });
    assert.deepEqual([reply.status, reply.headers.allow], [405, "GET, HEAD"]);
  });
});

test("a file of 25 MiB is streamed, whole or in part, and never enters wasm memory", async (t) => {
  const site = await startWorker(t, { others: 1 });
  const [visitor] = site.others;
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
