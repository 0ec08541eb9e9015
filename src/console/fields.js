// The fields of the console's dialogs. Each gives its element, and a way to read it.

import { h } from "./dom.js";
import { exactTime, hasPassed } from "./format.js";

/** @type {(label: string, properties?: object) => { element: HTMLElement, read: () => string }} */
export function textField(label, properties) {
  const input = h("input", properties);
  return { element: h("label.field", {}, label, input), read: () => input.value.trim() };
}

/** For a path or a name, which a phone must not correct. */
export const VERBATIM = { autocapitalize: "off", spellcheck: false };

/** The message that a change leaves in the history. */
export const messageField = () => textField("Why (optional)", { maxLength: 250 });

/** @type {(label: string, properties?: object) => { element: HTMLElement, input: HTMLInputElement }} */
export function checkbox(label, properties) {
  const input = h("input", { type: "checkbox", ...properties });
  return { element: h("label.check", {}, input, h("span", {}, label)), input };
}

export const withdrawAssetsField = () =>
  checkbox("Withdraw removed scripts, styles and images at once. Otherwise they stay public for a day, for open pages.");

/**
 * Whether the browser's zone has a local time. `Date` moves one that a clock change skips, and says nothing.
 * @param {string} local As a `datetime-local` field gives it.
 */
function exists(local) {
  const time = new Date(local);
  return time.getTime() - time.getTimezoneOffset() * 60_000 === Date.parse(`${local}Z`);
}

/**
 * A time to come, typed in the browser's zone and echoed in UTC. It reads as Unix seconds.
 * @type {(label: string, properties?: object) => { element: HTMLElement, read: () => number | undefined }}
 */
export function timeField(label, properties) {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const read = () => (input.value ? new Date(input.value).getTime() / 1000 : undefined);
  const objection = () => {
    if (input.value && !exists(input.value)) return `The clocks skip that time in ${timeZone}. Choose another.`;
    return hasPassed(read()) ? "Choose a time in the future." : "";
  };
  const oninput = () => {
    const time = read();
    input.setCustomValidity(objection());
    echo.value = objection() || (time ? exactTime(time) : "");
  };
  const input = h("input", { type: "datetime-local", step: 1, max: "9999-12-31T23:59", oninput, ...properties });
  const echo = h("output.quiet");
  return { element: h("div.field", {}, h("label.field", {}, `${label} (${timeZone})`, input), echo), read };
}
