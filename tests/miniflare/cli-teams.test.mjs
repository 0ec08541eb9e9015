// Named tokens, the audit log and a source under a prefix, from the tool.
import assert from "node:assert/strict";
import test from "node:test";
import { folder, tool } from "./cli.mjs";
import { startWorker } from "./harness.mjs";

test("two teams", async (t) => {
  const site = await startWorker(t);
  const admin = tool(site);
  await site.publish({ "/index.html": "home" });
  const blog = { "dist/a.txt": "post", "dist/_redirects": "/blog/old /blog/a.txt 301\n", "dist/_headers": "/*\n  X-Team: blog\n" };
  const root = folder(t, { "newsstand.toml": 'folder = "dist"\nprefix = "/blog"\n', ...blog });
  async function create(name, ...options) {
    const token = await admin.ok("token", "create", name, "--source", "blog", "--prefix", "blog/", ...options);
    assert.match(token, /^\w+\n$/);
    return tool(site, token).in(root);
  }
  const ci = await create("blog-ci", "--can", "publish,flags");
  const pullRequests = await create("blog-pr", "--can", "preview", "--ttl", "1h");

  await t.test("a token publishes as its own source, with rules of its own, and no further", async () => {
    assert.equal(await ci.notices("publish", "--author", "ann"), "");
    const [old, post, home] = await Promise.all(["/blog/old", "/blog/a.txt", "/"].map((path) => site.get(path)));
    assert.deepEqual([old.status, post.headers["x-team"], home.text, home.headers["x-team"]], [301, "blog", "home", undefined]);
    assert.match(await ci.fails("publish", "--prefix", "/"), /confined to \/blog/);
    assert.match(await ci.ok("status"), /^Token +blog-ci \(publish,flags, source blog, under \/blog\)$/m);
    assert.match(await admin.ok("releases"), /^2 .* blog .* ann \(blog-ci\)$/m);
  });

  await t.test("rules that are bad, or were written for the root, are named", async () => {
    const publish = (rules) => ci("publish", folder(t, { _redirects: rules }), "--dry-run");
    assert.match((await publish("/blog/a -> /blog/b")).stderr, /^error: Nothing was uploaded[^]*_redirects:1:/);
    assert.match((await publish("/blog/a /b\n/old/* /new")).stderr, /The rule for \/old\/\* .* outside \/blog/);
    assert.match((await publish("/blog/a /blog/b 200\n/blog/* /404.html 404")).stderr, /serves \/404.html .* passed over/);
  });

  await t.test("a preview token previews and discards, and promotes nothing", async () => {
    await pullRequests.ok("publish", folder(t, { "a.txt": "next", "404.html": "" }), "--preview", "pr-1");
    assert.match(await pullRequests.fails("publish"), /^error: The token blog-pr can only preview/);
    assert.deepEqual((await site.must("GET", "drafts")).drafts.map(({ name }) => name), ["pr-1"]);
    assert.equal(JSON.parse((await pullRequests("promote", "pr-1", "--json")).stdout).error.code, "forbidden");
    assert.equal(await pullRequests.ok("drafts", "discard", "pr-1"), "Discarded pr-1.\n");
    assert.equal(JSON.parse((await pullRequests("drafts", "discard", "pr-1", "--json")).stdout).error.code, "not-found");
  });

  await t.test("tokens are listed and revoked, and the audit log says what each did", async () => {
    assert.match(await admin.ok("token", "list"), /^blog-pr +preview +blog +\/blog +\S+Z +\S+Z$/m);
    assert.equal((await admin("token", "create", "x", "--can", "write")).status, 2);
    await ci.ok("rm", "/blog/a.txt", "-m", "Withdrawn");
    assert.equal(await admin.ok("token", "revoke", "blog-ci"), "Revoked blog-ci.\n");
    assert.match(await ci.fails("publish"), /token/);
    assert.match(await admin.ok("audit", "--limit", 2), /^DATE.*\n\S+Z +ADMIN_TOKEN +\S+ +blog-ci\n\S+Z +blog-ci +\S+ +\/blog\/a\.txt +Withdrawn\n$/);
    const { events } = await admin.json("audit", "--actor", "blog-ci");
    assert.deepEqual([events.length, new Set(events.map(({ actor }) => actor))], [2, new Set(["blog-ci"])]);
  });

  await t.test("--merge under a prefix adds a folder to a source that has others", async () => {
    for (const version of ["v1", "v2"]) await admin.ok("publish", folder(t, { "a.txt": version }), "--source", "docs", "--prefix", version, "--merge");
    assert.deepEqual([(await site.get("/v1/a.txt")).text, (await site.get("/v2/a.txt")).text], ["v1", "v2"]);
  });
});
