// Sites that were made for Netlify, by a framework, or on a Mac, published as they are.
import assert from "node:assert/strict";
import test from "node:test";
import { folder, tool } from "./cli.mjs";
import { SECRETS, encodePath, startOrigin, startWorker } from "./harness.mjs";

const answer = async (site, path, headers) => {
  const { status, text, headers: sent } = await site.get(path, headers);
  return `${status} ${sent.location ?? text}`;
};

test("_redirects takes hosts", async (t) => {
  const site = await startWorker(t);
  const rules = "https://www.site.test/* https://site.test/:splat 301!\nhttps://docs.site.test/* /docs/:splat 200!\n";
  const docs = { "/docs/index.html": "docs", "/docs/a.html": "a", "/docs/guide/index.html": "guide" };
  await site.publish({ "/index.html": "home", ...docs, "/_redirects": rules });
  assert.equal(await answer(site, "/a?b=1", { host: "www.site.test" }), "301 https://site.test/a?b=1");
  assert.equal(await answer(site, "/", { host: "site.test" }), "200 home");

  const inFolder = (...paths) => Promise.all(paths.map((path) => answer(site, path, { host: "docs.site.test" })));
  assert.deepEqual(await inFolder("/", "/a", "/guide/"), ["200 docs", "200 a", "200 guide"]);
  assert.deepEqual(await inFolder("/a.html", "/guide?x", "/index.html"), ["307 /a", "307 /guide/?x", "307 /"]);
  await site.must("PUT", "settings", { html_handling: "drop-trailing-slash" });
  assert.deepEqual(await inFolder("/", "/guide/"), ["200 docs", "307 /guide"]);
  await site.must("PUT", "settings", { routes: [{ path: "/docs/*", private: true }] });
  assert.equal((await site.get("/a", { host: "docs.site.test" })).status, 401);
});

test("a 404 or 410 rule answers only where nothing is published", async (t) => {
  const site = await startWorker(t);
  const rules = "/retired /gone.html 410\n/hidden.txt /gone 410!\n/bare /nothing.html 410\n/* /404.html 404\n";
  await site.publish({ "/a.html": "a", "/hidden.txt": "h", "/404.html": "lost", "/gone.html": "gone", "/_redirects": rules });
  await site.must("PUT", "versioned/homepage-html", "home");
  const answers = (...paths) => Promise.all(paths.map((path) => answer(site, path)));
  assert.deepEqual(await answers("/", "/a", "/a.html", "/nowhere"), ["200 home", "200 a", "307 /a", "404 lost"]);
  assert.deepEqual(await answers("/retired", "/hidden.txt", "/bare"), ["410 gone", "410 gone", "410 Gone\n"]);

  const { origin } = await startOrigin(t, (_, response) => response.end("origin"));
  await site.must("PUT", "settings", { origin, routes: [{ path: "/gone", private: true }] });
  assert.equal(await answer(site, "/nowhere"), "200 origin");
  assert.equal((await site.get("/retired")).status, 401, "a rule opens no private page");
});

test("every line that cannot be honoured is named, and no password is echoed", async (t) => {
  const site = await startWorker(t);
  const _redirects = "/a /b 999\n/ok /fine\n/admin/* /admin/:splat 200! Role=admin\n/api/* https://api.test/:splat 200\n";
  await assert.rejects(site.publish({ "/_redirects": _redirects }), /400.*line 1: .*line 3: .*line 4: /s);
  const stderr = await tool(site).fails("publish", folder(t, { _redirects, _headers: "/*\n  Basic-Auth: team:hunter2\n" }));
  assert.deepEqual(stderr.match(/_\w+:\d+/g), ["_headers:2", "_redirects:1", "_redirects:3", "_redirects:4"]);
  assert.match(stderr, /Basic-Auth.*private route/);
  assert.doesNotMatch(stderr, /hunter2/);
});

test("a name is served in both Unicode forms, and a private route closes both", async (t) => {
  const site = await startWorker(t);
  const forms = (text) => [text.normalize("NFC"), text.normalize("NFD")];
  const statuses = (path) => Promise.all(forms(path).map(async (form) => (await site.get(encodePath(form))).status));
  await site.publish({ ["/café/menü.html".normalize("NFD")]: "menu", ["/größe.txt".normalize("NFC")]: "size" });
  for (const form of forms("/café/menü")) assert.equal(await answer(site, encodePath(form)), "200 menu");
  assert.deepEqual(await statuses("/größe.txt"), [200, 200]);
  for (const path of [...forms("/café/*"), ...forms("/café/menü"), ...forms("/café/menü.html")]) {
    await site.must("PUT", "settings", { routes: [{ path, private: true }] });
    assert.deepEqual(await statuses("/café/menü"), [401, 401], encodePath(path));
  }
});

