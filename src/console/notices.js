// Says how each change went. A subject has one notice, so a retry replaces its own error. The bar shows the newest
// success and the newest warning or error, and the others wait behind that one.

import { $, focusOn, h } from "./dom.js";

/** @typedef {"success" | "warning" | "error"} Kind */

const SUCCESS_MS = 8000;
const FADE_MS = 500;

/** @type {Map<string, { element: HTMLElement, onceWritten?: () => void }>} By subject. */
const notices = new Map();

function countWaiting() {
  const buttons = $("notices").querySelectorAll("button");
  if (buttons.length) buttons[0].textContent = buttons.length > 1 ? `Next (${buttons.length - 1})` : "Dismiss";
}

/** @param {HTMLElement} element */
function remove(element) {
  if (element.contains(document.activeElement)) focusOn($("page"));
  element.remove();
  for (const [subject, notice] of notices) if (notice.element === element) notices.delete(subject);
  countWaiting();
}

/** @param {string} subject */
export function clearNotice(subject) {
  const notice = notices.get(subject);
  if (notice) remove(notice.element);
}

/**
 * Adds a notice. A success leaves by itself, and the others stay until they are dismissed or replaced.
 * @param {string} subject
 * @param {Kind} kind
 * @param {string} text
 * @param {() => void} [onceWritten] Called once the Worker has no write waiting, if the notice is still there.
 */
export function notify(subject, kind, text, onceWritten) {
  // A notice keeps its place while it fades, so that a second tap cannot land on the control that takes that place.
  const fade = () => (element.animate({ opacity: 0 }, FADE_MS).onfinish = () => remove(element));
  const dismiss = kind !== "success" && h("button", { onclick: fade });
  const element = h(`div.row.${kind}`, { role: kind === "error" ? "alert" : null }, h("p", {}, text), dismiss);
  clearNotice(subject);
  notices.set(subject, { element, onceWritten });
  $("notices").prepend(element);
  countWaiting();
  if (!dismiss) setTimeout(fade, SUCCESS_MS);
}

/** Tells the notices of changes that were not yet live that KV has taken them. */
export function announceWritten() {
  for (const { onceWritten } of [...notices.values()]) onceWritten?.();
}
