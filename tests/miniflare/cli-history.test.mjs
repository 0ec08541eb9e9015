// Who changed what, what a file held, and going back, from the tool.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import test from "node:test";
import { asFormat1, folder, pages, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { startWorker } from "./harness.mjs";

const noteOf = ({ message, author }) => [message, author];

test("a note comes from the options, or else from CI and the git commit of what is sent", async (t) => {
  const site = await startWorker(t);
  const repository = folder(t, { "dist/a.txt": "a", "b.txt": "b" });
  const env = { PATH: process.env.PATH };
  const git = (...args) => execFileSync("git", ["-c", "user.name=Ann", "-c", "user.email=a@example.com", ...args], { cwd: repository, env });
  git("init", "-q");
  git("commit", "-q", "--allow-empty", "-m", "Fix the café page\n\nA body.");
  const [laptop, ci] = [tool(site, undefined, env), tool(site, undefined, { ...env, GITHUB_ACTOR: "octocat" })];
  const [dist, file] = [join(repository, "dist"), join(repository, "b.txt")];
  const older = await startRelay(t, site, asFormat1);

  for (const [newsstand, args, expected] of [
    [laptop, ["publish", dist], ["Fix the café page", "Ann"]],
    [ci, ["put", file, "/1"], ["Fix the café page", "octocat"]],
    [ci, ["put", file, "/2", "--ttl", "1h", "-m", "a&b=c #1 +", "--author", "Bo"], ["a&b=c #1 +", "Bo"]],
    [ci, ["put", file, "/3", "--message", "", "--author", ""], [null, null]],
    [ci, ["rm", "/1"], [null, "octocat"]],
    [laptop, ["rm", "/2", "-m", "Withdrawn"], ["Withdrawn", null]],
    [tool(older, undefined, { ...env, GITHUB_ACTOR: "octocat" }), ["put", file, "/4"], [null, null]],
    [laptop, ["rollback", 2, "-m", "Undo", "--author", "Cy"], ["Undo", "Cy"]],
  ]) {
    await newsstand.ok(...args);
    assert.deepEqual(noteOf((await site.must("GET", "releases")).releases[0]), expected, args.join(" "));
  }
  assert.match(await laptop.ok("releases"), /^1 .* publish +1 +0 +0 +Ann +Fix the café page$/m);
  assert.match(await laptop.fails("rm", "/1", "-m", "x".repeat(1001)), /limit of 1000 bytes/);
});

test("config, flag and settings changes keep their notes", async (t) => {
  const newsstand = tool(await emptySite());
  const dir = folder(t, { "c.json": '{"limit": 1}', "s.yaml": "plan: paid" });
  const { revision } = await newsstand.json("config", "set", join(dir, "c.json"), "-m", "set");
  await newsstand.ok("flag", "set", "limit", 2, "-m", "flag set", "--author", "Ann");
  await newsstand.ok("flag", "rm", "limit", "-m", "flag rm");
  await newsstand.ok("config", "restore", revision, "-m", "restore");
  const notes = (await newsstand.json("config", "history")).configs.map(noteOf);
  assert.deepEqual(notes, [["restore", null], ["flag rm", null], ["flag set", "Ann"], ["set", null]]);
  await newsstand.ok("settings", "set", join(dir, "s.yaml"), "-m", "Upgrade", "--author", "Bo");
  assert.match(await newsstand.ok("settings", "history"), /^\d+ .* Bo +Upgrade$/m);
});

test("log, diff and get show one file's past, and rollback --path restores it alone", async (t) => {
  const site = await startWorker(t);
  const newsstand = tool(site);
  const binary = Buffer.from([0, 255, 13, 10, 27]);
  await site.publish({ "/a b.txt": "one\r\ntwo\r\n", "/b.txt": "old", "/c.bin": binary });
  await site.publish({ "/a b.txt": "one\r\n2\r\n", "/b.txt": "new", "/c.bin": "\0", "/d.txt": "d\n" }, { message: "Reword" });
  await site.must("PUT", "files/news.txt", "news");

  assert.match(await newsstand.ok("log", "a b.txt"), /^RELEASE.*\n2 +\S+Z +changed +v2 +8 B +Reword\n1 +\S+Z +added +v1 +10 B\n$/);
  assert.equal(await newsstand.ok("log", "/never"), "None of the kept releases changed /never.\n");
  assert.equal(await newsstand.ok("get", "/a b.txt"), "one\r\n2\r\n");
  assert.equal(await newsstand.ok("get", "/b.txt", "--release", 1), "old");
  assert.equal((await newsstand.json("get", "/c.bin", "--release", 1)).base64, binary.toString("base64"));
  assert.match(await newsstand.fails("get", "/d.txt", "--release", 1), /no file "\/d\.txt" in release 1/);

  assert.equal(await newsstand.ok("diff", 1), "CHANGE   PATH\nchanged  /a b.txt\nchanged  /b.txt\nchanged  /c.bin\nadded    /d.txt\n");
  assert.deepEqual((await newsstand.json("diff", 2, 1)).changes.at(-1), { path: "/d.txt", change: "removed" });
  const patch = "--- /a b.txt\trelease 1\n+++ /a b.txt\trelease 2\n@@ -1,2 +1,2 @@\n one\r\n-two\r\n+2\r\n";
  assert.equal((await newsstand.json("diff", 1, 2, "/a b.txt")).diff, patch);
  assert.match(await newsstand.ok("diff", 1, "d.txt"), /^\+d$/m);
  assert.match(await newsstand.ok("diff", 1, "/c.bin"), /was changed, and has no text to compare/);
  assert.match(await newsstand.ok("diff", 2, "/b.txt"), /has the same bytes/);
  assert.match(await newsstand.fails("diff", 1, 9, "/b.txt"), /Release 9 is not in the history/);
  assert.match(await newsstand.fails("diff", 1, "/never"), /Neither release/);
  assert.match(await newsstand.fails("diff", 1, "/b.txt", 2), /releases first/);

  assert.equal(await newsstand.ok("rollback", 1, "--path", "b.txt"), "Rolled back /b.txt to release 1. Release 4 is live.\n");
  assert.deepEqual([(await site.get("/b.txt")).text, (await site.get("/d.txt")).text], ["old", "d\n"]);
  assert.match(await newsstand.ok("rollback", 1, "--path", "b.txt"), /^Nothing changed/);
});

test("releases N lists every change, over more than one page", async (t) => {
  const newsstand = tool(await startWorker(t));
  await newsstand.ok("publish", folder(t, pages(1100)));
  const { changes } = await newsstand.json("releases", 1);
  assert.deepEqual(changes.map(({ path }) => path.slice(1)), Object.keys(pages(1100)).sort());
});

test("a rollback names the assets that stay for a day, or withdraws them", async (t) => {
  const site = await startWorker(t);
  const newsstand = tool(site);
  await site.publish({ "/a.txt": "a" });
  await site.publish({ "/a.txt": "a", "/kept.png": "k", "/page.html": "p" });
  assert.match(await newsstand.fails("rollback", 1, "--if-release", 1), /release 2|now 2/i);
  assert.match(await newsstand.ok("rollback", 1), /1 removed asset will be served for another day.*\n {2}\/kept\.png\n$/);
  assert.equal((await site.get("/kept.png")).status, 200);
  await site.publish({ "/a.txt": "a", "/embargo.png": "e" });
  assert.doesNotMatch(await newsstand.ok("rollback", 1, "--withdraw-assets"), /another day/);
  assert.equal((await site.get("/embargo.png")).status, 404);
});

test("a rollback publishes what was only ever private only with --force", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { routes: [{ path: "/m/*", private: true }] });
  await site.publish({ "/m/a.txt": "secret" });
  await site.publish({ "/m/a.txt": "public" });
  await site.must("PUT", "settings", {});
  assert.match(await tool(site).fails("rollback", 1), /were private.*\/m\/a\.txt/);
  await tool(site).ok("rollback", 1, "--force");
  assert.equal((await site.get("/m/a.txt")).text, "secret");
});