test("a preflight succeeds for what _headers or a route opens to other origins", async (t) => {
  const site = await startWorker(t);
  const _headers = "/open/*\n  Access-Control-Allow-Origin: *\n/open/narrow.json\n  Access-Control-Allow-Headers: X-A\n";
  await site.publish({ "/open/a.json": "1", "/open/narrow.json": "2", "/closed.json": "3", "/route.json": "4", "/_headers": _headers });
  const routes = [{ path: "/route.json", headers: { "Access-Control-Allow-Origin": "https://app.test" } }];
  const asked = { origin: "https://app.test", "access-control-request-method": "GET", "access-control-request-headers": "x-b" };
  const preflight = async (path) => {
    const { status, headers } = await site.send("OPTIONS", path, { headers: asked });
    return [status, ...["origin", "methods", "headers"].map((name) => headers[`access-control-allow-${name}`])];
  };
  await site.must("PUT", "settings", { routes });
  assert.deepEqual(await preflight("/open/a.json"), [204, "*", "GET, HEAD", "x-b"]);
  assert.deepEqual(await preflight("/open/narrow.json"), [204, "*", "GET, HEAD", "X-A"]);
  assert.deepEqual(await preflight("/route.json"), [204, "https://app.test", "GET, HEAD", "x-b"]);
  assert.equal((await preflight("/closed.json"))[0], 405);
  assert.equal((await site.send("OPTIONS", "/open/a.json")).status, 405, "it is not a preflight");

  const { origin } = await startOrigin(t, (_, response) => response.writeHead(202).end());
  await site.must("PUT", "settings", { origin, routes: [{ path: "/open/members/*", private: true }] });
  await site.must("PUT", "files/open/members/a.json", "5");
  const paths = ["/open/a.json", "/open/api", "/closed.json", "/open/members/a.json", "/open/members/none.json"];
  assert.deepEqual(await Promise.all(paths.map(async (path) => (await preflight(path))[0])), [204, 202, 202, 204, 204]);
});

test("an open app keeps its hashed data files, and a missing one never gets the app", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { not_found_handling: "single-page-application" });
  await site.publish({ "/index.html": "old", "/assets/table-D3sEvZxg.csv": "1,2", "/assets/price-list.csv": "3,4" });
  await site.publish({ "/index.html": "app" });
  assert.equal(await answer(site, "/assets/table-D3sEvZxg.csv"), "200 1,2");
  assert.equal(await answer(site, "/assets/price-list.csv"), "200 app");
  assert.equal((await site.get("/assets/clip-Bq7xY2aZ.webm", { "sec-fetch-dest": "empty" })).status, 404);
});

test("publish warns of an unused 404 page, a rule that is passed over, and a skipped folder of assets", async (t) => {
  const site = await startWorker(t);
  const warnings = async (files, token) => {
    const { status, stderr } = await tool(site, token)("publish", folder(t, { "index.html": "a", ...files }), "--dry-run");
    assert.equal(status, 0, stderr);
    return stderr.match(/^warning: \S+ \S+/gm) ?? [];
  };
  const app = { "404.html": "lost", _redirects: "/* /index.html 200" };
  assert.deepEqual(await warnings(app), ["warning: 404.html answers", "warning: The rule"]);
  assert.deepEqual(await warnings({ "404.html": "lost", _redirects: "/* /404.html 404" }), []);
  const dotted = { ".vitepress/app.js": "", ".vite/manifest.json": "", ".git/a.png": "", ".eslintrc.js": "" };
  assert.deepEqual(await warnings(dotted), ["warning: .vitepress is"]);
  for (const line of [".vitepress", "!.vitepress"]) assert.deepEqual(await warnings({ ...dotted, ".assetsignore": line }), []);
  await site.must("PUT", "settings", { not_found_handling: "single-page-application" });
  assert.deepEqual(await warnings(app), []);
  assert.equal((await warnings(app, SECRETS.PUBLISH_TOKEN)).length, 2, "this token cannot read the settings");
});
