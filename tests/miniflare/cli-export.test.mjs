import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { folder, pages, problem, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { encodePath, startWorker } from "./harness.mjs";

const STORED = ["content-type", "cache-control", "content-language", "content-disposition"];
const EXPIRES = 2_100_000_000;
const FILES = { "/index.html": "home", "/members/a.html": "secret", "/a": "file", "/a/b": "under it", "/c:d": "colon", [`/${"é".repeat(200)}`]: "long" };

/** All that an export must keep, as the API shows it. */
async function contents(site) {
  const body = async (route) => {
    const { text, headers } = await site.api("GET", route);
    return { text, headers: STORED.map((name) => headers[name]) };
  };
  const all = { settings: await site.must("GET", "settings"), config: await site.must("GET", "config") };
  for (const { path, source, expires } of (await site.must("GET", "files")).files) {
    all[path] = { source, expires, ...(await body(`files${encodePath(path)}`)) };
  }
  for (const { name, version } of (await site.must("GET", "versioned")).versioned) {
    const { expires } = (await site.must("GET", `versioned/${name}`)).versions.find((kept) => kept.version === version);
    all[name] = { expires, ...(await body(`versioned/${name}/${version}`)) };
  }
  return all;
}

test("export and import", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { routes: [{ path: "/members/*", private: true }, { path: "/report", versioned: "report" }] });
  await site.must("PUT", "config", { limit: 10 });
  await site.publish({ ...FILES, "/_redirects": "/old /a 301" });
  await site.publish({ "/docs/index.html": "docs" }, { source: "docs" });
  const headers = { "content-type": "text/x-a", "cache-control": "max-age=7", "content-language": "nl", "content-disposition": Buffer.from('attachment; filename="é.bin"').toString("latin1") };
  await site.must("PUT", `files/news.bin?expires=${EXPIRES}`, "news", headers);
  await site.must("PUT", `versioned/report?expires=${EXPIRES}`, "{}", { "content-type": "application/json" });
  await site.must("PUT", "versioned/report", "rolled back");
  await site.must("POST", "rollback", { versioned: "report", version: "v1" });
  const dir = join(folder(t), "backup");

  await t.test("an export is readable, and renames only what the filesystem cannot hold", async () => {
    assert.deepEqual(await tool(site).json("export", dir), { release: 3, files: 9, versioned: 1, renamed: 3 });
    assert.equal(readFileSync(join(dir, "files/docs/index.html"), "utf8"), "docs");
    assert.match(await tool(site).fails("export", dir), /is not empty/);
  });

  await t.test("an import that was cut short is finished by a second, and a private file is never public", async (t) => {
    const copy = await startWorker(t);
    const seen = new Set();
    const relay = await startRelay(t, copy, async (call, pass) => {
      if (call.startsWith("PUT versioned/")) return problem(429, "quota");
      const reply = await pass();
      seen.add((await copy.get("/members/a")).status);
      return reply;
    });
    await tool(relay).fails("import", dir);
    assert.deepEqual(seen, new Set([404, 401]));
    assert.match(await tool(copy).ok("import", dir), /Imported 9 files, 1 versioned value/);
    assert.deepEqual(await contents(copy), await contents(site));
    assert.equal((await copy.get("/old")).status, 301);
    assert.deepEqual((await copy.get("/")).headers["cache-control"], (await site.get("/")).headers["cache-control"]);

    const before = (await copy.must("GET", "status")).writes_left;
    await tool(copy).ok("import", dir);
    await copy.publish({ ...FILES, "/_redirects": "/old /a 301" });
    assert.equal((await copy.must("GET", "status")).writes_left, before);
  });

  await t.test("a deployment with anything of its own is left alone", async () => {
    for (const [route, body] of [["files/index.html", "mine"], ["versioned/report", "mine"], ["config", { mine: 1 }]]) {
      const other = await emptySite();
      await other.must("PUT", route, body);
      const before = await contents(other);
      assert.match(await tool(other).fails("import", dir), /needs an empty deployment/);
      assert.deepEqual(await contents(other), before);
    }
  });

  await t.test("--replace makes a live site equal to the export, and its private files are never public", async (t) => {
    const other = await startWorker(t);
    await other.must("PUT", "settings", { routes: [{ path: "/staff/*", private: true }] });
    await other.must("PUT", "config", { mine: 1 });
    await other.publish({ "/index.html": "mine", "/news.bin": "in another source", "/staff/a.txt": "secret" });
    await other.publish({ "/staff/b.png": "secret" }, { source: "extra" });
    for (const name of ["report", "mine"]) await other.must("PUT", `versioned/${name}`, "mine");
    const seen = new Set();
    const relay = await startRelay(t, other, async (_call, pass) => {
      const reply = await pass();
      for (const path of ["/members/a", "/staff/a.txt", "/staff/b.png"]) seen.add((await other.get(path)).status);
      return reply;
    });
    await tool(relay).ok("import", dir, "--replace");
    assert.deepEqual(seen, new Set([404, 401]));
    assert.deepEqual(await contents(other), await contents(site));
  });

  await t.test("a damaged export is refused before anything is sent", async (t) => {
    const relay = await startRelay(t, site);
    writeFileSync(join(dir, "files/index.html"), "hone");
    assert.match(await tool(relay).fails("import", dir), /index\.html has changed since the export/);
    const manifest = join(dir, "manifest.json");
    writeFileSync(manifest, readFileSync(manifest, "utf8").replace('"files/index.html"', '"../index.html"'));
    assert.match(await tool(relay).fails("import", dir), /not a file inside the export/);
    assert.match(await tool(relay).fails("import", folder(t)), /not a finished export/);
    assert.deepEqual(relay.calls, []);
  });

  await t.test("a listed path cannot lead out of the folder", async (t) => {
    const relay = await startRelay(t, site, async (_call, pass) => {
      const { status, text } = await pass();
      return { status, text: text.replace('"/index.html"', '"/../../escaped"') };
    });
    const parent = folder(t);
    assert.match(await tool(relay).fails("export", join(parent, "backup")), /escaped/);
    assert.deepEqual(readdirSync(parent), []);
  });

  await t.test("a file that changes meanwhile fails the export, which then has no manifest", async (t) => {
    const relay = await startRelay(t, site, async (call, pass) => {
      if (call.startsWith("GET files/news.bin?")) await site.must("PUT", "files/news.bin", "later");
      return pass();
    });
    const target = folder(t);
    assert.match(await tool(relay).fails("export", target), /news\.bin: It changed during the export/);
    assert.ok(!existsSync(join(target, "manifest.json")));
  });
});

