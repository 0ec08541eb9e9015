import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { folder, pages, problem, startRelay, tool } from "./cli.mjs";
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

  await t.test("a deployment with anything of its own is left alone", async (t) => {
    for (const [route, body] of [["files/index.html", "mine"], ["versioned/report", "mine"], ["config", { mine: 1 }]]) {
      const other = await startWorker(t);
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
  const site = await startWorker(t);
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
