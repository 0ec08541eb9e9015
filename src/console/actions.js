// What surrounds every change: the question before it, and the notice of how it went.

import { $, h } from "./dom.js";
import { showStatus } from "./status.js";

/** @typedef {(answer: any, text: string) => void} Report Announces a change, with `text` if it is live. */

const SUCCESS_MS = 8000;
const FADE_MS = 500;

/**
 * Adds a notice. A success leaves by itself, and the others stay until they are dismissed.
 * @type {(kind: "success" | "warning" | "error", text: string) => void}
 */
export function notify(kind, text) {
  // A notice keeps its place while it fades, so that a second tap cannot land on the control that takes that place.
  const remove = () =>
    (notice.animate({ opacity: 0 }, FADE_MS).onfinish = () => {
      if (notice.contains(document.activeElement)) $("page").focus({ preventScroll: true });
      notice.remove();
    });
  const dismiss = kind !== "success" && h("button", { onclick: remove }, "Dismiss");
  const notice = h(`div.row.${kind}`, { role: kind === "error" ? "alert" : null }, h("p", {}, text), dismiss);
  $("notices").prepend(notice);
  if (!dismiss) setTimeout(remove, SUCCESS_MS);
}

/**
 * Runs the work of a control, unless it is running already. A failure's notice begins with `subject`.
 * @type {(control: HTMLElement, subject: string, work: (report: Report) => Promise<unknown>) => Promise<void>}
 */
export async function attempt(control, subject, work) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  /** @type {Report} */
  const report = ({ isPending, warnings = [] }, text) => {
    if (isPending) notify("warning", `${subject}: saved, but not live until KV accepts it. The Worker keeps trying.`);
    for (const warning of warnings) notify("warning", `${subject}: ${warning}`);
    if (!isPending && !warnings.length) notify("success", text);
    showStatus();
  };
  await work(report).catch((error) => notify("error", `${subject}: ${error.message}`));
  control.ariaBusy = null;
}

/**
 * A button that attempts `work`. Its accessible name and its notices are `verb` followed by `object`.
 * @type {(verb: string, object: string, work: (report: Report) => Promise<unknown>) => HTMLElement}
 */
export function actionButton(verb, object, work) {
  const ariaLabel = `${verb} ${object}`;
  const button = h("button", { ariaLabel, onclick: () => attempt(button, ariaLabel, work) }, verb);
  return button;
}

/**
 * Asks a question in a modal dialog, and resolves to whether the editor agreed. Focus begins on Cancel, unless a
 * field has `autofocus`.
 * @type {(question: string, verb: string, ...details: import("./dom.js").Child[]) => Promise<boolean>}
 */
export function confirmed(question, verb, ...details) {
  const cancel = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Cancel");
  const buttons = h("div.buttons", {}, cancel, h("button.primary", { value: "yes" }, verb));
  const form = h("form", { method: "dialog" }, h("h2", {}, question), h("div.content", {}, ...details), buttons);
  const dialog = document.body.appendChild(h("dialog", { ariaLabel: question }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
