// Times the command-line tool against the built Worker on local workerd, and takes its peak memory with GNU time.
// The tool is the debug build that the tests use, unless NEWSSTAND_CLI names another: most of the time is the Worker's.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { run } from "../scripts/setup.mjs";
import { CLI, SECRETS, startWorker } from "../tests/miniflare/harness.mjs";

const SITES = [
  { name: "2,500 files of 2 kB", files: 2_500, bytes: 2_000 },
  { name: "25,000 files of 2 kB", files: 25_000, bytes: 2_000 },
  { name: "40 files of 25 MiB (1 GB)", files: 40, bytes: 25 * 2 ** 20 },
];

if (!process.env.NEWSSTAND_CLI) run("cargo", "build", "--locked", "--bin", "newsstand");

/**
 * Runs the tool, and gives its JSON and a table cell of its time and memory.
 * @param {URL} url
 * @param {string[]} args
 */
async function measure(url, ...args) {
  const env = { PATH: process.env.PATH, NEWSSTAND_URL: url.origin, NEWSSTAND_TOKEN: SECRETS.ADMIN_TOKEN };
  const { stdout, stderr } = await promisify(execFile)("time", ["-f", "%e %M", CLI, ...args, "--json"], { env, maxBuffer: 2 ** 26 });
  const [seconds, kibibytes] = stderr.trim().split(/\s+/).slice(-2).map(Number);
  return { result: JSON.parse(stdout), cell: `${seconds.toFixed(1)} s, ${Math.round((kibibytes * 1024) / 1e6)} MB` };
}

console.log("| Site | First publish | Unchanged | One file changed | Export |\n|---|---|---|---|---|");
for (const { name, files, bytes } of SITES) {
  const scratch = mkdtempSync(join(tmpdir(), "newsstand-bench-"));
  /** @type {(() => unknown)[]} */
  const cleanups = [() => rmSync(scratch, { recursive: true })];
  try {
    const dir = join(scratch, "site");
    for (let n = 0; n < files; n++) {
      mkdirSync(join(dir, `part-${n % 100}`), { recursive: true });
      writeFileSync(join(dir, `part-${n % 100}`, `page-${n}.html`), Buffer.alloc(bytes, `page ${n} `));
    }
    const site = await startWorker({ after: (cleanup) => cleanups.unshift(cleanup) });
    await site.must("PUT", "settings", { plan: "paid" });

    const first = await measure(site.url, "publish", dir);
    const unchanged = await measure(site.url, "publish", dir);
    writeFileSync(join(dir, "part-0/page-0.html"), "edited");
    const edited = await measure(site.url, "publish", dir);
    const exported = await measure(site.url, "export", join(scratch, "export"));

    assert.deepEqual([first, unchanged, edited].map(({ result }) => result.uploaded), [files, 0, 1]);
    assert.equal(exported.result.files, files);
    assert.equal((await site.get("/part-0/page-0")).text, "edited");
    console.log(`| ${name} | ${[first, unchanged, edited, exported].map(({ cell }) => cell).join(" | ")} |`);
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}
