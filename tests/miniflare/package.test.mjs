// The npm package as a user meets it: packed, installed outside the checkout, and run with no Rust on the path. It is
// packed from the builds that the other tests use, because an optimised one takes minutes.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, globSync, readFileSync, readdirSync, renameSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import test from "node:test";
import { parseEnv, promisify } from "node:util";
import { BINARY } from "../../npm/tool.mjs";
import { Client } from "../../scripts/client.mjs";
import { folder } from "./cli.mjs";
import { QUIET_WRANGLER, startCloudflareApi } from "./cloudflare-api.mjs";
import { CLI, ROOT, until } from "./harness.mjs";

const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
const npm = async (cwd, ...args) => (await promisify(execFile)("npm", args, { cwd })).stdout;

/** Packs the checkout's files, and gives the tarball's path. */
async function pack(t) {
  const stage = folder(t, { "package.json": JSON.stringify({ ...manifest, scripts: {} }) });
  const listed = globSync(manifest.files.filter((path) => path !== "bin"), { cwd: ROOT });
  for (const path of listed) cpSync(join(ROOT, path), join(stage, path), { recursive: true });
  cpSync(CLI, join(stage, BINARY));
  return join(stage, JSON.parse(await npm(stage, "pack", "--json"))[0].filename);
}

/** The installed command. It has a home of its own, so it finds no Cloudflare login, and a path with no cargo. */
function installedCommand(t, cwd) {
  const base = { ...QUIET_WRANGLER, HOME: folder(t), PATH: folder(t) };
  const start = (args, variables) => {
    const script = join(cwd, "node_modules/.bin/newsstand");
    const child = spawn(process.execPath, [script, ...args], { cwd, env: { ...base, ...variables } });
    const running = { child, output: "", ended: once(child, "close").then(([status]) => status) };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (running.output += text));
    return running;
  };
  const run = async (status, ...command) => {
    const running = start(...command);
    assert.equal(await running.ended, status, running.output);
    return running.output;
  };
  return { start, run };
}

