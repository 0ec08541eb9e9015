// The Audit panel: each change of the last 90 days, with the token that made it.

import { items } from "./api.js";
import { h } from "./dom.js";
import { exactTime, facts, who } from "./format.js";
import { liveList } from "./lists.js";

/** @import { Note } from "./replies.js" */

/** @param {{ date: number, action: string, target: string } & Note} event */
function row(event) {
  return h(
    "li.item",
    {},
    h("p", {}, h("b", {}, event.action), " ", event.target !== event.action && h("code", {}, event.target)),
    event.message && h("p", {}, event.message),
    h("small", {}, facts(who(event), exactTime(event.date))),
  );
}

export async function audit() {
  const ifEmpty = "Nothing has changed in the last 90 days.";
  return [await liveList({ read: () => items("audit", "events"), count: 25, row, ifEmpty })];
}
