// The Takedowns panel: the paths that answer 410 whatever is published, and adding and ending one.

import { actionButton, attempt } from "./actions.js";
import { pathOf } from "./addresses.js";
import { change, get, withQuery } from "./api.js";
import { ask } from "./dialog.js";
import { h, quiet } from "./dom.js";
import { VERBATIM, messageField } from "./fields.js";
import { date, facts, who } from "./format.js";
import { liveList } from "./lists.js";
import { resolve } from "./resolve.js";
import { note } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Note } from "./replies.js" */
/** @typedef {{ path: string, date: number } & Note} Takedown */

const EFFECT = "A takedown answers 410 by every spelling, in previews and after any publish or restore, until it is ended.";

/** @type {() => Promise<Takedown[]>} */
const readTakedowns = async () => (await get("takedowns")).takedowns;

/**
 * @param {string} path Written as a route's.
 * @param {string} [caution]
 * @returns {Promise<Outcome | null>}
 */
export function takeDown(path, caution) {
  const message = messageField();
  const submit = async () => {
    const answer = await change("POST", "takedowns", { path, ...note(message.read()) });
    return { answer, text: `Took down ${path}.`, warnings: [caution] };
  };
  const propose = async () => {
    if ((await readTakedowns()).some((other) => other.path === path)) throw new Error("It is taken down already.");
    return { details: [h("p", {}, EFFECT), caution && h("p.advice", {}, caution)], submit };
  };
  return ask({ question: `Take down ${path}?`, verb: "Take down", propose, fields: [message.element] });
}

/** @type {(typed: string) => Promise<Outcome | null>} Takes down the content that an address leads to, or a pattern. */
async function takeDownAddress(typed) {
  if (typed.includes("*")) return takeDown(pathOf(typed));
  const { kind, path, file, location } = await resolve(typed);
  if (kind === "redirect" && !file) throw new Error(`It only redirects to ${location}. Name the page to take down.`);
  if (kind === "taken-down") throw new Error("It is taken down already.");
  if (kind === "not-found") return takeDown(path, "Nothing is served there at present, so check the spelling.");
  return takeDown(file ?? path);
}

/** @type {(path: string) => Promise<Outcome | null>} */
function end(path) {
  const details = [h("p", {}, "Whatever is published there is served again.")];
  const submit = async () => {
    const answer = await change("DELETE", withQuery("takedowns", { path, ...note() }));
    return { answer, text: `Ended the takedown of ${path}.` };
  };
  return ask({ question: `End the takedown of ${path}?`, verb: "End", propose: () => ({ details, submit }) });
}

/** @param {Takedown} takedown */
function row(takedown) {
  const { path, message } = takedown;
  const byline = h("small", {}, facts(who(takedown), date(takedown.date)));
  const about = h("div", {}, h("code", {}, path), message && h("p", {}, message), byline);
  const button = actionButton("End", `the takedown of ${path}`, () => end(path));
  return h("li.item.row", {}, about, button);
}

export async function takedowns() {
  const placeholder = "An address, or a pattern such as /leak/*";
  const input = h("input", { ariaLabel: "What to take down", placeholder, required: true, ...VERBATIM });
  const button = h("button", {}, "Take down");
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    attempt(button, "Take down", async () => {
      const outcome = await takeDownAddress(input.value.trim());
      if (outcome) input.value = "";
      return outcome;
    });
  };
  const list = await liveList({ read: readTakedowns, count: 20, row, ifEmpty: "Nothing is taken down." });
  return [h("form.row", { onsubmit }, input, button), quiet(EFFECT), list];
}
