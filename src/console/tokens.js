// The Tokens panel: making, listing and revoking named tokens. A new token is shown once, and then leaves the page.

import { actionButton } from "./actions.js";
import { change, get } from "./api.js";
import { ask, tell } from "./dialog.js";
import { h, quiet } from "./dom.js";
import { VERBATIM, checkbox, textField, timeField } from "./fields.js";
import { date, expiry, facts } from "./format.js";
import { liveList } from "./lists.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Ability, Token } from "./replies.js" */

/** @type {Record<Ability, string>} */
const ABILITIES = {
  preview: "make and preview drafts of its own",
  publish: "publish, restore, take down and purge",
  flags: "change single flags",
  purge: "purge the origin cache",
  app: "make sessions and evaluate private flags",
  admin: "do everything",
};

/** @type {(name: string, token: string) => Promise<unknown>} */
function showOnce(name, token) {
  const field = h("textarea", { ariaLabel: "The new token", value: token, readOnly: true, rows: 2, autofocus: true });
  field.onfocus = () => field.select();
  return tell(`The token ${name}`, h("p", {}, "Copy it now. It cannot be shown again."), field);
}

/** @returns {Promise<Outcome | null>} */
async function create() {
  const name = textField("Name", { required: true, autofocus: true, ...VERBATIM });
  const boxes = Object.entries(ABILITIES).map(([value, meaning]) => checkbox(`${value}: ${meaning}`, { value }));
  const source = textField("Only this source (optional)", VERBATIM);
  const prefix = textField("Only under this prefix (optional)", { placeholder: "/blog", ...VERBATIM });
  const expires = timeField("Expires, if ever");
  const submit = async () => {
    const can = boxes.filter(({ input }) => input.checked).map(({ input }) => input.value);
    if (!can.length) throw new Error("Tick something that it may do.");
    const limits = { source: source.read() || undefined, prefix: prefix.read() || undefined, expires: expires.read() };
    return change("POST", "tokens", { name: name.read(), can, ...limits });
  };
  const abilities = h("fieldset", {}, h("legend", {}, "It may"), ...boxes.map(({ element }) => element));
  const fields = [name.element, abilities, source.element, prefix.element, expires.element];
  const made = await ask({ question: "A new token", verb: "Create", propose: () => ({ details: [], submit }), fields });
  if (!made) return null;
  const { token, ...answer } = made;
  await showOnce(answer.name, token);
  return { answer, text: `Created the token ${answer.name}.` };
}

/** @type {(name: string) => Promise<Outcome | null>} */
function revoke(name) {
  const details = [h("p", {}, "Whatever uses it can change nothing from this moment. This cannot be undone.")];
  const submit = async () => {
    const answer = await change("DELETE", `tokens/${encodeURIComponent(name)}`);
    return { answer, text: `Revoked the token ${name}.` };
  };
  return ask({ question: `Revoke the token ${name}?`, verb: "Revoke", propose: () => ({ details, submit }) });
}

/** @param {Token} token */
function row({ name, can, source, prefix, expires, created }) {
  const scope = facts(can.join(", "), source && `source ${source}`, prefix && `under ${prefix}`);
  const life = facts(`created ${date(created)}`, expiry(expires));
  const about = h("div", {}, h("b", {}, name), h("p", {}, scope), h("small", {}, life));
  const button = actionButton("Revoke", name, () => revoke(name));
  return h("li.item.row", {}, about, button);
}

export async function tokens() {
  const read = async () => /** @type {Token[]} */ ((await get("tokens")).tokens);
  const advice = quiet("Give each person and pipeline a token, so that the history says who acted.");
  return [
    h("div.row", {}, advice, actionButton("Create", "a token", create)),
    await liveList({ read, count: 50, row, ifEmpty: "There are no named tokens." }),
  ];
}
