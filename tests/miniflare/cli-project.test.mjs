// newsstand.toml and `publish --watch`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { folder } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { CLI, SECRETS, startWorker, until } from "./harness.mjs";

/** Starts the tool in `cwd`, with a token and no address. `output` grows, and `ended` gives the exit status. */
function start(t, cwd, args, variables) {
  const child = spawn(CLI, args, { cwd, env: { NEWSSTAND_TOKEN: SECRETS.ADMIN_TOKEN, ...variables } });
  const running = { output: "", ended: once(child, "close").then(([status]) => status) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (running.output += text));
  t.after(() => child.kill());
  return running;
}

async function run(t, status, ...command) {
  const running = start(t, ...command);
  assert.equal(await running.ended, status, running.output);
  return running.output;
}

const sources = async (site) => (await site.must("GET", "files")).files.map(({ path, source }) => `${source} ${path}`);

const MEMBERS = '[[settings.routes]]\npath = "/members/*"\nprivate = true\n';

test("newsstand.toml gives the address, folder, source and settings, however an editor saved it", async (t) => {
  const site = await emptySite();
  const toml = `url = "${site.url.origin}"\n\n\tfolder = "dist"\nsource = "docs"\n${MEMBERS}`;
  const root = folder(t, { "newsstand.toml": `\ufeff${toml.replaceAll("\n", "\r\n")}`, "dist/members/a.txt": "a" });
  assert.match(await run(t, 0, root, ["publish"]), /^Saved the settings\.\n {2}\+ routes: [^]*1 added/);
  assert.deepEqual(await sources(site), ["docs /members/a.txt"]);
  assert.equal((await site.get("/members/a.txt")).status, 401);

  const fromBelow = join(root, "dist/members");
  assert.match(await run(t, 0, fromBelow, ["publish"]), /^Nothing changed/);
  assert.match(await run(t, 0, fromBelow, ["ls"]), /\/members\/a\.txt/);
});

test("flags and variables win over newsstand.toml", async (t) => {
  const [named, other] = [await emptySite(), await startWorker(t)];
  const toml = `url = "${named.url.origin}"\nfolder = "dist"\nsource = "docs"\n`;
  const root = folder(t, { "newsstand.toml": toml, "dist/a.txt": "a", "public/b.txt": "b" });
  await run(t, 0, root, ["publish", "public", "--source=blog"], { NEWSSTAND_URL: other.url.origin });
  assert.deepEqual([await sources(named), await sources(other)], [[], ["blog /b.txt"]]);
});

test("files are not published without the settings that make them private", async (t) => {
  const site = await emptySite();
  const root = folder(t, { "newsstand.toml": `url = "${site.url.origin}"\n${MEMBERS}`, "dist/members/a.txt": "a" });
  const publisher = { NEWSSTAND_TOKEN: SECRETS.PUBLISH_TOKEN };
  assert.match(await run(t, 1, root, ["publish", "dist"], publisher), /need ADMIN_TOKEN.*--keep-settings/);
  assert.match(await run(t, 0, root, ["publish", "dist", "--dry-run"]), /This would change the settings:\n {2}\+ routes/);
  assert.match(await run(t, 1, root, ["publish", "missing"]), /Cannot open the folder missing/);
  assert.deepEqual([await sources(site), await site.must("GET", "settings")], [[], {}]);

  assert.match(await run(t, 1, root, ["publish", "dist", "--keep-settings"], publisher), /Nothing was uploaded/);
  await run(t, 0, root, ["publish", "dist", "--keep-settings", "--force"], publisher);
  assert.deepEqual([await sources(site), await site.must("GET", "settings")], [["site /members/a.txt"], {}]);
});

test("a mistake in the folder or in the settings is named, and changes neither", async (t) => {
  const site = await emptySite();
  const toml = (value) => `url = "${site.url.origin}"\nfolder = "dist"\n[settings]\nnot_found_handling = "${value}"\n`;
  const badRule = folder(t, { "newsstand.toml": toml("404-page"), "dist/_redirects": "/start -> /guide/" });
  assert.match(await run(t, 1, badRule, ["publish"]), /_redirects:1: A rule is a source, a destination/);
  const badSetting = folder(t, { "newsstand.toml": toml("404page"), "dist/a.txt": "a" });
  assert.match(
    await run(t, 1, badSetting, ["publish"]),
    /^error: The settings in newsstand.toml: not_found_handling: unknown variant `404page`, .*`single-page-application`\.\n$/,
  );
  assert.deepEqual([await sources(site), await site.must("GET", "settings")], [[], {}]);
});

test("a preview warns of settings only if they are not the live ones", async (t) => {
  const site = await emptySite();
  const root = folder(t, { "newsstand.toml": `url = "${site.url.origin}"\n${MEMBERS}`, "dist/a.txt": "a" });
  const preview = () => run(t, 0, root, ["publish", "dist", "--preview=next"]);
  assert.match(await preview(), /^warning: This uses the site's live settings/);
  await run(t, 0, root, ["publish", "dist", "--unmetered"]);
  assert.doesNotMatch(await preview(), /warning/);
});

test("a missing folder or a token in the file is an error that says what to do", async (t) => {
  const url = { NEWSSTAND_URL: "http://127.0.0.1:1" };
  for (const args of [["publish"], ["publish", "--watch"]]) {
    assert.match(await run(t, 1, folder(t), args, url), /No folder is given/);
  }
  const output = await run(t, 1, folder(t, { "newsstand.toml": 'token = "s3cret"' }), ["status"]);
  assert.equal(output, "error: newsstand.toml: A token must not be kept in this file. Remove it, and set NEWSSTAND_TOKEN.\n");
});

test("publish --watch publishes each change, and carries on after a bad one", async (t) => {
  const site = await emptySite();
  const root = folder(t, { "dist/a.txt": "one" });
  const write = (file, text) => writeFileSync(join(root, file), text);
  const serves = (path, text) => until(async () => (await site.get(path)).text === text);
  const watching = start(t, root, ["publish", "dist", "--watch"], { NEWSSTAND_URL: site.url.origin });
  await serves("/a.txt", "one");
  write("dist/a.txt", "two");
  await serves("/a.txt", "two");

  write("dist/_headers", "/*\n  no colon here\n");
  await until(() => watching.output.includes("_headers:2"));
  rmSync(join(root, "dist"), { recursive: true });
  await until(() => watching.output.includes("Cannot open the folder"));
  assert.equal((await site.get("/a.txt")).text, "two");
  mkdirSync(join(root, "dist"));
  write("dist/b.txt", "rebuilt");
  await serves("/b.txt", "rebuilt");
  assert.deepEqual(await sources(site), ["site /b.txt"]);

  write("newsstand.toml", '[settings]\nhtml_handling = "none"\n');
  await until(async () => (await site.must("GET", "settings")).html_handling === "none");
});

test("publish --watch ends if the token is refused", async (t) => {
  const site = await emptySite();
  const variables = { NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: "wrong" };
  assert.match(await run(t, 1, folder(t, { "a.txt": "a" }), ["publish", ".", "--watch"], variables), /^error: .*token/);
});
