// Measuring. Rivals take turns within each round, so that a machine whose speed drifts favours none of them.
import { execFile, execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** @typedef {import("../scripts/client.mjs").Client} Client */
/**
 * How much to measure.
 * @typedef {object} Effort
 * @property {number} rounds
 * @property {number} seconds Of load, in each round.
 * @property {number[]} files The sizes of site to compare, smallest first.
 * @property {number} soak Requests.
 * @property {number[]} megabytes The sizes of large file to compare.
 */
/**
 * @typedef {object} Bench
 * @property {import("../tests/miniflare/harness.mjs").Scope} scope Ends with the section.
 * @property {Effort} effort
 * @property {(files: number) => Promise<import("../tests/miniflare/harness.mjs").Site>} siteOf Shared by sections.
 * @property {string} [folder] A real site.
 */

export const CONNECTIONS = 16;

/** @param {number[]} values */
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/**
 * The median of the rounds' own ratios.
 * @param {number[]} ours
 * @param {number[]} theirs
 */
export const ratio = (ours, theirs) => median(ours.map((value, round) => value / theirs[round])).toFixed(2);

/**
 * As `ratio`, with the range of the middle half of the rounds.
 * @param {number[]} ours
 * @param {number[]} theirs
 */
export function ratioWithRange(ours, theirs) {
  const sorted = ours.map((value, round) => value / theirs[round]).sort((a, b) => a - b);
  const quarter = sorted.length >> 2;
  return `${median(sorted).toFixed(2)} (${sorted[quarter].toFixed(2)} to ${sorted[sorted.length - 1 - quarter].toFixed(2)})`;
}

/** @param {number} value */
export const whole = (value) => Math.round(value).toLocaleString("en");

/**
 * Gives each rival's figure in each round. A first round warms up, and is dropped.
 * @template T
 * @param {number} rounds
 * @param {T[]} rivals
 * @param {(rival: T) => Promise<number>} measure
 */
export async function alternate(rounds, rivals, measure) {
  const figures = rivals.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round <= rounds; round++) {
    for (const [n, rival] of rivals.entries()) figures[n].push(await measure(rival));
  }
  return figures.map((each) => each.slice(1));
}

/**
 * Milliseconds to fetch `path`, which must give `page`.
 * @param {Client} client
 * @param {string} path
 * @param {string} page
 */
export async function timeOf(client, path, page) {
  const began = performance.now();
  const { status, text } = await client.get(path);
  const elapsed = performance.now() - began;
  if (text !== page) throw new Error(`${path} answered ${status} with something else: ${text.slice(0, 200)}`);
  return elapsed;
}

/** The milliseconds of CPU that this process's newest workerd has used, once its background work has ended. */
export async function workerdCpu() {
  if (process.platform !== "linux") throw new Error("This section needs Linux, whose scheduler gives a thread's CPU time.");
  const pid = String(execFileSync("pgrep", ["-n", "-P", `${process.pid}`, "workerd"])).trim();
  await sleep(100);
  return parseInt(readFileSync(`/proc/${pid}/task/${pid}/schedstat`, "utf8")) / 1e6;
}

/**
 * Runs wrk, and throws if a request failed.
 * @param {URL} url
 * @param {{ seconds: number, headers?: Record<string, string>, script?: string, args?: string[] }} options
 */
export async function load(url, { seconds, headers = {}, script, args = [] }) {
  const { stdout } = await promisify(execFile)("wrk", [
    ...["--threads=1", `--connections=${CONNECTIONS}`, `--duration=${seconds}s`, "--timeout=30s"],
    ...Object.entries(headers).map(([name, value]) => `--header=${name}: ${value}`),
    ...(script ? [`--script=${join(import.meta.dirname, script)}`] : []),
    ...[url.href, "--", ...args],
  ]).catch((error) => {
    throw error.code === "ENOENT"
      ? new Error("This section needs wrk: `apt install wrk` or `brew install wrk`.")
      : error;
  });
  const figure = (/** @type {RegExp} */ pattern) => Number(stdout.match(pattern)?.[1] ?? 0);
  // wrk counts every 4xx as a failure. A script that asks for some says how many it got.
  if (figure(/Non-2xx or 3xx responses: (\d+)/) > figure(/Expected 404s: (\d+)/) || stdout.includes("Socket errors")) {
    throw new Error(`Requests failed under load:\n${stdout}`);
  }
  return { requests: figure(/(\d+) requests in/), rate: figure(/Requests\/sec:\s+([\d.]+)/) };
}

/**
 * Prints a Markdown table, whose first row is its head.
 * @param {string} caption
 * @param {(string | number)[][]} rows
 */
export function table(caption, [head, ...body]) {
  const lines = [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`);
  console.log(`\n${caption}\n\n${lines.join("\n")}`);
}
