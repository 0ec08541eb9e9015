// What surrounds every change: it runs once at a time, its outcome is announced, and the screen is brought up to date.

import { $, focusOn, h } from "./dom.js";
import { withLocalTimes } from "./format.js";
import { clearNotice, notify } from "./notices.js";
import { refresh } from "./refresh.js";

/**
 * @typedef {object} Outcome
 * @property {string} text What has happened, once the change is live.
 * @property {{ isPending?: boolean, warnings?: string[] }} answer
 * @property {(string | false | undefined)[]} [warnings] The console's own, besides the answer's.
 */
/** @typedef {() => Promise<Outcome | null>} Work Gives null if there is nothing to announce. */

const PENDING = "saved, but not live until KV accepts it. The Worker keeps trying.";

/** @type {(subject: string, outcome: Outcome) => void} */
function announce(subject, { text, answer, warnings = [] }) {
  const cautions = [...(answer.warnings ?? []).map(withLocalTimes), ...warnings].filter(Boolean);
  const announceLive = () => notify(subject, cautions.length ? "warning" : "success", [text, ...cautions].join(" "));
  if (answer.isPending) notify(subject, "warning", [`${subject}: ${PENDING}`, ...cautions].join(" "), announceLive);
  else announceLive();
}

/**
 * Runs the work of a control, unless it is running already. A failure's notice begins with `subject`.
 * @type {(control: HTMLElement, subject: string, work: Work) => Promise<void>}
 */
export async function attempt(control, subject, work) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    const outcome = await work();
    if (outcome) announce(subject, outcome);
  } catch (error) {
    notify(subject, "error", `${subject}: ${/** @type {Error} */ (error).message}`);
  }
  // A refusal often means that the screen is out of date, so it is refreshed whatever the outcome.
  const refreshed = refresh();
  control.ariaBusy = null;
  await refreshed;
  if (document.activeElement === document.body) focusOn($("panel"));
}

/**
 * A button that attempts `work`. Its accessible name and its notices are `verb` followed by `object`.
 * @type {(verb: string, object: string, work: Work) => HTMLElement}
 */
export function actionButton(verb, object, work) {
  const ariaLabel = `${verb} ${object}`;
  const onclick = () => {
    clearNotice(ariaLabel);
    attempt(button, ariaLabel, work);
  };
  const button = h("button", { type: "button", ariaLabel, onclick }, verb);
  return button;
}
