// `npm run bench -- [section ...] [--rounds N] [--files N,N] [--site folder] [--quick]` prints Markdown tables.
// `--quick` only shows that a section runs.
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { run as execute, stop } from "../scripts/setup.mjs";
import { answers } from "./answers.mjs";
import { cleanUp } from "./clean-up.mjs";
import { cold } from "./cold.mjs";
import { crawl } from "./crawl.mjs";
import { firstVisit } from "./first-visit.mjs";
import { largeFiles } from "./large-files.mjs";
import { memory } from "./memory.mjs";
import { rates } from "./rates.mjs";
import { reads } from "./reads.mjs";
import { scale } from "./scale.mjs";
import { startSite } from "./sites.mjs";
import { startUp } from "./start-up.mjs";
import { views } from "./views.mjs";

/** @type {Record<string, (bench: import("./measure.mjs").Bench) => Promise<void>>} */
const SECTIONS = {
  views,
  cold,
  "start-up": startUp,
  "first-visit": firstVisit,
  reads,
  rates,
  answers,
  scale,
  memory,
  "large-files": largeFiles,
  "clean-up": cleanUp,
  crawl,
};
const NEED_A_SITE = ["views", "crawl"];
const FULL = { rounds: 15, seconds: 1, files: [25, 2500, 25_000], soak: 1_000_000, megabytes: [100, 500] };
const QUICK = { rounds: 1, seconds: 1, files: [25, 500], soak: 10_000, megabytes: [30] };

/**
 * Runs `job`, then the clean-ups that it asked for.
 * @param {(scope: import("../tests/miniflare/harness.mjs").Scope) => Promise<void>} job
 */
async function within(job) {
  /** @type {(() => unknown)[]} */
  const cleanups = [];
  try {
    await job({ after: (cleanup) => cleanups.unshift(cleanup) });
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

const { values, positionals } = parseArgs({
  options: { quick: { type: "boolean" }, rounds: { type: "string" }, files: { type: "string" }, site: { type: "string" } },
  allowPositionals: true,
});
const usual = values.quick ? QUICK : FULL;
const files = values.files?.split(",").map(Number) ?? usual.files;
const effort = { ...usual, files, rounds: Number(values.rounds ?? usual.rounds) };
if (!files.every((count) => Number.isInteger(count) && count > 0)) stop("--files takes sizes of site, such as 25,2500.");
if (!Number.isInteger(effort.rounds) || effort.rounds < 1) stop("--rounds takes a whole number from 1 up.");
const unknown = positionals.find((name) => !Object.hasOwn(SECTIONS, name));
if (unknown) stop(`There is no section "${unknown}". Choose from: ${Object.keys(SECTIONS).join(", ")}.`);

if (!process.env.NEWSSTAND_CLI) execute("cargo", "build", "--locked", "--bin", "newsstand");
console.log(`${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB.`);
console.log("Local KV is SQLite in the same process, so rates and times are not production's. Counts of reads are.");

await within(async (run) => {
  /** @type {Record<number, ReturnType<typeof startSite>>} */
  const sites = {};
  const siteOf = (/** @type {number} */ files) => (sites[files] ??= startSite(run, files));
  const all = Object.keys(SECTIONS).filter((name) => values.site || !NEED_A_SITE.includes(name));
  for (const name of positionals.length ? positionals : all) {
    await within((scope) => SECTIONS[name]({ scope, effort, siteOf, folder: values.site }));
  }
});