test("an export does not ask the Writer for each file", async (t) => {
  const site = await emptySite();
  await tool(site).ok("publish", folder(t, pages(300)));
  const calls = async () => (await site.must("GET", "usage")).today.durable_objects.requests;
  const [before, target] = [await calls(), folder(t)];
  assert.equal((await tool(site).json("export", target)).files, 300);
  assert.equal(readFileSync(join(target, "files/p7.html"), "utf8"), "page 7");
  const spent = (await calls()) - before;
  assert.ok(spent < 50, `${spent} calls`);
});

test("an export holds the versioned values that were written to KV by hand", async (t) => {
  const site = await startWorker(t);
  const routes = [{ path: "/report", versioned: "report" }, { path: "/later", versioned: "unpublished" }];
  await site.must("PUT", "settings", { routes });
  const [kv, dir] = [await site.kv(), folder(t)];
  for (const name of ["homepage-html", "report"]) {
    await kv.put(`${name}-v7`, `${name} by hand`);
    await kv.put(`${name}-version`, "v7");
  }
  assert.match(await tool(site).ok("export", dir), /0 files, 2 versioned values/);
  assert.equal(readFileSync(join(dir, "versioned/report"), "utf8"), "report by hand");
});

test("an export carries schedules, takedowns and prefixes", async (t) => {
  const [site, copy] = await Promise.all([startWorker(t), startWorker(t)]);
  const at = Math.floor(Date.now() / 1000) + 3600;
  const schedule = async (files, draft, commit) => site.must("POST", `drafts/${await site.draft(files, draft)}/commit`, { at, ...commit });
  await site.must("PUT", "settings", { routes: [{ path: "/m/*", private: true }] });
  await site.publish({ "/a.txt": "now", "/same.txt": "same", "/leak.txt": "leak" });
  await site.publish({ "/blog/a.txt": "post", "/blog/_redirects": "/blog/old /blog/a.txt 301" }, { source: "blog", prefix: "/blog" });
  await schedule({ "/a.txt": "launch", "/same.txt": "same", "/m/pay.txt": "secret" }, { name: "launch", message: "Go", author: "ann" }, { keep_newer: true, keep_assets: false });
  await schedule({ "/news.txt": "news" }, { source: "api", merge: true }, { at: at + 60 });
  await site.must("PUT", "settings", {});
  await site.must("POST", "takedowns", { path: "/leak.txt", message: "Legal" });

  const dir = folder(t);
  const { stdout, stderr } = await tool(site)("export", dir);
  assert.match(stdout, /5 files, 0 versioned values, 2 schedules, 1 takedown, .*\nLeft out: .*named tokens, the audit log/);
  assert.match(stderr, /schedule launch is exported without 1 file that would lose protection, such as \/m\/pay\.txt/);
  assert.deepEqual(readdirSync(join(dir, "schedules/1")), ["a.txt"]);

  const schedules = async (site) =>
    (await site.must("GET", "drafts")).drafts
      .map(({ name, at, source, merge, keep_newer, keep_assets, message, author }) => ({ name, at, source, merge, keep_newer, keep_assets, message, author }))
      .sort((a, b) => a.at - b.at);
  for (const run of ["first", "second"]) {
    await tool(copy).ok("import", dir);
    assert.deepEqual(await schedules(copy), await schedules(site), run);
  }
  const { files } = await copy.must("GET", "drafts/launch/files");
  assert.deepEqual([files.map(({ path }) => path), (await copy.api("GET", "files/a.txt?draft=launch")).text], [["/a.txt", "/same.txt"], "launch"]);
  assert.deepEqual([(await copy.get("/leak.txt")).status, (await copy.get("/blog/old")).status], [410, 301]);

  await t.test("a schedule whose time has passed waits for an editor", async () => {
    const manifest = join(dir, "manifest.json");
    writeFileSync(manifest, readFileSync(manifest, "utf8").replace(`"at": ${at + 60}`, '"at": 1000'));
    const { status, stderr } = await tool(copy)("import", dir);
    assert.match(stderr, /past its time, so it is now the draft imported-2/);
    assert.deepEqual([status, (await copy.get("/news.txt")).status], [3, 404]);
  });
});

test("--replace shows neither audience the other's files", async (t) => {
  const site = await emptySite();
  const only = (team) => site.must("PUT", "settings", { routes: [{ path: "/m/*", require: { team } }] });
  const dir = folder(t);
  await only("staff");
  await site.publish({ "/m/a.txt": "for staff" });
  await tool(site).ok("export", dir);
  await emptySite();
  await only("board");
  await site.publish({ "/m/a.txt": "for board" });

  const sessions = await Promise.all(["staff", "board"].map((team) => site.must("POST", "sessions", { subject: team, claims: { team } })));
  const seen = [new Set(), new Set()];
  const relay = await startRelay(t, site, async (_call, pass) => {
    const reply = await pass();
    for (const [n, { token }] of sessions.entries()) {
      const { status, text } = await site.get("/m/a.txt", { authorization: `Bearer ${token}` });
      seen[n].add(status === 200 ? text : status);
    }
    return reply;
  });
  await tool(relay).ok("import", dir, "--replace");
  assert.deepEqual(seen, [new Set([403, "for staff"]), new Set([403, "for board"])]);
});