test("the npm package", async (t) => {
  const parent = folder(t, { "My Site/package.json": "{}", "My Site/dist/index.html": "<h1>One</h1>" });
  const root = join(parent, "My Site");
  const read = (file) => readFileSync(join(root, file), "utf8");
  const write = (file, text) => writeFileSync(join(root, file), text);
  await npm(root, "install", await pack(t), "--prefer-offline", "--no-audit", "--no-fund");
  const { start, run } = installedCommand(t, root);

  /** Starts `dev`, and waits for its first publish. */
  async function startDev(t) {
    const dev = start(["dev", "dist", "--port", "0"]);
    const stop = () => (dev.child.kill(), dev.ended);
    t.after(stop);
    await until(() => dev.output.includes("Watching for changes") || dev.child.exitCode !== null, 120_000);
    assert.equal(dev.child.exitCode, null, dev.output);
    const url = new URL(dev.output.match(/serving (\S+\/)\./)[1]);
    return { dev, stop, site: new Client(url, parseEnv(read(".dev.vars")).ADMIN_TOKEN) };
  }

  await t.test("other commands are the tool's, with its version and its exit status", async () => {
    assert.ok((await run(0, ["--version"])).startsWith(`newsstand ${manifest.version}+`));
    assert.match(await run(2, ["nonsense"]), /unrecognized subcommand/);
    assert.match(await run(2, ["dev", "--port", "http"]), /--port must be a number/);
    assert.match(await run(1, ["dev", "dist"]), /Run `npx newsstand init` first/);
  });

  await t.test("every link in its manual leads to a file that it has", () => {
    const installed = join(root, "node_modules/newsstand");
    const targets = globSync(["*.md", "docs/*.md"], { cwd: installed }).flatMap((page) => {
      const links = readFileSync(join(installed, page), "utf8").match(/(?<=\]\()(?!https?:)[^)#]+/g) ?? [];
      return links.map((link) => join(dirname(page), link));
    });
    assert.ok(targets.includes("examples/wordpress.json"));
    assert.deepEqual(targets.filter((target) => !existsSync(join(installed, target))), []);
  });

  await t.test("init writes its files once, and never again", async () => {
    const files = ["wrangler.toml", "newsstand.toml", ".dev.vars", ".gitignore"];
    assert.deepEqual((await run(0, ["init"])).match(/(?<=^Created ).*/gm), files);
    assert.match(read("wrangler.toml"), /^name = "my-site"\nmain = "node_modules\/newsstand\/build\/index\.js"\n/);
    assert.doesNotMatch(read("wrangler.toml"), /\[build\]/);
    assert.equal(statSync(join(root, ".dev.vars")).mode & 0o777, 0o600);
    for (const file of files) write(file, `${read(file)}# edited\n`);
    const before = files.map(read);
    assert.doesNotMatch(await run(0, ["init"]), /Created|warning/);
    assert.deepEqual(files.map(read), before);
  });

  await t.test("dev serves the folder and each edit, outlasts a bad _headers, and has no quota", async (t) => {
    const { dev, stop, site } = await startDev(t);
    const serves = (text) => until(async () => (await site.get("/")).text === text);
    assert.equal((await site.get("/")).text, "<h1>One</h1>");
    write("dist/index.html", "<h1>Two</h1>");
    await serves("<h1>Two</h1>");

    write("dist/_headers", "/*\n  no colon here\n");
    await until(() => dev.output.includes("_headers:2"));
    write("dist/_headers", "/*\n  X-Fixed: yes\n");
    await until(async () => (await site.get("/")).headers["x-fixed"] === "yes");
    assert.deepEqual(await site.must("GET", "settings"), { not_found_handling: "404-page", immutable_assets: true, plan: "paid" });
    assert.equal((await site.must("GET", "status")).writes_left, null);
    assert.ok(!dev.output.includes(site.token));
    await stop();
    await assert.rejects(site.get("/"), { code: "ECONNREFUSED" });
  });

  await t.test("deploy --dry-run packs the script and the wasm, and sets nothing", async () => {
    const output = await run(0, ["deploy", "--dry-run"]);
    assert.match(output, /index_bg\.wasm[^]*Total Upload[^]*Dry run: nothing was uploaded/);
    assert.doesNotMatch(output, /WARNING/);
    assert.ok(!existsSync(join(root, ".newsstand")));
  });

  await t.test("deploy sets the secrets that are missing, keeps a copy, and replaces none", async (t) => {
    const { variables, secrets } = await startCloudflareApi(t, { SESSION_SECRET: "kept" });
    const output = await run(0, ["deploy"], variables);
    const saved = parseEnv(read(".newsstand/my-site.env"));
    assert.deepEqual(Object.keys(saved).sort(), ["ADMIN_TOKEN", "APP_TOKEN", "PUBLISH_TOKEN"]);
    assert.deepEqual(secrets, { ...saved, SESSION_SECRET: "kept" });
    assert.deepEqual(readdirSync(join(root, ".newsstand")).sort(), [".gitignore", "my-site.env"]);
    assert.match(output, /export NEWSSTAND_URL=https:\/\/my-site\.example\.workers\.dev\n/);
    for (const secret of Object.values(saved)) assert.ok(!output.includes(secret) && !read(".dev.vars").includes(secret));

    assert.match(await run(0, ["deploy"], variables), /has its secrets already/);
    assert.deepEqual(secrets, { ...saved, SESSION_SECRET: "kept" });
  });

  await t.test("a Worker of the user's own imports the package, on the same local store", async (t) => {
    cpSync(join(ROOT, "examples/wrapper/worker.js"), join(root, "worker.js"));
    write("wrangler.toml", read("wrangler.toml").replace(/^main = .*/m, 'main = "worker.js"').replace(/^no_bundle.*/m, ""));
    const { dev, site } = await startDev(t);
    assert.match(dev.output, /Nothing changed/);
    assert.deepEqual((await site.get("/api/me")).json(), { name: null, discount: 0 });
    assert.equal((await site.get("/")).text, "<h1>Two</h1>");
  });

  await t.test("a platform with no binary is told how to build one", async () => {
    const platform = dirname(join(root, "node_modules/newsstand", BINARY));
    renameSync(platform, `${platform}-other`);
    assert.match(await run(1, ["status"]), /no binary for .*cargo install.*NEWSSTAND_BIN/);
    assert.match(await run(0, ["--version"], { NEWSSTAND_BIN: CLI }), /^newsstand /);
  });
});
