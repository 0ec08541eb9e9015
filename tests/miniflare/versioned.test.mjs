// Pattern 1: versioned keys, read with a parallel join.
import assert from "node:assert/strict";
import test from "node:test";
import { sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

const HOME = "versioned/homepage-html";

test("an empty namespace answers / with a 404 that says how to publish", async (t) => {
  const page = await (await startWorker(t)).get("/");
  assert.equal(page.status, 404);
  assert.match(page.headers["content-type"], /^text\/html/);
  assert.match(page.text, /publish/i);
});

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

test("a pointer to a key that is not there is a 503 that nobody stores", async (t) => {
  const site = await startWorker(t);
  await (await site.kv()).put("homepage-html-version", "v7");
  const page = await site.get("/");
  assert.deepEqual([page.status, page.headers["cache-control"]], [503, "no-store"]);
});

test("a versioned route serves any name, which can be listed, rolled back and deleted", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { routes: [{ path: "/report", versioned: "hourly-report" }] });
  assert.equal((await site.get("/report")).status, 404);
  await site.must("PUT", "versioned/hourly-report", "a,b", { "content-type": "text/csv" });
  await site.must("PUT", "versioned/hourly-report", "{}", { "content-type": "application/json" });
  assert.equal((await site.get("/report")).headers["content-type"], "application/json");
  assert.deepEqual((await site.must("GET", "versioned")).versioned, [{ name: "hourly-report", version: "v2" }]);
  const { versions } = await site.must("GET", "versioned/hourly-report");
  assert.deepEqual(
    versions.map(({ version, sha256 }) => [version, sha256]),
    [
      ["v2", sha256("{}")],
      ["v1", sha256("a,b")],
    ],
  );
  assert.equal((await site.api("GET", "versioned/hourly-report/v1")).text, "a,b");

  await site.must("POST", "rollback", { versioned: "hourly-report", version: "v1" });
  const report = await site.get("/report");
  assert.deepEqual([report.text, report.headers["content-type"]], ["a,b", "text/csv"]);
  assertProblem(
    await site.api("POST", "rollback", { versioned: "hourly-report", version: "v9" }),
    404,
    "not-found",
    /v9/,
  );
  assert.equal((await site.must("PUT", "versioned/hourly-report", "c")).version, "v3", "a number is never used twice");

  await site.must("DELETE", "versioned/hourly-report");
  assert.equal((await site.get("/report")).status, 404);
});

test("a delete with If-Match removes only the version that it names", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", HOME, "one");
  const { etag } = (await site.get("/")).headers;
  await site.must("PUT", HOME, "two");
  assertProblem(await site.api("DELETE", HOME, undefined, { "if-match": etag }), 412, "precondition");
  assert.equal((await site.get("/")).text, "two");
  await site.must("DELETE", HOME, undefined, { "if-match": (await site.get("/")).headers.etag });
  assert.equal((await site.get("/")).status, 404);
});

test("ttl and expires end the life of a value or a file, even one held in memory", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  const now = Math.floor(Date.now() / 1000);
  await Promise.all([
    site.must("PUT", `${HOME}?ttl=600`, "sale"),
    site.must("PUT", "files/short.txt?ttl=600", "short"),
    site.must("PUT", `files/long.txt?expires=${now + 3600}`, "long"),
  ]);
  const statusesAfter = async (advanceS) => {
    await probe(visitor, { advanceS });
    return Promise.all(["/", "/short.txt", "/long.txt"].map(async (path) => (await visitor.get(path)).status));
  };
  assert.deepEqual(await statusesAfter(500), [200, 200, 200]);
  assert.deepEqual(await statusesAfter(200), [404, 404, 200]);
  assert.deepEqual(await statusesAfter(3000), [404, 404, 404]);
});
