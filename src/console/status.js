// The status bar: how long the last change needs to hold everywhere, and whatever needs attention.

import { $, h } from "./dom.js";
import { exactTime, facts, plural, withLocalTimes } from "./format.js";

/** @import { Job, Status } from "./replies.js" */

const WINDOW_S = 90;
/** A put takes two KV writes: the file and the index. */
const FEWEST_WRITES = 2;
const SPENT = "Publishing is refused until 00:00 UTC, because its share of today's KV writes is spent.";

/** @type {ReturnType<typeof setTimeout> | undefined} */
let countdown;

/** @param {Job} job */
function describeJob({ key, target, failures, error, retry_in_s }) {
  const what = key ? `Writing ${key} to KV` : `A purge of the cache in front (${target})`;
  if (!failures) return `${what} is due in ${retry_in_s} s.`;
  return `${what} has failed ${plural(failures, "time")}: ${error}. The next try is in ${retry_in_s} s.`;
}

/**
 * Lists the details. A new problem opens them, except on a phone, where they would crowd out the panel.
 * @type {(problems: string[], notes: string[]) => void}
 */
function showDetails(problems, notes) {
  const isWorse = problems.length > $("details").querySelectorAll(".failed").length;
  $("details").replaceChildren(
    ...problems.map((text) => h("li.failed", {}, text)),
    ...notes.map((text) => h("li.quiet", {}, text)),
  );
  $("problems").textContent = problems.length ? plural(problems.length, "problem") : "";
  if (isWorse && matchMedia("(min-width: 48rem)").matches) $("status").open = true;
}

/** @param {number | null} windowS What was left of the window when the status was read. */
function countDown(windowS) {
  clearTimeout(countdown);
  if (windowS === null) {
    $("window").textContent = "The last change is saved, but not yet in KV";
    $("spread").value = 0;
    return;
  }
  const end = Date.now() + windowS * 1000;
  const tick = () => {
    const left = Math.max(0, Math.ceil((end - Date.now()) / 1000));
    $("window").textContent = left ? `The last change holds everywhere in ${left} s` : "Every change holds everywhere";
    $("spread").value = WINDOW_S - left;
    if (left) countdown = setTimeout(tick, 1000);
  };
  tick();
}

/** @param {Error} error */
export function showUnknownStatus(error) {
  clearTimeout(countdown);
  $("window").textContent = "The status is unknown";
  showDetails([`Status: ${error.message}`], []);
}

/** @param {Status} status */
export function showStatus(status) {
  const { files, plan, build, writes_left } = status;
  const jobs = [...status.pending_writes, ...status.pending_purges];
  const failures = jobs.filter((job) => job.failures > 0).map(describeJob);
  const problems = [...failures, ...status.warnings.map(withLocalTimes)];
  if (writes_left !== null && writes_left < FEWEST_WRITES) problems.push(SPENT);
  const writes = writes_left !== null && `${plural(writes_left, "write")} left for publishing`;
  showDetails(problems, [
    ...jobs.filter((job) => job.failures === 0).map(describeJob),
    ...status.scheduled.map(({ name, draft, at }) => `The draft ${name ?? draft} goes live at ${exactTime(at)}.`),
    facts(plural(files, "file"), `${plan} plan`, writes, `build ${build}`),
  ]);
  countDown(status.window_s);
}
