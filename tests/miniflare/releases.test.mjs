// Releases through the API: many files behind one pointer.
import assert from "node:assert/strict";
import test from "node:test";
import { manifest, sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

/** What each path serves: its text, or the status if that is not 200. */
const served = (site, ...paths) =>
  Promise.all(paths.map((path) => site.get(path).then(({ status, text }) => (status === 200 ? text : status))));

test("a draft asks only for what changed, and goes live whole at its commit", async (t) => {
  const site = await startWorker(t, { entry: PROBE });
  await site.publish({ "/same.txt": "same", "/edit.txt": "old", "/drop.txt": "drop" });
  const files = manifest({ "/same.txt": "same", "/edit.txt": "new", "/add.txt": "add" });
  const plan = {
    missing: ["/add.txt", "/edit.txt"],
    added: ["/add.txt"],
    changed: ["/edit.txt"],
    removed: ["/drop.txt"],
  };
  await probe(site);

  const { draft, writes_needed, ...opened } = await site.must("POST", "drafts", { files });
  for (const [name, paths] of Object.entries(plan)) assert.deepEqual(opened[name], paths, name);
  await site.must("PUT", `drafts/${draft}/files/edit.txt`, "new");
  assertProblem(await site.api("POST", `drafts/${draft}/commit`), 409, "conflict", /add\.txt/);
  assertProblem(await site.api("PUT", `drafts/${draft}/files/add.txt`, "bad"), 400, "invalid", /sha-?256|hash/i);
  assertProblem(await site.api("PUT", `drafts/${draft}/files/other.txt`, "add"), 404, "not-found", /other\.txt/);
  await site.must("PUT", `drafts/${draft}/files/add.txt`, "add");
  const paths = ["/same.txt", "/edit.txt", "/add.txt", "/drop.txt"];
  assert.deepEqual(await served(site, ...paths), ["same", "old", 404, "drop"]);

  const commit = await site.must("POST", `drafts/${draft}/commit`);
  assert.partialDeepStrictEqual(commit, { added: 1, changed: 1, removed: 1 });
  assert.deepEqual(await served(site, ...paths), ["same", "new", "add", 404]);
  assert.deepEqual([(await probe(site)).writes.length, writes_needed], [3, 3]);
  assert.equal(
    (await site.must("POST", `drafts/${draft}/commit`)).release,
    commit.release,
    "a commit is safe to repeat",
  );
});

test("a dry run, or a publish that changes nothing, writes nothing; an abandoned upload is not repeated", async (t) => {
  const site = await startWorker(t, { entry: PROBE });
  const { release } = await site.publish({ "/a.txt": "a" });
  await probe(site);
  assert.equal((await site.publish({ "/a.txt": "a" })).release, release);
  const dry = await site.api("POST", "drafts", { files: manifest({ "/b.txt": "b" }), dry_run: true });
  assert.equal(dry.status, 200);
  assert.partialDeepStrictEqual(dry.json(), { draft: null, missing: ["/b.txt"], removed: ["/a.txt"] });
  assert.deepEqual((await probe(site)).writes, []);

  await site.draft({ "/b.txt": "b" });
  const again = await site.must("POST", "drafts", { files: manifest({ "/b.txt": "b", "/c.txt": "c" }) });
  assert.deepEqual(again.missing, ["/c.txt"]);
});

test("a draft touches only its own source, and a clash is a 409", async (t) => {
  const site = await startWorker(t);
  await Promise.all([
    site.publish({ "/site.txt": "site" }),
    site.publish({ "/docs.txt": "docs" }, { source: "docs" }),
    site.must("PUT", "files/cms.txt", "cms"),
  ]);
  await site.publish({ "/more.txt": "more" }, { source: "docs", merge: true });
  await site.publish({ "/next.txt": "next" });
  const paths = ["/site.txt", "/next.txt", "/docs.txt", "/more.txt", "/cms.txt"];
  assert.deepEqual(await served(site, ...paths), [404, "next", "docs", "more", "cms"]);

  assertProblem(
    await site.api("POST", "drafts", { files: manifest({ "/docs.txt": "x" }) }),
    409,
    "conflict",
    /docs\.txt/,
  );
  const late = await site.draft({ "/raced.txt": "site" });
  await site.must("PUT", "files/raced.txt", "cms");
  assertProblem(await site.api("POST", `drafts/${late}/commit`), 409, "conflict", /raced\.txt/);
  assert.deepEqual(await served(site, "/raced.txt", "/next.txt"), ["cms", "next"]);
});

test("a rollback is a new release that restores one source, with no upload, even after a restart", async (t) => {
  const site = await startWorker(t, { entry: PROBE });
  const first = await site.publish({ "/a.txt": "one", "/gone.txt": "back" });
  await site.publish({ "/a.txt": "two", "/new.txt": "new" });
  await site.must("PUT", "files/cms.txt", "cms");
  await site.restart();

  const { release } = await site.must("POST", "rollback", { release: first.release });
  assert.deepEqual((await probe(site)).writes, ["index"]);
  assert.deepEqual(await served(site, "/a.txt", "/gone.txt", "/new.txt", "/cms.txt"), ["one", "back", 404, "cms"]);
  const { releases } = await site.must("GET", "releases");
  assert.deepEqual(
    releases.map(({ kind }) => kind),
    ["rollback", "put", "publish", "publish"],
  );
  assert.partialDeepStrictEqual(releases[0], { release, source: "site", added: 1, changed: 1, removed: 1 });
});

test("dropped assets stay for a day; dropped pages, and files deleted by name, do not", async (t) => {
  const site = await startWorker(t, { entry: PROBE, others: 1 });
  const [visitor] = site.others;
  await site.publish({
    "/old.js": "js",
    "/old.css": "css",
    "/old.pdf": "pdf",
    "/old.html": "page",
    "/leak.json": "{}",
  });
  await site.publish({ "/new.js": "new" });
  await site.must("DELETE", "files/leak.json");
  const paths = ["/old.js", "/old.css", "/old.pdf", "/old", "/leak.json"];
  assert.deepEqual(
    (await site.must("GET", "files")).files.map(({ path }) => path),
    ["/new.js"],
  );

  await probe(visitor, { advanceS: 23 * 3600 });
  assert.deepEqual(await served(visitor, ...paths), ["js", "css", 404, 404, 404]);
  await probe(visitor, { advanceS: 2 * 3600 });
  assert.deepEqual(await served(visitor, ...paths), [404, 404, 404, 404, 404]);
});

test("an isolate with an old index finds a new asset that one of the site's pages asks for", async (t) => {
  const site = await startWorker(t, { others: 1 });
  const [lagging] = site.others;
  await site.publish({ "/app-1.js": "one" });
  await lagging.get("/app-1.js");
  await site.publish({ "/app-2.js": "two" });
  assert.equal((await lagging.get("/app-2.js")).status, 404);
  assert.equal((await lagging.get("/app-2.js", { "sec-fetch-site": "same-origin" })).text, "two");
});

test("25,000 files fit in one request of a draft, and 25,001 are refused", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { plan: "paid" });
  const entry = { sha256: sha256("x"), size: 1 };
  const filesOf = (length) => Object.fromEntries(Array.from({ length }, (_, n) => [`/page-${n}.html`, entry]));
  assertProblem(await site.api("POST", "drafts", { files: filesOf(25_001) }), 413, "too-large", /25,?000/);
  assert.equal((await site.must("POST", "drafts", { files: filesOf(25_000), dry_run: true })).missing.length, 25_000);
});

test("files are listed a thousand at a time", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { plan: "paid" });
  const paths = Array.from({ length: 1001 }, (_, n) => `/${n} & é.txt`);
  await site.publish(Object.fromEntries(paths.map((path) => [path, "x"])));
  const first = await site.must("GET", "files");
  const second = await site.must("GET", `files?cursor=${encodeURIComponent(first.cursor)}`);
  assert.deepEqual([first.files.length, second.cursor], [1000, null]);
  assert.deepEqual(
    [...first.files, ...second.files].map(({ path }) => path),
    paths.toSorted(),
  );
});
