// The settings in newsstand.toml, and the private files that depend on them.
import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { asFormat1, folder, problem, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { SECRETS } from "./harness.mjs";

const route = (path, rule = "private = true") => `[[settings.routes]]\npath = "${path}"\n${rule}\n`;
const isUpload = (call) => /^PUT drafts\/|\/packs$/.test(call);
const inAnHour = () => Math.floor(Date.now() / 1000) + 3600;

test("a project's settings", async (t) => {
  const site = await emptySite();
  const admin = tool(site);
  const publisher = tool(site, SECRETS.PUBLISH_TOKEN);
  const settings = () => site.must("GET", "settings");
  const project = (toml, files) => folder(t, { "newsstand.toml": `folder = "dist"\n${toml}`, ...files });
  const asMember = async (path, claims) => {
    const { token } = await site.must("POST", "sessions", { subject: "member", claims });
    return (await site.get(path, { authorization: `Bearer ${token}` })).status;
  };
  t.afterEach(emptySite);

  await t.test("are saved with the files or not at all, and each change is printed", async (t) => {
    const live = { not_found_handling: "404-page", routes: [{ path: "/members/*", private: true }] };
    await site.must("PUT", "settings", live);
    await site.publish({ "/members/a.txt": "secret" });
    const root = project('settings = "settings.json"', { "settings.json": '{"html_handling": "none"}', "dist/b.txt": "b" });
    const refusing = await startRelay(t, site, (call, pass) => (/commit/.test(call) ? problem(409, "conflict") : pass()));
    await tool(refusing).in(root).fails("publish");
    assert.deepEqual([await settings(), (await site.get("/members/a.txt")).status], [live, 401]);

    const changes = ['  + html_handling: "none"', '  - not_found_handling: "404-page"', '  - routes: {"path":"/members/*","private":true}'];
    const lines = (text) => text.trimEnd().split("\n").sort();
    assert.deepEqual(lines(await admin.in(root).notices("publish", "--dry-run")), [...changes, "This would change the settings:"]);
    const relay = await startRelay(t, site);
    assert.deepEqual(lines(await tool(relay).in(root).notices("publish")), [...changes, "Saved the settings."]);
    assert.deepEqual(relay.calls.filter((call) => call.startsWith("PUT settings")), []);
    assert.deepEqual([await settings(), (await site.get("/members/a.txt")).status], [{ html_handling: "none" }, 404]);

    writeFileSync(join(root, "settings.json"), "{}");
    assert.match(await admin.in(root).ok("publish"), /^No file changed/);
    assert.deepEqual(await settings(), {});
  });

  await t.test("need no admin if they are the live ones, and are named if they are not", async () => {
    const root = project('[settings]\nnot_found_handling = "404-page"\nhtml_handling = "none"', { "dist/a.txt": "a", "dist/404.html": "" });
    assert.match(await publisher.in(root).fails("publish"), /differ from the site's in html_handling, not_found_handling.*--keep-settings/);
    assert.match(await publisher.in(root).notices("publish", "--dry-run"), /^warning: Without --dry-run this would be refused/);
    assert.match(await publisher.in(root).notices("publish", "--preview", "next"), /^warning: This uses the site's live settings/);
    assert.equal((await site.get("/a.txt")).status, 404);
    assert.equal(await admin.in(root).ok("settings", "diff"), '  + not_found_handling: "404-page"\n  + html_handling: "none"\n');
    await admin.in(root).ok("settings", "set");
    assert.equal(await publisher.in(root).notices("publish", "--preview", "next"), "");
    assert.equal(await publisher.in(root).notices("publish"), "");
    assert.equal((await site.get("/a.txt")).text, "a");
  });

  await t.test("cannot expose another source's files without --force", async () => {
    await admin.in(project(route("/members/*"), { "dist/members/pay.txt": "secret" })).ok("publish");
    const blog = admin.in(project('source = "blog"\nprefix = "/blog"\n[settings]\nhtml_handling = "none"', { "dist/a.txt": "post" }));
    assert.match(await blog.fails("publish"), /\/members\/pay\.txt, of the source "site"[^]*- routes:[^]*--force/);
    assert.match(await blog.fails("settings", "set"), /site/);
    assert.deepEqual([(await site.get("/members/pay.txt")).status, (await site.get("/blog/a.txt")).status], [401, 404]);
    await blog.ok("publish", "--force");
    assert.equal((await site.get("/members/pay.txt")).text, "secret");
  });

  await t.test("give a missing private route first, or refuse before any upload", async (t) => {
    const root = project(`[settings]\nhtml_handling = "none"\n${route("/m/*")}${route("/other/*")}`, { "dist/m/pay.txt": "secret" });
    const relay = await startRelay(t, site);
    const ways = [["--at", inAnHour()], ["--preview", "next"], ["--keep-settings"]];
    for (const way of ways) {
      const refusal = await tool(relay, SECRETS.PUBLISH_TOKEN).in(root).fails("publish", ...way);
      assert.match(refusal, /Nothing was uploaded.*\n {2}\/m\/pay\.txt\n.*`newsstand settings set`/);
    }
    await site.must("PUT", "files/m/open.txt", "public");
    assert.match(await tool(relay).in(root).fails("publish", "--keep-settings"), /who can see \/m\/open\.txt, which is live/);
    await site.must("DELETE", "files/m/open.txt");
    assert.match(await tool(relay).in(root).notices("publish", "--keep-settings", "--dry-run"), /^Would add the private route \/m\/\*/);
    assert.deepEqual([relay.calls.filter(isUpload), await settings(), await site.must("GET", "drafts")], [[], {}, { drafts: [] }]);

    for (const way of ways) {
      await site.must("PUT", "settings", {});
      assert.match(await admin.in(root).notices("publish", ...way), /^Added the private route \/m\/\* /m);
      assert.deepEqual(await settings(), { routes: [{ path: "/m/*", private: true }] });
    }
    assert.deepEqual([(await site.get("/m/pay.txt")).status, await asMember("/m/pay.txt")], [401, 200]);
  });

  await t.test("stop a commit if their route is lifted during the upload", async (t) => {
    await site.must("PUT", "settings", { routes: [{ path: "/r/*", private: true }] });
    const relay = await startRelay(t, site, async (call, pass) => {
      if (isUpload(call)) await site.must("PUT", "settings", {});
      return pass();
    });
    const root = project(route("/r/*"), { "dist/r/pay.txt": "raced" });
    assert.match(await tool(relay).in(root).fails("publish"), /the commit was refused.*\/r\/pay\.txt/);
    assert.equal((await site.get("/r/pay.txt")).status, 404);
    await publisher.in(root).ok("publish", "--keep-settings", "--force");
    assert.equal((await site.get("/r/pay.txt")).text, "raced");
  });

  await t.test("change an audience without handing it the removed files, and can open a folder", async () => {
    const only = (team) => `folder = "dist"\n${route("/t/*", `require = { team = "${team}" }`)}`;
    const root = folder(t, { "newsstand.toml": only("board"), "dist/t/pay.json": "secret", "dist/t/memo.txt": "memo" });
    await admin.in(root).ok("publish");
    rmSync(join(root, "dist/t/pay.json"));
    writeFileSync(join(root, "dist/t/memo.txt"), "memo for staff");
    writeFileSync(join(root, "newsstand.toml"), only("staff"));
    await admin.in(root).ok("publish");
    assert.deepEqual([await asMember("/t/pay.json", { team: "staff" }), await asMember("/t/memo.txt", { team: "staff" })], [404, 200]);

    writeFileSync(join(root, "dist/t/memo.txt"), "memo for all");
    writeFileSync(join(root, "newsstand.toml"), 'folder = "dist"\n[settings]\nroutes = []');
    await admin.in(root).ok("publish");
    assert.deepEqual([(await site.get("/t/pay.json")).status, (await site.get("/t/memo.txt")).text], [404, "memo for all"]);
  });

  await t.test("lift the free plan's quota for the very upload that they come with", async () => {
    const root = project('[settings]\nplan = "paid"', { "dist/paid.txt": "paid" });
    const { writes_left, settings: changed } = await admin.in(root).json("publish");
    assert.deepEqual([writes_left, changed], [null, ["plan"]]);
  });

  await t.test("go first to a Worker of an earlier format, which keeps a private route that they lift", async (t) => {
    const routes = [{ path: "/old/*", private: true }];
    await site.must("PUT", "settings", { routes });
    const root = project('[settings]\nhtml_handling = "none"', { "dist/a.txt": "for an old Worker" });
    const notices = await tool(await startRelay(t, site, asFormat1)).in(root).notices("publish");
    assert.match(notices, /^Saved the settings\.\nwarning: This Worker is too old to lift a private route/);
    assert.deepEqual([await settings(), (await site.get("/a.txt")).text], [{ html_handling: "none", routes }, "for an old Worker"]);
  });

  await t.test("have a history that can be read, compared and restored", async () => {
    const { revision } = await site.must("PUT", "settings", { html_handling: "none" });
    await site.must("PUT", "settings", { not_found_handling: "404-page" });
    assert.deepEqual(await admin.json("settings", "get", revision), { html_handling: "none" });
    assert.equal(await admin.ok("settings", "diff", revision), '  + not_found_handling: "404-page"\n  - html_handling: "none"\n');
    assert.equal(await admin.ok("settings", "diff", revision, revision), "The settings are the same.\n");
    assert.match(await admin.ok("settings", "restore", revision), /^Restored .*\n {2}\+ html_handling: "none"\n {2}- not_found/);
    assert.deepEqual(await settings(), { html_handling: "none" });
    assert.match(await admin.fails("settings", "restore", 9999), /9999/);
  });
});
