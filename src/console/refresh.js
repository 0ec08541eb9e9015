// When the console reads again. Every request counts against the plan's quota, so a hidden tab asks for nothing.

import { get } from "./api.js";
import { updatePanel } from "./live.js";
import { announceWritten } from "./notices.js";
import { showStatus, showUnknownStatus } from "./status.js";

/** @import { Status } from "./replies.js" */

const IDLE_S = 60;
/** While a write to KV is waiting, or a purge is failing. */
const BUSY_S = 5;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
let newestRequest = 0;

/** @type {(status: Status) => number} A launch is looked at a second after its time. */
function secondsUntilNext({ pending_writes, pending_purges, scheduled }) {
  const isBusy = pending_writes.length > 0 || pending_purges.some((job) => job.failures > 0);
  const launches = scheduled.map(({ at }) => at + 1 - Date.now() / 1000).filter((seconds) => seconds > 0);
  return Math.min(isBusy ? BUSY_S : IDLE_S, ...launches);
}

function refreshIfVisible() {
  if (!document.hidden) refresh();
}

/** Reads the status, and sets the time of the next refresh. */
export async function refreshStatus() {
  const request = ++newestRequest;
  /** @type {Status | Error} */
  const status = await get("status").catch((error) => error);
  if (request !== newestRequest) return;
  clearTimeout(timer);
  timer = setTimeout(refreshIfVisible, 1000 * (status instanceof Error ? IDLE_S : secondsUntilNext(status)));
  if (status instanceof Error) return showUnknownStatus(status);
  showStatus(status);
  if (!status.pending_writes.length) announceWritten();
}

export async function refresh() {
  await Promise.all([refreshStatus(), updatePanel()]);
}

export function refreshOnReturn() {
  document.addEventListener("visibilitychange", refreshIfVisible);
}
