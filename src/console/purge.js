// The Purge panel. It splits what the editor typed into a list, and the Worker decides what each item means.

import { attempt, confirmed } from "./actions.js";
import { change } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";

const KINDS = { paths: "By path", prefixes: "By prefix", tags: "By tag", everything: "Everything" };
/** A path may hold a space or a comma, so these divide a line only where another path or URL begins. */
const BETWEEN_PATHS = /[\s,;]*(?:\n|$)|[\s,;]+(?=\/|https?:\/\/)/;
const BETWEEN_TAGS = /[\s,]+/;

const list = h("textarea", { required: true, spellcheck: false, autocapitalize: "off", rows: 3 });
const kind = h(
  "select",
  { ariaLabel: "Purge by", onchange: () => (list.disabled = kind.value === "everything") },
  ...Object.entries(KINDS).map(([value, text]) => h("option", { value }, text)),
);
const soft = h("input", { type: "checkbox" });
const button = h("button.primary", {}, "Purge");

/** @param {Event} event */
function onsubmit(event) {
  event.preventDefault();
  /** @type {string[]} */
  const parts = list.value.split(kind.value === "tags" ? BETWEEN_TAGS : BETWEEN_PATHS);
  const items = parts.map((part) => part.trim()).filter(Boolean);
  const isEverything = kind.value === "everything";
  const what = isEverything ? "everything" : items.length > 5 ? plural(items.length, "item") : items.join(", ");
  attempt(button, `Purge ${what}`, async (report) => {
    const consequence = h("p", {}, "The origin will have to render every page again.");
    if (isEverything && !(await confirmed("Purge everything?", "Purge", consequence))) return;
    const answer = await change("POST", "purge", { [kind.value]: isEverything || items, soft: soft.checked });
    report(answer, `Purged ${what}.`);
  });
}

const form = h(
  "form.content",
  { onsubmit },
  h("div", {}, kind),
  h("label.field", {}, "What to purge, one on each line or with commas between", list),
  h("div.row", {}, h("label", {}, soft, " Soft: serve the old page while it refreshes"), button),
);

/** @type {import("./console.js").Panel} */
export const purge = async () => [form];
