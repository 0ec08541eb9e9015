// What publishing costs, through the command-line tool: KV writes and bytes, the Durable Objects' rows, time, and memory.
// `node bench/publish.mjs [size or folder ...] [--no-export] [--brief]`. A size is a number of made-up pages of 1 kB. A folder is
// a real site, which is copied first. It needs Linux and GNU time.
// `--brief` leaves out the steps that only repeat the first publish's work, and the first requests.
// The tool is the debug build, unless NEWSSTAND_CLI names another.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync, cpSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { parseArgs, promisify } from "node:util";
import { run } from "../scripts/setup.mjs";
import { CLI, SECRETS, encodePath, startWorker } from "../tests/miniflare/harness.mjs";
import { median, table, whole, workerdCpu } from "./measure.mjs";
import { writePages } from "./sites.mjs";

const SIZES = ["335", "10000", "100000", "1000000"];
const COLD_ROUNDS = 9;
const HEAD = ["Step", "KV writes", "MB stored", "Rows written", "Rows read", "Seconds", "Tool, MB", "Writer's wasm, MB"];

/**
 * Runs the tool, and gives its JSON and a row of what it cost.
 * @param {import("../tests/miniflare/harness.mjs").Site} site
 * @param {string} step
 * @param {string[]} args
 */
async function measure(site, step, ...args) {
  const env = { PATH: process.env.PATH, NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: SECRETS.ADMIN_TOKEN };
  const before = await site.must("GET", "usage");
  const command = ["-f", "%e %M", CLI, ...args, "--json"];
  const { stdout, stderr } = await promisify(execFile)("time", command, { env, maxBuffer: 2 ** 28 });
  const [seconds, kibibytes] = stderr.trim().split(/\s+/).slice(-2).map(Number);
  const after = await site.must("GET", "usage");
  const { memory } = await site.must("GET", "status");
  const rows = ["rows_written", "rows_read"].map(
    (name) => after.today.durable_objects[name] - before.today.durable_objects[name],
  );
  const row = [
    step,
    whole(after.today.writes - before.today.writes),
    (Math.max(0, after.storage_bytes - before.storage_bytes) / 1e6).toFixed(1),
    ...rows.map(whole),
    seconds.toFixed(1),
    whole((kibibytes * 1024) / 1e6),
    whole(memory.writer / 1e6),
  ];
  // A large site takes a long time, so each step is shown as it ends.
  console.error(row.map((cell, column) => `${HEAD[column]}: ${cell}`).join("; "));
  return { result: JSON.parse(stdout), row };
}

/**
 * Asks for pages from all over the site, each as the first request of a new workerd, and says what that cost.
 * @param {import("../tests/miniflare/harness.mjs").Site} site
 * @param {string[]} pages
 */
async function firstRequests(site, pages) {
  const [times, reads] = /** @type {number[][]} */ ([[], []]);
  for (let round = 0; round < COLD_ROUNDS; round++) {
    const page = pages[Math.floor(((round + 0.5) * pages.length) / COLD_ROUNDS)];
    await site.restart();
    // Local KV has a cold start of its own.
    const kv = await site.kv();
    for (let n = 0; n < 20; n++) await kv.get("index");
    const before = await workerdCpu();
    const reply = await site.get(`/${encodePath(page)}`, { "accept-encoding": "gzip" });
    times.push((await workerdCpu()) - before);
    assert.equal(reply.status, 200, page);
    reads.push(Number(`${reply.headers["server-timing"]}`.match(/(\d+) read/)?.[1]));
  }
  return `at most ${Math.max(...reads)} KV reads, and a median of ${median(times).toFixed(1)} ms of CPU`;
}

/**
 * @param {string} subject A size or a folder.
 * @param {{ "no-export"?: boolean, brief?: boolean }} options
 */
async function benchmark(subject, options) {
  const scratch = mkdtempSync(join(tmpdir(), "newsstand-bench-"));
  /** @type {(() => unknown)[]} */
  const cleanups = [() => rmSync(scratch, { recursive: true })];
  try {
    const dir = join(scratch, "site");
    if (Number(subject)) writePages(dir, Number(subject));
    else cpSync(subject, dir, { recursive: true });
    const pages = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".html"));
    const edit = (/** @type {string} */ page) => appendFileSync(join(dir, page), "<!-- edited -->");
    const site = await startWorker({ after: (cleanup) => cleanups.unshift(cleanup) });
    await site.must("PUT", "settings", { plan: "paid", html_handling: "none" });

    const first = await measure(site, "First publish", "publish", dir);
    const steps = [first];
    const republish = async (/** @type {string} */ step, /** @type {string[]} */ edited) => {
      edited.forEach(edit);
      const measured = await measure(site, step, "publish", dir);
      assert.equal(measured.result.changed.length, edited.length);
      steps.push(measured);
    };
    if (!options.brief) await republish("Nothing changed", []);
    await republish("One page changed", [pages[pages.length >> 1]]);
    if (!options.brief) await republish("Every page changed", pages);
    steps.push(await measure(site, "Rollback", "rollback", `${first.result.release}`));
    const cold = options.brief ? "" : ` A first request takes ${await firstRequests(site, pages)}.`;
    if (!options["no-export"]) steps.push(await measure(site, "Export", "export", join(scratch, "export")));

    const name = Number(subject) ? "Made-up pages" : basename(subject);
    const caption = `${name}: ${whole(first.result.added.length)} files.${cold}`;
    table(caption, [HEAD, ...steps.map(({ row }) => row)]);
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

const options = /** @type {const} */ ({ "no-export": { type: "boolean" }, brief: { type: "boolean" } });
const { values, positionals } = parseArgs({ options, allowPositionals: true });
if (!process.env.NEWSSTAND_CLI) run("cargo", "build", "--locked", "--bin", "newsstand");
for (const subject of positionals.length ? positionals : SIZES) await benchmark(subject, values);
