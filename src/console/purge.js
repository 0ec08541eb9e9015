// The Purge panel. The Worker accepts a purge of anything, so the console first looks for one that would do nothing.

import { attempt } from "./actions.js";
import { isAddress, splitAddresses } from "./addresses.js";
import { change } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { VERBATIM, checkbox } from "./fields.js";
import { plural } from "./format.js";
import { resolve } from "./resolve.js";
import { hasPrefix, may } from "./session.js";

/** @import { Outcome } from "./actions.js" */

const BY_ADDRESS = { paths: "By path", prefixes: "By prefix" };
/** These could reach any page, so they are not for a token that has a prefix. */
const SITE_WIDE = { tags: "By tag", everything: "Everything" };
/** Each look-up is a request, and a longer list was hardly typed. */
const MOST_CHECKED = 50;
const MOST_NAMED = 5;

// The form outlasts the panel, so what was typed is still there after a visit to another.
const list = h("textarea", { required: true, rows: 3, ...VERBATIM });
const kind = h("select", { ariaLabel: "Purge by", onchange: () => (list.disabled = kind.value === "everything") });
const soft = checkbox("Soft: serve the old page while it refreshes");
const button = h("button.primary", {}, "Purge");

/** @type {(items: string[]) => string} */
const named = (items) => (items.length > MOST_NAMED ? plural(items.length, "item") : items.join(", "));

/** @type {(what: string, scopes: object) => Promise<Outcome>} */
async function send(what, scopes) {
  const answer = await change("POST", "purge", { ...scopes, soft: soft.input.checked });
  return { answer, text: answer.warnings?.length ? `Recorded a purge of ${what}.` : `Purged ${what}.` };
}

/** @type {(path: string) => Promise<boolean>} Whether any visitor may get the origin's page at a path. */
async function mayBeCached(path) {
  if (path.includes("*")) return true;
  const { kind, flags } = await resolve(path);
  return kind === "origin" || kind === "taken-down" || flags.length > 0;
}

/** @type {(paths: string[]) => Promise<Outcome>} */
async function purgePaths(paths) {
  if (!may("publish") || paths.length > MOST_CHECKED) return send(`any stored copy of ${named(paths)}`, { paths });
  const answers = await Promise.all(paths.map(mayBeCached));
  const cached = paths.filter((_, n) => answers[n]);
  const others = paths.filter((_, n) => !answers[n]);
  const useless = `The origin does not serve ${named(others)}, so there is no copy to purge. Files shows what does.`;
  if (!cached.length) throw new Error(useless);
  return { ...(await send(named(cached), { paths: cached })), warnings: [others.length > 0 && useless] };
}

/** @type {(tags: string[]) => Promise<Outcome>} */
function purgeTags(tags) {
  const path = tags.find(isAddress);
  if (path) throw new Error(`“${path}” is a path, but the menu says By tag. Choose By path.`);
  return send(`the tags ${named(tags)}`, { tags });
}

/** @returns {Promise<Outcome | null>} */
async function purgeTyped() {
  /** @type {string} */
  const typed = list.value;
  if (kind.value === "everything") {
    const details = [h("p", {}, "The origin will have to render every page again.")];
    const submit = () => send("everything", { everything: true });
    return ask({ question: "Purge everything?", verb: "Purge", propose: () => ({ details, submit }) });
  }
  if (kind.value === "tags") return purgeTags(typed.split(/[\s,]+/).filter(Boolean));
  const addresses = splitAddresses(typed);
  if (!addresses.length) throw new Error("Name something to purge.");
  if (kind.value === "paths") return purgePaths(addresses);
  return send(`the origin's pages under ${named(addresses)}`, { prefixes: addresses });
}

/** @param {Event} event */
function onsubmit(event) {
  event.preventDefault();
  attempt(button, "Purge", purgeTyped);
}

const form = h(
  "form.content",
  { onsubmit },
  h("div", {}, kind),
  h("label.field", {}, "What to purge, one on each line or with commas between", list),
  h("div.row", {}, soft.element, button),
);

export function purge() {
  const kinds = Object.entries(hasPrefix() ? BY_ADDRESS : { ...BY_ADDRESS, ...SITE_WIDE });
  if (!kind.length) kind.append(...kinds.map(([value, text]) => h("option", { value }, text)));
  return [form];
}
