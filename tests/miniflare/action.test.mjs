// The script of the GitHub action, run as a runner would run it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { folder } from "./cli.mjs";
import { CLI, ROOT, SECRETS, sha256, startWorker } from "./harness.mjs";

const ASSET = `newsstand-${process.platform}-${process.arch}`;
const BINARY = `#!/bin/sh\nexec "${CLI}" "$@"\n`;

/** Stands in for `gh release download`: only the release v1.2.3 of o/newsstand exists, and its assets are in $ASSETS. */
const GH = `#!/bin/sh
[ "$3 $5" = "v1.2.3 o/newsstand" ] && mkdir -p "\${11}" && cp "$ASSETS/$7" "$ASSETS/$9" "\${11}"`;

const pullRequest = ({ action = "opened", from = "o/site", user = "ann" } = {}) => ({
  action,
  pull_request: { head: { repo: { full_name: from } }, base: { repo: { full_name: "o/site" } }, user: { login: user } },
});

test("the action", async (t) => {
  const site = await startWorker(t);

  /** Runs the script in a checkout that has `files`, and gives what it printed and the outputs that it set. */
  async function runAction(files, inputs, { event = {}, version = "1.2.3", binary = BINARY } = {}) {
    const runner = folder(t, {
      gh: GH,
      outputs: "",
      "event.json": JSON.stringify(event),
      "action/package.json": JSON.stringify({ version }),
      [`assets/${ASSET}`]: binary,
      "assets/SHA256SUMS": `${sha256(binary)}  newsstand-other\n${sha256(BINARY)}  ${ASSET}\n`,
    });
    chmodSync(join(runner, "gh"), 0o755);
    const env = {
      PATH: `${runner}${delimiter}${process.env.PATH}`,
      ASSETS: join(runner, "assets"),
      RUNNER_TEMP: runner,
      GITHUB_ACTION_PATH: join(runner, "action"),
      GITHUB_EVENT_PATH: join(runner, "event.json"),
      GITHUB_OUTPUT: join(runner, "outputs"),
      ACTION_REPOSITORY: "o/newsstand",
      NEWSSTAND_URL: site.url.origin,
      NEWSSTAND_TOKEN: SECRETS.PUBLISH_TOKEN,
      ...inputs,
    };
    const { stdout } = await promisify(execFile)("bash", [join(ROOT, "scripts/action.sh")], { cwd: folder(t, files), env });
    return { stdout, outputs: readFileSync(env.GITHUB_OUTPUT, "utf8") };
  }

  await t.test("downloads the tool of its own version and publishes, and its inputs stay text", async () => {
    const name = "-my site; $(false)";
    const { outputs } = await runAction({ [`${name}/a.txt`]: "a" }, { INPUT_FOLDER: name, INPUT_SOURCE: "docs", INPUT_PREFIX: "/docs" });
    const { release, files } = await site.must("GET", "files");
    assert.deepEqual([outputs, files.map(({ path, source }) => [path, source])], [`release=${release}\n`, [["/docs/a.txt", "docs"]]]);
  });

  await t.test("takes its site from an environment of newsstand.toml", async () => {
    const toml = `url = "http://127.0.0.1:1"\nfolder = "dist"\n[env.staging]\nurl = "${site.url.origin}"\nsource = "staged"\n`;
    await runAction({ "newsstand.toml": toml, "dist/staged.txt": "staged" }, { NEWSSTAND_URL: "", INPUT_ENV: "staging" });
    assert.equal((await site.get("/staged.txt")).text, "staged");
  });

  await t.test("fails if the publish does, if its version is not a release, or if the binary was changed", async () => {
    await assert.rejects(runAction({}, { INPUT_FOLDER: "dist", INPUT_TOOL: CLI }), { code: 1, stderr: /Cannot open/ });
    await assert.rejects(runAction({}, {}, { version: "9.9.9" }), { code: 1, stdout: /::error::No release v9\.9\.9/ });
    const changed = runAction({}, {}, { binary: "#!/bin/sh\necho ran >&2\n" });
    await assert.rejects(changed, { code: 1, stdout: /::error::.* does not match the SHA256SUMS/, stderr: "" });
  });

  await t.test("skips a pull request that can have no token, and fails for any other run that has none", async () => {
    const inputs = { NEWSSTAND_TOKEN: "", INPUT_PREVIEW: "pr-1" };
    for (const event of [pullRequest({ from: "fork/site" }), pullRequest({ user: "dependabot[bot]" })]) {
      const { stdout, outputs } = await runAction({}, inputs, { event });
      assert.match(stdout, /^::notice::No preview was made/);
      assert.equal(outputs, "");
    }
    for (const event of [{}, pullRequest()]) {
      await assert.rejects(runAction({}, inputs, { event }), { code: 1, stdout: /::error::The token is empty/ });
    }
  });

  await t.test("previews a pull request with its link out of the log, and discards the preview when it closes", async () => {
    const inputs = { INPUT_FOLDER: "dist", INPUT_PREVIEW: "pr-12", INPUT_TOOL: CLI };
    const { stdout, outputs } = await runAction({ "dist/a.txt": "a" }, inputs, { event: pullRequest() });
    assert.equal(stdout, "The preview is ready.\n");
    const link = new URL(outputs.match(/^preview-url=(.+)\n$/)[1]);
    const [cookie] = (await site.get(link.pathname + link.search)).headers["set-cookie"][0].split(";");
    assert.deepEqual([(await site.get("/a.txt", { cookie })).text, (await site.get("/a.txt")).status], ["a", 404]);

    const close = (more) => runAction({}, { ...inputs, ...more }, { event: pullRequest({ action: "closed" }) });
    await assert.rejects(close({ NEWSSTAND_TOKEN: "wrong" }), { code: 1, stdout: /^::error::.*token/ });
    assert.deepEqual(await close(), { stdout: "The preview is discarded.\n", outputs: "" });
    assert.deepEqual((await site.must("GET", "drafts")).drafts, []);
    assert.deepEqual(await close(), { stdout: "There is no preview to discard.\n", outputs: "" });
  });
});
