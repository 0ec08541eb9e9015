// Pattern 3: an index key, kept by the Writer, in place of list().
import assert from "node:assert/strict";
import test, { after } from "node:test";
import { eachOf, encodePath, sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

const paths = ({ files }) => files.map(({ path }) => path);

const site = await startWorker({ after }, { entry: PROBE, others: 2 });
const [visitor, stranger] = site.others;

test("a file is put, listed, replaced and deleted with no list()", async () => {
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

test("a cold isolate reads the index and the body; a warm one reads nothing, even for a 404", async () => {
  await site.must("PUT", "files/a.txt", "a");
  assert.equal((await visitor.get("/a.txt")).text, "a");
  assert.match((await probe(visitor)).reads.join(" "), new RegExp(`^index blob:${sha256("a").slice(0, 32)}-v\\d+$`));

  await eachOf(Array(40).keys(), async (n) => {
    assert.equal((await visitor.get("/a.txt")).text, "a");
    assert.equal((await visitor.get(`/missing-${n}`)).status, 404);
  });
  assert.deepEqual((await probe(visitor)).reads, []);
});

test("paths in any script, and longer than a KV key, are kept apart and served", async () => {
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
  await eachOf(names, async (path) => assert.equal((await stranger.get(encodePath(path))).text, path));
  assert.deepEqual(paths(await site.must("GET", "files")).toSorted(), [...names, "/b.txt"].toSorted());
});
