import assert from "node:assert/strict";
import { rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { folder, pages, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { SECRETS, encodePath, sha256, startWorker } from "./harness.mjs";

const paths = async (site) => (await site.must("GET", "files")).files.map((file) => file.path).sort();

test("PUBLISH_TOKEN publishes a folder, pays only for what changed, and rolls back", async (t) => {
  const site = await startWorker(t);
  const newsstand = tool(site, SECRETS.PUBLISH_TOKEN);
  const dir = folder(t, { "index.html": "one", "old.html": "old", "logo.svg": "<svg/>" });
  assert.match(await newsstand.ok("publish", dir), /release 1: 3 added, 0 changed, 0 removed\.\nUploaded 3 files .* 2 KV writes/);
  assert.match(await newsstand.ok("publish", dir), /Nothing changed\. Release 1 is live/);

  writeFileSync(join(dir, "index.html"), "two");
  writeFileSync(join(dir, "new.html"), "new");
  rmSync(join(dir, "old.html"));
  assert.match(await newsstand.ok("publish", dir, "--dry-run"), /- \/old.html\n {2}~ \/index.html\n {2}\+ \/new.html\nDry run/);
  assert.equal((await site.get("/")).text, "one");

  const before = (await site.must("GET", "status")).writes_left;
  const { release, added, changed, removed, uploaded, writes } = await newsstand.json("publish", dir);
  assert.deepEqual([release, added, changed, removed, uploaded], [2, ["/new.html"], ["/index.html"], ["/old.html"], 2]);
  assert.equal(writes, before - (await site.must("GET", "status")).writes_left);
  assert.equal((await site.get("/")).text, "two");

  assert.match(await newsstand.ok("releases"), /^2 +\S+Z +site +publish +1 +1 +1$/m);
  assert.match(await newsstand.ok("releases", 2), /^removed +\/old.html$/m);
  assert.match(await newsstand.ok("rollback", 1), /Release 3 is live/);
  assert.equal((await site.get("/")).text, "one");
});

test("any name and any bytes arrive, and hidden files stay behind", async (t) => {
  const site = await emptySite();
  const kept = { "你好.txt": "hi", "a b+c&d.txt": "", "100%41.txt": "%", "q?#.bin": Buffer.from([0, 255]), ".well-known/x": "x" };
  const hidden = { ".env": "KEY=1", ".git/HEAD": "ref", "docs/.env.local": "KEY=2", ".well-known/.DS_Store": "", "_worker.js": "" };
  const dir = folder(t, { ...kept, ...hidden });
  symlinkSync("你好.txt", join(dir, "link.txt"));
  symlinkSync("nowhere", join(dir, ".#lock"));
  const { skipped } = await tool(site).json("publish", dir);
  assert.deepEqual(skipped, [".#lock", ".env", ".git", ".well-known/.DS_Store", "_worker.js", "docs/.env.local"]);
  assert.deepEqual(await paths(site), [...Object.keys(kept), "link.txt"].map((name) => `/${name}`).sort());
  for (const [name, contents] of Object.entries({ ...kept, "link.txt": "hi" })) {
    assert.deepEqual((await site.get(encodePath(`/${name}`))).bytes, Buffer.from(contents), name);
  }
});

test(".assetsignore leaves files out or lets them in, and rules saved on Windows still work", async (t) => {
  const site = await emptySite();
  const dir = folder(t, {
    ".assetsignore": "\ufeff*.map\r\n\r\n/drafts/\r\n!.nojekyll\r\n_redirects\r\n",
    _redirects: "\ufeff/old\t/app.js\t301\r\n",
    ...{ "app.js": "", "js/app.js.map": "", "drafts/a.html": "", ".nojekyll": "" },
  });
  await tool(site).ok("publish", dir);
  assert.deepEqual(await paths(site), ["/.nojekyll", "/_redirects", "/app.js"]);
  assert.equal((await site.get("/old")).status, 301);
});

test("sources keep apart, and a prefix alone cannot remove the rest of the site", async (t) => {
  const site = await emptySite();
  const newsstand = tool(site);
  const docs = folder(t, { "index.html": "docs", _headers: "/*\n  X-Docs: yes\n" });
  await newsstand.ok("publish", folder(t, { "index.html": "home" }));
  assert.match(await newsstand.fails("publish", docs, "--prefix", "/docs"), /remove 1 file outside \/docs\/.*--source/);

  const { status, stderr } = await newsstand("publish", docs, "--prefix", "docs/", "--source", "docs");
  assert.deepEqual([status, stderr], [0, ""]);
  assert.deepEqual([(await site.get("/docs/")).headers["x-docs"], (await site.get("/docs/_headers")).status], ["yes", 404]);
  await newsstand.ok("publish", folder(t, { "extra.html": "" }), "--merge");
  assert.deepEqual(await paths(site), ["/docs/_headers", "/docs/index.html", "/extra.html", "/index.html"]);
  assert.match(await newsstand.fails("publish", docs, "--source", "other"), /\/index\.html.*site/);
});

test("every fault of a folder is named before anything is sent", async (t) => {
  const relay = await startRelay(t, undefined, () => null);
  const newsstand = tool(relay);
  const outside = folder(t, { "secret.txt": "" });
  const dir = folder(t, {
    ...{ "index.html": "", "video.mp4": "", "_newsstand/a": "", "bell\u0007.txt": "" },
    _redirects: "# moved\n/a /b\n/c /d 999\n",
    _headers: Buffer.from("\ufeff/*\n  A: b\n", "utf16le"),
  });
  truncateSync(join(dir, "video.mp4"), 2 ** 30 + 1);
  for (const [name, target] of Object.entries({ out: outside, broken: "nowhere", loop: "." })) symlinkSync(target, join(dir, name));

  const faults = await newsstand.fails("publish", dir);
  for (const fault of [
    /video\.mp4 is over the limit of 1\.00 GiB/,
    /out is a link out of the folder/,
    /broken is a link that cannot be followed/,
    /loop is a link to a folder that holds it/,
    /_redirects:3: .*999/,
    /_headers is not UTF-8/,
    /_newsstand\/a.*belongs to the API/,
    /bell.*control character/,
  ]) {
    assert.match(faults, fault);
  }
  assert.ok(!faults.includes("\u0007") && !faults.includes("secret.txt"));
  assert.match(await newsstand.fails("publish", folder(t, { ".env": "" })), /has no files to publish/);
  assert.match(await newsstand.fails("publish", folder(t, { _redirects: "# moved\r/a /b\r" })), /_redirects .* CR alone/);
  assert.match(await newsstand.fails("publish", join(dir, "dist")), /Cannot open the folder .*dist/);
  assert.match(await newsstand.fails("publish", join(dir, "index.html")), /is not a folder/);
  const crowded = folder(t, Object.fromEntries(Object.keys(pages(1000)).map((name) => [`real/${name}`, ""])));
  for (let n = 0; n < 1000; n++) symlinkSync("real", join(crowded, `link-${n}`));
  assert.match(await newsstand.fails("publish", crowded), /over 1,000,000 files/);
  assert.deepEqual(relay.calls, []);
});

test("a file of the largest size that goes whole is published", async (t) => {
  const site = await emptySite();
  const bytes = Buffer.alloc(25 * 2 ** 20, "newsstand");
  await tool(site).ok("publish", folder(t, { "big.bin": bytes }));
  assert.ok((await site.get("/big.bin")).bytes.equals(bytes));
});

test("a merge moves the last live files out of a pack that is mostly dead", async (t) => {
  const site = await emptySite();
  const edition = (name) => Object.fromEntries(Object.keys(pages(20)).map((path) => [path, sha256(name + path).repeat(20)]));
  const merge = (files) => tool(site).json("publish", folder(t, files), "--merge");
  await merge({ ...edition("first"), "note.txt": "the last of its pack" });
  await merge(edition("second"));
  assert.equal((await merge({ "next.txt": "next" })).uploaded, 2);
  assert.equal((await site.get("/note.txt")).text, "the last of its pack");
  assert.equal((await merge({ "next.txt": "later" })).uploaded, 1);
});
