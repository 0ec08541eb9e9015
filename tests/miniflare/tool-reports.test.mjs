// What the tool says of things that the Worker finds: bad rules, an idle purge, the cache's outcomes, a foreign index.
import assert from "node:assert/strict";
import test, { after } from "node:test";
import { folder, tool } from "./cli.mjs";
import { SECRETS, eachOf, startWorker } from "./harness.mjs";
import { CACHED, startProxy } from "./origin.mjs";
import { WINDOW_S } from "./rig.mjs";

const { site, origin, answer } = await startProxy({ after }, {});

test("every line that cannot be honoured is named, and no password is echoed", async (t) => {
  const _redirects = "/a /b 999\n/ok /fine\n/admin/* /admin/:splat 200! Role=admin\n/api/* https://api.test/:splat 200\n";
  const stderr = await tool(site).fails("publish", folder(t, { _redirects, _headers: "/*\n  Basic-Auth: team:hunter2\n" }));
  assert.deepEqual(stderr.match(/_\w+:\d+/g), ["_headers:2", "_redirects:1", "_redirects:3", "_redirects:4"]);
  assert.match(stderr, /Basic-Auth.*private route/);
  assert.doesNotMatch(stderr, /hunter2/);
});

test("publish warns of an unused 404 page, rules that are passed over or do harm, and a skipped folder of assets", async (t) => {
  await site.must("PUT", "settings", {});
  const warnings = async (files, token) => {
    const { status, stderr } = await tool(site, token)("publish", folder(t, { "index.html": "a", ...files }), "--dry-run");
    assert.equal(status, 0, stderr);
    return stderr.match(/^warning: \S+ \S+/gm) ?? [];
  };
  const app = { "404.html": "lost", _redirects: "/* /index.html 200" };
  assert.deepEqual(await warnings(app), ["warning: 404.html answers", "warning: The rule"]);
  assert.deepEqual(await warnings({ "404.html": "lost", _redirects: "/* /404.html 404" }), []);
  assert.deepEqual(await warnings({ _redirects: "/* /en/:splat 301" }), ["warning: The rules"]);
  assert.deepEqual(await warnings({ "app.js": "", _redirects: "/* / 200" }), ["warning: The rules"]);
  assert.deepEqual(await warnings({ "a.js": "", _headers: "/a.js\n  ! X-A\n/*\n  X-A: 1" }), ["warning: The rules"]);
  assert.deepEqual(await warnings({ "netlify.toml": '[[redirects]]\nfrom = "/*"' }), ["warning: The redirects"]);
  assert.deepEqual(await warnings({ "netlify.toml": '[build]\npublish = "dist"' }), []);
  const dotted = { ".vitepress/app.js": "", ".vite/manifest.json": "", ".git/a.png": "", ".eslintrc.js": "" };
  assert.deepEqual(await warnings(dotted), ["warning: .vitepress is"]);
  for (const line of [".vitepress", "!.vitepress"]) assert.deepEqual(await warnings({ ...dotted, ".assetsignore": line }), []);
  await site.must("PUT", "settings", { not_found_handling: "single-page-application" });
  assert.deepEqual(await warnings(app), []);
  assert.equal((await warnings(app, SECRETS.PUBLISH_TOKEN)).length, 2, "this token cannot read the settings");
});

test("purge passes on a warning, and usage gives the origin cache's outcomes", async () => {
  await site.must("PUT", "settings", { origin: origin.origin, ...CACHED });
  answer(() => ({ body: "page" }));
  await site.get("/plain").finally(site.settle);
  assert.match(await tool(site).ok("purge", "--tag", "posts"), /Warning: No stored page has tags.*Surrogate-Key/);
  // One request in 32 is counted, so the chance that none of these is would be one in five million.
  await eachOf(Array(490), () => site.get("/plain", { cookie: "chat=1" }));
  await site.settle();
  assert.match(await tool(site).ok("usage"), /Origin cache today \(estimate\): [\d,]+ hits, .* bypasses \(cookie [\d,]+\)/);
});

test("status --strict fails while another Writer's index is in KV, and repair --adopt takes it over", async (t) => {
  const old = await startWorker(t);
  await old.publish({ "/a.txt": "a" });
  await site.must("PUT", "files/own.txt", "own");
  await site.advance(WINDOW_S);
  const [source, target] = await Promise.all([old.kv(), site.kv()]);
  for (const { name, metadata } of (await source.list()).keys) {
    await target.put(name, Buffer.from(await source.get(name, "arrayBuffer")), { metadata });
  }
  await site.advance(WINDOW_S);
  assert.equal((await site.api("PUT", "files/b.txt", "b")).status, 409);
  assert.equal((await tool(site)("status", "--strict")).status, 3);
  assert.match((await tool(site)("repair", "--adopt")).stdout, /^Adopted/);
  assert.equal((await site.get("/a.txt")).text, "a");
});
