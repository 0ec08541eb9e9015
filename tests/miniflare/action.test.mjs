// The script of the GitHub action, run as a runner would run it.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { chmodSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import test from "node:test";
import { promisify } from "node:util";
import { folder } from "./cli.mjs";
import { CLI, ROOT, SECRETS, startWorker } from "./harness.mjs";

/** Stands in for `gh release download`: the release v1.2.3 of o/newsstand has this platform's tool. */
const GH = `#!/bin/sh
[ "$3 $5 $7" = "v1.2.3 o/newsstand newsstand-${process.platform}-${process.arch}" ] && cat "$TOOL" >"$9"`;

/** Runs the script in a checkout that has `files`, and gives what it printed and the outputs that it set. */
async function runAction(t, site, files, inputs) {
  const runner = folder(t, { gh: GH, outputs: "" });
  chmodSync(join(runner, "gh"), 0o755);
  const env = {
    PATH: `${runner}${delimiter}${process.env.PATH}`,
    TOOL: CLI,
    RUNNER_TEMP: runner,
    GITHUB_OUTPUT: join(runner, "outputs"),
    ACTION_REPOSITORY: "o/newsstand",
    ACTION_REF: "v1.2.3",
    NEWSSTAND_URL: site.url.origin,
    NEWSSTAND_TOKEN: SECRETS.PUBLISH_TOKEN,
    ...inputs,
  };
  const { stdout } = await promisify(execFile)("bash", [join(ROOT, "scripts/action.sh")], { cwd: folder(t, files), env });
  return { stdout, outputs: readFileSync(env.GITHUB_OUTPUT, "utf8") };
}

test("the action downloads the tool and publishes, and its inputs stay text", async (t) => {
  const site = await startWorker(t);
  const name = "-my site; $(false)";
  const { outputs } = await runAction(t, site, { [`${name}/a.txt`]: "a" }, { INPUT_FOLDER: name, INPUT_SOURCE: "docs" });
  const { release, files } = await site.must("GET", "files");
  assert.deepEqual([outputs, files.map(({ path, source }) => [path, source])], [`release=${release}\n`, [["/a.txt", "docs"]]]);
});

test("the action fails if the publish does, or if its ref is not a release", async (t) => {
  const site = await startWorker(t);
  await assert.rejects(runAction(t, site, {}, { INPUT_FOLDER: "dist", INPUT_TOOL: CLI }), { code: 1, stderr: /Cannot open/ });
  await assert.rejects(runAction(t, site, {}, { ACTION_REF: "main" }), { code: 1, stdout: /::error::No release main/ });
});

test("for a pull request, the action makes a preview and keeps its link out of the log", async (t) => {
  const site = await startWorker(t);
  const inputs = { INPUT_FOLDER: "dist", INPUT_PREVIEW: "pr-12", INPUT_TOOL: CLI };
  const { stdout, outputs } = await runAction(t, site, { "dist/a.txt": "a" }, inputs);
  assert.equal(stdout, "The preview is ready.\n");
  const link = new URL(outputs.match(/^preview-url=(.+)\n$/)[1]);
  const [cookie] = (await site.get(link.pathname + link.search)).headers["set-cookie"][0].split(";");
  assert.deepEqual([(await site.get("/a.txt", { cookie })).text, (await site.get("/a.txt")).status], ["a", 404]);
});
