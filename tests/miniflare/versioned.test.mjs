// Pattern 1: versioned keys, read with a parallel join.
import assert from "node:assert/strict";
import test from "node:test";
import { sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";

const HOME = "versioned/homepage-html";

test("a put writes a new key, then the pointer, and leaves the old key alone", async (t) => {
  const site = await startWorker(t, { entry: PROBE });
  assert.equal((await site.must("PUT", HOME, "one")).version, "v1");
  await probe(site);
  assert.equal((await site.must("PUT", HOME, "two")).version, "v2");

  const { writes, deletes } = await probe(site);
  assert.deepEqual(
    writes.filter((key) => key.startsWith("homepage")),
    ["homepage-html-v2", "homepage-html-version"],
  );
  assert.deepEqual(deletes, []);
  const kv = await site.kv();
  const stored = await Promise.all(["version", "v1", "v2"].map((suffix) => kv.get(`homepage-html-${suffix}`)));
  assert.deepEqual(stored, ["v2", "one", "two"]);

  const page = await site.get("/");
  assert.deepEqual([page.text, page.headers["newsstand-version"]], ["two", "v2"]);
  assert.match(page.headers["content-type"], /^text\/html/);
  assert.equal((await site.get("/", { "if-none-match": page.headers.etag })).status, 304);
});

test("a cold isolate joins the index with the pointer, and an aged one the pointer with its body", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  // Too large for an isolate to keep, so every request must read it.
  const page = Buffer.alloc(6 << 20, "x");
  await site.must("PUT", HOME, page);

  const cold = await visitor.get("/");
  assert.equal(sha256(cold.bytes), sha256(page));
  assert.match(cold.headers["server-timing"], /join/);
  const first = await probe(visitor, { advanceS: 60 });
  assert.deepEqual(
    [first.reads.toSorted(), first.roundTrips],
    [["homepage-html-v1", "homepage-html-version", "index"], 2],
  );

  const aged = await visitor.get("/");
  assert.equal(sha256(aged.bytes), sha256(page));
  assert.match(aged.headers["server-timing"], /join/);
  assert.equal((await probe(visitor, { advanceS: 60 })).roundTrips, 1);

  await site.must("PUT", HOME, "new");
  assert.equal((await visitor.get("/")).text, "new", "the joined read is dropped when the pointer has moved");
});

test("keys written by hand are served, and a put carries on from them", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  const kv = await site.kv();
  await kv.put("homepage-html-v42", "<h1>42</h1>");
  await kv.put("homepage-html-version", "v42");
  const page = await visitor.get("/");
  assert.deepEqual([page.text, page.headers["newsstand-version"]], ["<h1>42</h1>", "v42"]);
  assert.match(page.headers["content-type"], /^text\/html/);
  assert.equal((await visitor.get("/", { "if-none-match": page.headers.etag })).status, 304);

  // A pointer put from a file ends in a line break.
  await kv.put("homepage-html-v43", "43", { metadata: { contentType: "text/plain" } });
  await kv.put("homepage-html-version", "v43\r\n");
  await probe(visitor, { advanceS: 60 });
  const next = await visitor.get("/");
  assert.deepEqual([next.text, next.headers["content-type"]], ["43", "text/plain"]);
  assert.notEqual(next.headers.etag, page.headers.etag);

  assert.equal((await site.must("PUT", HOME, "44")).version, "v44");
  assert.equal(await kv.get("homepage-html-v43"), "43");
});
