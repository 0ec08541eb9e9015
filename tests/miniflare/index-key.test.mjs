// Pattern 3: an index key, kept by the Writer, in place of list().
import assert from "node:assert/strict";
import test from "node:test";
import { eachOf, encodePath, sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

const paths = ({ files }) => files.map(({ path }) => path);

test("a file is put, listed, replaced and deleted with no list()", async (t) => {
  const site = await startWorker(t, { entry: PROBE });
  const created = await site.api("PUT", "files/docs/a.txt", "one");
  assert.deepEqual([created.status, created.json().version], [201, "v1"]);
  const replaced = await site.api("PUT", "files/docs/a.txt", "three");
  assert.deepEqual([replaced.status, replaced.json().version], [200, "v2"]);
  assert.ok(replaced.json().release > created.json().release);
  await site.must("PUT", "files/b.txt", "b");

  assert.deepEqual(paths(await site.must("GET", "files")), ["/b.txt", "/docs/a.txt"]);
  const { files, cursor } = await site.must("GET", "files?prefix=/docs/");
  assert.deepEqual([files.length, cursor], [1, null]);
  assert.partialDeepStrictEqual(files[0], { version: "v2", size: 5, sha256: sha256("three"), source: "api" });
  assert.equal((await site.get("/docs/a.txt")).text, "three");
  assert.equal((await site.api("GET", "files/docs/a.txt")).text, "three");

  await site.must("DELETE", "files/docs/a.txt");
  assert.equal((await site.get("/docs/a.txt")).status, 404);
  assert.deepEqual(paths(await site.must("GET", "files")), ["/b.txt"]);
  assertProblem(await site.api("DELETE", "files/docs/a.txt"), 404, "not-found");
  assert.equal((await probe(site)).lists, 0);
});

test("a cold isolate reads the index and the body; a warm one reads nothing, even for a 404", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  await site.must("PUT", "files/a.txt", "a");
  assert.equal((await visitor.get("/a.txt")).text, "a");
  assert.match((await probe(visitor)).reads.join(" "), new RegExp(`^index blob:${sha256("a").slice(0, 32)}-v\\d+$`));

  await eachOf(Array(40).keys(), async (n) => {
    assert.equal((await visitor.get("/a.txt")).text, "a");
    assert.equal((await visitor.get(`/missing-${n}`)).status, 404);
  });
  assert.deepEqual((await probe(visitor)).reads, []);
});

test("puts that arrive together all reach the index, and share its writes", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const names = Array.from({ length: 30 }, (_, n) => `page-${n}.txt`);
  await Promise.all(names.map((name) => site.must("PUT", `files/${name}`, name)));
  const indexWrites = (await probe(site)).writes.filter((key) => key === "index").length;
  assert.ok(indexWrites <= 10, `${indexWrites} writes of the index`);
  await eachOf(names, async (name) => assert.equal((await site.others[0].get(`/${name}`)).text, name));
});

test("If-Match and If-None-Match guard a change", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "files/a.txt", "one", { "if-none-match": "*" });
  assertProblem(await site.api("PUT", "files/a.txt", "two", { "if-none-match": "*" }), 412, "precondition");

  const unchanged = { "if-match": (await site.get("/a.txt")).headers.etag };
  const edits = await Promise.all(["mine", "yours"].map((text) => site.api("PUT", "files/a.txt", text, unchanged)));
  assert.deepEqual(edits.map(({ status }) => status).toSorted(), [200, 412]);
  assertProblem(await site.api("DELETE", "files/a.txt", undefined, unchanged), 412, "precondition");
  assert.equal((await site.get("/a.txt")).text, edits[0].status === 200 ? "mine" : "yours");
});

test("paths in any script, and longer than a KV key, are kept apart and served", async (t) => {
  const site = await startWorker(t, { others: 1 });
  const long = `/${"長".repeat(300)}`;
  const names = [
    "/café.txt",
    "/новости/صفحة.txt",
    "/📰.txt",
    "/a b+c&d.txt",
    "/100%.txt",
    "/%41.txt",
    "/A.txt",
    "/a.txt",
  ];
  names.push("/what?#.txt", `/it's "so".txt`, `${long}1.txt`, `${long}2.txt`);
  await Promise.all(names.map((path) => site.must("PUT", `files${encodePath(path)}`, path)));
  await eachOf(names, async (path) => assert.equal((await site.others[0].get(encodePath(path))).text, path));
  assert.deepEqual(paths(await site.must("GET", "files")).toSorted(), names.toSorted());
});
