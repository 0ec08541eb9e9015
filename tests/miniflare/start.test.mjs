// `npm start` as a newcomer meets it: the real `wrangler dev`, the example site, and every line that it prints.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { Client } from "../../scripts/client.mjs";
import { NEEDS_BROWSER, ROOT, launchBrowser, until } from "./harness.mjs";

/** Starts the script on free ports, and waits for its last line. */
async function start(t, store) {
  const args = ["scripts/start.mjs", "--port=0", "--origin-port=0", `--persist-to=${store}`];
  const script = spawn(process.execPath, args, { cwd: ROOT, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(script, "close");
  const stop = () => (script.kill(), closed);
  t.after(stop);
  let output = "";
  for (const stream of [script.stdout, script.stderr]) stream.on("data", (text) => (output += text));
  await until(() => output.includes("Ctrl-C") || script.exitCode !== null, 180_000);
  assert.equal(script.exitCode, null, output);

  const [prelude, ...lines] = output.match(/(?<=^ {2})(\. |curl ).*/gm);
  const type = async (line) => (await promisify(execFile)("sh", ["-c", `${prelude}\n${line}`], { cwd: ROOT })).stdout;
  const password = /asks for the password (\S+)\./.exec(output)?.[1] ?? (await type('printf %s "$SITE_PASSWORD"'));
  return { password, site: new Client(new URL(output.match(/serving (\S+\/)\./)[1])), lines, type, stop };
}

test("npm start", async (t) => {
  const store = await mkdtemp(join(tmpdir(), "newsstand-"));
  t.after(() => rm(store, { recursive: true, force: true }));
  const { password, site, lines, type, stop } = await start(t, store);

  await t.test("each curl line shows what it says", async () => {
    const shows = [
      /^newsstand-version: v1/im,
      /"version":"v\d"/,
      /"value":true/,
      /"version":"v1"/,
      /"path":"\/hello\.txt"/,
      /^HTTP\/1.1 206[^]*^content-type: text\/csv[^]*Daily paper,2\.40\n$/im,
      /^cache-status: .*fwd=/im,
      /"login_url":"http:\/\/127\.0\.0\.1:/,
    ];
    assert.equal(lines.length, shows.length);
    for (const [n, line] of lines.entries()) assert.match(await type(line), shows[n], line);
  });

  await t.test("wrangler deploy --dry-run packs the script and the wasm, with no warning", async () => {
    const { stdout, stderr } = await promisify(execFile)("node", ["scripts/deploy.mjs", "--dry-run"], { cwd: ROOT });
    assert.match(stdout, /index_bg\.wasm[^]*Total Upload/);
    assert.doesNotMatch(stdout + stderr, /WARNING/);
  });

  await t.test("the example has its rules and its 404 page", async () => {
    assert.match((await site.get("/news/")).headers["cache-status"], /; hit/);
    assert.equal((await site.get("/today")).headers.location, "/news/");
    assert.equal((await site.get("/icon.svg")).headers["cache-control"], "public, max-age=86400");
    assert.equal((await site.get("/members/")).status, 401);
    const missing = await site.get("/nowhere");
    assert.equal(missing.status, 404);
    assert.match(missing.text, /Not on the stand/);
  });

  await t.test("a browser sees the flag, logs in by password and by link, and logs out", NEEDS_BROWSER, async (t) => {
    const page = await (await launchBrowser(t)).newPage();
    const logOut = () => page.getByRole("button", { name: "Log out" }).click();
    await page.goto(site.url.href);
    await page.getByText("Late opening").waitFor();
    await page.getByRole("link", { name: "Members" }).click();
    await page.getByLabel("Password").fill(password);
    await page.keyboard.press("Enter");
    await page.getByText("your discount is 5%").waitFor();

    await page.route("**/_newsstand/session", (route) => route.abort(), { times: 1 });
    await logOut();
    await page.getByText("Logging out failed").waitFor();

    await page.goto(`${JSON.parse(await type(lines.at(-1))).login_url}&next=/members/`);
    await page.getByText("logged in as reader, and your discount is 20%").waitFor();
    await logOut();
    await page.getByRole("heading", { name: "Log in" }).waitFor();
  });

  await t.test("the homepage has two editions, and the maintenance switch closes the site", async () => {
    const headings = new Set();
    for (let n = 0; n < 30; n++) headings.add(/<h1>(.*)</.exec((await site.get("/")).text)[1]);
    assert.equal(headings.size, 2);
    const authorization = `Bearer ${await type('printf %s "$ADMIN_TOKEN"')}`;
    const config = await site.must("GET", "config", undefined, { authorization });
    await site.must("PUT", "config", { ...config, maintenance: true }, { authorization });
    const [page, style] = [await site.get("/news/"), await site.get("/style.css")];
    assert.deepEqual([page.status, /Back in five minutes/.test(page.text), style.status], [503, true, 200]);
    await site.must("PUT", "config", config, { authorization });
  });

  await t.test("stopping frees the port, and a second start keeps what was published", async (t) => {
    await type(lines[3].replace("hello.txt", "style.css"));
    await stop();
    await assert.rejects(site.get("/"), { code: "ECONNREFUSED" });
    const again = await start(t, store);
    assert.equal((await again.site.get("/style.css")).text, "Hello");
    assert.match((await again.site.get("/news/?new")).text, /Printed at/, "the origin has a new port");
  });
});
