// The status bar: how long the last change needs to hold everywhere, and whatever needs attention.

import { get } from "./api.js";
import { $, h } from "./dom.js";
import { exactTime, facts, plural } from "./format.js";

const WINDOW_S = 90;
const POLL_S = 5;
/** A put takes two KV writes: the file and the index. */
const FEWEST_WRITES = 2;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
let newestRequest = 0;
let problemCount = 0;

/** @type {(what: string, job: any) => string} */
const describeJob = (what, { failures, error, retry_in_s }) =>
  failures
    ? `${what} has failed ${plural(failures, "time")}: ${error}. The next try is in ${retry_in_s} s.`
    : `${what} is due in ${retry_in_s} s.`;

/**
 * Lists the details, and opens them if there is a new problem.
 * @type {(problems: string[], notes: string[]) => void}
 */
function showDetails(problems, notes) {
  $("details").replaceChildren(
    ...problems.map((text) => h("li.failed", {}, text)),
    ...notes.map((text) => h("li.quiet", {}, text)),
  );
  $("problems").textContent = problems.length ? plural(problems.length, "problem") : "";
  if (problems.length > problemCount) $("status").open = true;
  problemCount = problems.length;
}

/**
 * Shows the status, which is fetched unless it is given. Every request counts against the plan's quota, so it is
 * fetched again only while a job is waiting and the page is visible.
 * @param {any} [known]
 */
export async function showStatus(known) {
  const request = ++newestRequest;
  const status = known ?? (await get("status").catch((error) => error));
  if (request !== newestRequest) return;
  clearTimeout(timer);
  if (status instanceof Error) {
    $("window").textContent = "The status is unknown";
    return showDetails([`Status: ${status.message}`], []);
  }

  const { files, plan, build, writes_left, window_s } = status;
  const jobs = [
    ...status.pending_writes.map((/** @type {any} */ job) => [`Writing ${job.key} to KV`, job]),
    ...status.pending_purges.map((/** @type {any} */ job) => [`A purge of the cache in front (${job.target})`, job]),
  ];
  const describeJobs = (/** @type {boolean} */ failing) =>
    jobs.filter(([, job]) => job.failures > 0 === failing).map(([what, job]) => describeJob(what, job));
  const isSpent = writes_left !== null && writes_left < FEWEST_WRITES;
  showDetails(
    [
      ...describeJobs(true),
      ...status.missing_secrets.map((/** @type {string} */ name) => `The secret ${name} is not set.`),
      ...status.warnings,
      ...(isSpent ? ["Publishing is refused until 00:00 UTC, because its share of today's KV writes is spent."] : []),
    ],
    [
      ...describeJobs(false),
      ...status.scheduled.map(
        (/** @type {any} */ { name, draft, at }) => `The draft ${name ?? draft} goes live at ${exactTime(at)}.`,
      ),
      facts(
        plural(files, "file"),
        `${plan} plan`,
        writes_left !== null && `${plural(writes_left, "write")} left for publishing`,
        `build ${build}`,
      ),
    ],
  );

  const received = Date.now();
  const tick = () => {
    const elapsed = Math.floor((Date.now() - received) / 1000);
    const left = window_s === null ? WINDOW_S : Math.max(0, window_s - elapsed);
    const progress = left ? `The last change holds everywhere in ${left} s` : "Every change holds everywhere";
    $("window").textContent = window_s === null ? "The last change is saved, but not yet in KV" : progress;
    $("spread").value = WINDOW_S - left;
    if (jobs.length && elapsed >= POLL_S && !document.hidden) showStatus();
    else if (left || jobs.length) timer = setTimeout(tick, 1000);
  };
  tick();
}
