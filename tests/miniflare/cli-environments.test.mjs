// Which site and which files a command reaches: environments, a project file that was passed over, and questions.
import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { NEEDS_TERMINAL, folder, pages, tool } from "./cli.mjs";
import { startWorker } from "./harness.mjs";

const sources = async (site) => (await site.must("GET", "files")).files.map(({ path, source }) => `${source} ${path}`);

test("a live site and a staging site", async (t) => {
  const [live, staging] = await Promise.all([startWorker(t), startWorker(t)]);
  const routes = [{ path: "/docs/members/*", private: true }];
  const toml = `folder = "dist"\nsource = "docs"\nprefix = "/docs"
    [settings]\nhtml_handling = "none"\nnot_found_handling = "404-page"
    [[settings.routes]]\npath = "/docs/members/*"\nprivate = true
    [env.staging]\nurl = "${staging.url.origin}"\nsettings.not_found_handling = "none"
    [env.unfinished]\n`;
  const root = folder(t, { "newsstand.toml": toml, "dist/a.txt": "a" });
  const newsstand = tool(live).in(root);

  await t.test("--env chooses the site in every command, although NEWSSTAND_URL names the live one", async () => {
    await newsstand.ok("publish", "--env", "staging");
    assert.deepEqual([await sources(live), await sources(staging)], [[], ["docs /docs/a.txt"]]);
    assert.deepEqual(await staging.must("GET", "settings"), { html_handling: "none", not_found_handling: "none", routes });
    assert.equal(await newsstand.ok("--env", "staging", "get", "/docs/a.txt"), "a");
    assert.equal((await newsstand.json("status", "--env", "staging", "--url", live.url.origin)).files, 0);
  });

  await t.test("an environment that is unknown or has no address never falls back to the live site", async () => {
    assert.match(await newsstand.fails("publish", "--env", "stage"), /no \[env\.stage\]\. The environments are: staging, unfinished/);
    assert.match(await newsstand.fails("publish", "--env", "unfinished"), /\[env\.unfinished\] in newsstand\.toml has no url/);
    assert.match(await newsstand.in(folder(t)).fails("ls", "--env", "staging"), /no such file/);
    assert.deepEqual(await sources(live), []);
  });

  await t.test("a folder whose own project file was not used gets a warning", async () => {
    const fromOutside = await newsstand.in(folder(t)).notices("publish", join(root, "dist"), "--dry-run");
    assert.match(fromOutside, /^warning: The folder belongs to .*newsstand\.toml, which was not used/);
    assert.equal(await newsstand.notices("publish", "dist", "--dry-run", "--env", "staging"), "");
  });

  await t.test("a private route that misses its files gets a warning, and a mistyped one is refused", async () => {
    const publish = (path) => {
      const toml = `prefix = "/p"\n[[settings.routes]]\npath = "${path}"\nprivate = true\n`;
      return newsstand.in(folder(t, { "newsstand.toml": toml, "dist/m/pay.txt": "" }))("publish", "dist", "--keep-settings", "--dry-run");
    };
    assert.match((await publish("/p/m")).stderr, /^warning: The private route \/p\/m leaves .* write \/p\/m\/\*\./);
    assert.match((await publish("/m/*")).stderr, /^warning: The private route \/m\/\* lacks the prefix, so \/p\/m\/pay\.txt is public/);
    assert.match((await publish("/p/m/* ")).stderr, /^error: The settings in newsstand\.toml: .*stray white space/);
    const twice = folder(t, { "newsstand.toml": 'settings = "s.json"', "s.json": '{"routes": [],\n"routes": []}', "dist/a": "" });
    assert.match(await newsstand.in(twice).fails("publish", "dist"), /s\.json.*routes.* twice/);
  });

  await t.test("on a terminal, removing over half of a source needs a yes", NEEDS_TERMINAL, async () => {
    const publish = (count, answer, ...options) => tool(live).answering(answer, "publish", folder(t, pages(count)), ...options);
    await publish(12, "no");
    const declined = await publish(5, "");
    assert.match(declined.screen, /^This removes 7 of the 12 files of the source "site":\n {2}\/p10\.html\n[^]*Remove them\? \[y\/N\]/);
    assert.deepEqual([declined.status, (await sources(live)).length, await live.must("GET", "drafts")], [1, 12, { drafts: [] }]);
    assert.deepEqual([(await publish(6, "no")).status, (await sources(live)).length], [0, 6]);
    assert.deepEqual([(await publish(2, "Y")).status, (await sources(live)).length], [0, 2]);

    const other = (name) => folder(t, { [name]: "" });
    assert.equal((await tool(live).answering("no", "publish", other("a"), "--yes")).status, 0);
    assert.equal((await tool(live, undefined, { CI: "true" }).answering("no", "publish", other("b"))).status, 0);
    assert.deepEqual(await sources(live), ["site /b"]);
  });
});
