// Who changed what, and the rollbacks that restore part of a release or are refused.
import assert from "node:assert/strict";
import test from "node:test";
import { startWorker } from "./harness.mjs";
import { assertProblem } from "./problem.mjs";

const files = (text) => Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`/${n}.txt`, text]));

test("a file's history names its releases, and the file can go back alone", async (t) => {
  const site = await startWorker(t);
  const { release } = await site.publish(files("old"));
  const reworded = await site.publish(files("new"), { message: "Reword", author: "docs-bot" });
  assert.equal((await site.must("GET", `releases/${reworded.release}`)).changes.length, 60);
  const { history } = await site.must("GET", "history/1.txt");
  assert.deepEqual(
    history.map(({ change, version, message, author }) => [change, version, message, author]),
    [
      ["changed", "v2", "Reword", "docs-bot"],
      ["added", "v1", null, null],
    ],
  );
  assert.equal((await site.api("GET", `files/1.txt?release=${release}`)).text, "old");

  assertProblem(await site.api("POST", "rollback", { release, if_release: release }), 412, "precondition");
  await site.must("POST", "rollback", { release, if_release: reworded.release, paths: ["/1.txt"] });
  assert.deepEqual([(await site.get("/1.txt")).text, (await site.get("/2.txt")).text], ["old", "new"]);
});

test("a file that is older than the kept releases is not said to have been added by one", async (t) => {
  const site = await startWorker(t);
  await site.publish(files("old"));
  await Promise.all(Array.from({ length: 11 }, (_, n) => site.must("PUT", `files/later-${n}.txt`, "later")));
  const { history } = await site.must("GET", "history/1.txt");
  assert.deepEqual(history.filter(({ release }) => release > 1), []);
});

test("a rollback keeps the assets that it removes, unless it is told to withdraw them", async (t) => {
  for (const [keep_assets, status] of [
    [undefined, 200],
    [false, 404],
  ]) {
    const site = await startWorker(t);
    const { release } = await site.publish({ "/a.txt": "a" });
    await site.publish({ "/a.txt": "a", "/photo.png": "photo" });
    await site.must("POST", "rollback", { release, keep_assets });
    assert.equal((await site.get("/photo.png")).status, status);
  }
});

test("a rollback makes a file that was only ever private public only by force", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { routes: [{ path: "/members/*", private: true }] });
  const { release } = await site.publish({ "/members/old.txt": "secret" });
  await site.publish({ "/b.txt": "b" });
  await site.must("PUT", "settings", {});
  assertProblem(await site.api("POST", "rollback", { release }), 409, "conflict", /members\/old\.txt.*force/);
  assert.equal((await site.get("/members/old.txt")).status, 404);
  await site.must("POST", "rollback", { release, force: true });
  assert.equal((await site.get("/members/old.txt")).text, "secret");
});

test("a change with an unknown query parameter is refused by name", async (t) => {
  const site = await startWorker(t);
  assertProblem(await site.api("PUT", "files/offer.txt?tll=5", "offer"), 400, "invalid", /"tll".*ttl/);
  assert.equal((await site.get("/offer.txt")).status, 404);
});

test("of puts that race to create a file, one wins and only one is stored", async (t) => {
  const site = await startWorker(t);
  const put = (_, n) => site.api("PUT", "files/lock.txt", `${n}`, { "if-none-match": "*" });
  const statuses = (await Promise.all(Array.from({ length: 10 }, put))).map(({ status }) => status);
  assert.deepEqual(statuses.filter((status) => status !== 412).length, 1);
  assert.equal((await (await site.kv()).list({ prefix: "blob:" })).keys.length, 1);
});
