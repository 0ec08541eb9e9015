// The Flags panel. The Worker edits the newest config, one field of one flag at a time, so other people's edits are kept.

import { actionButton, attempt } from "./actions.js";
import { change, get, withQuery } from "./api.js";
import { ask } from "./dialog.js";
import { h, longText } from "./dom.js";
import { messageField } from "./fields.js";
import { date, facts } from "./format.js";
import { liveList } from "./lists.js";
import { note } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Flag } from "./replies.js" */

const STILL_EXPIRED =
  "It is still off, because it inherits an expiry from the config's metadata. Change that with `newsstand config set`.";
const OFF = "No visitor gets it while the flag is off.";
const TARGETED = "Its targeting rule still decides for every visitor that it covers. End split gives everyone one variant.";

/** @type {() => Promise<Flag[]>} */
const readFlags = async () => (await get("flags")).flags;

/** @type {(flag: Flag) => "flag" | "boolean" | "constant"} Decides which controls a row has. */
const typeOf = ({ kind, json }) => (kind === "constant" && ["true", "false"].includes(json) ? "boolean" : kind);

/** @type {(flag: Flag) => boolean} */
const isOn = (flag) => (flag.kind === "flag" ? flag.state === "enabled" && !flag.expired : flag.json === "true");

/** @type {(flag: Flag, message?: string) => string} */
const routeOf = ({ key }, message) => withQuery(`flags/${encodeURIComponent(key)}`, note(message));

/** @type {(shown: Flag) => Promise<Flag>} The flag as it is now. An edit of one that has gone would create it. */
async function reread(shown) {
  const flag = (await readFlags()).find(({ key }) => key === shown.key);
  if (!flag || typeOf(flag) !== typeOf(shown)) throw new Error("Someone has removed or redefined it.");
  return flag;
}

/** @type {(shown: Flag, to: "on" | "off") => Promise<Outcome>} */
async function switchTo(shown, to) {
  const flag = await reread(shown);
  const enabled = to === "on";
  if (isOn(flag) === enabled) return { answer: {}, text: `Someone had already switched ${flag.key} ${to}.` };
  const revives = enabled && flag.expired;
  const edit = flag.kind === "flag" ? { enabled, drop_expiry: revives } : { value: `${enabled}` };
  const answer = await change("PATCH", routeOf(flag), edit);
  if (revives && (await reread(flag)).expired) throw new Error(STILL_EXPIRED);
  return { answer, text: `Switched ${flag.key} ${to}.` };
}

/** @type {(shown: Flag, value: string) => Promise<Outcome>} */
async function saveDefault(shown, value) {
  const flag = await reread(shown);
  const answer = await change("PATCH", routeOf(flag), { value });
  const warning = isOn(flag) ? flag.targeting && TARGETED : OFF;
  return { answer, text: `The default variant of ${flag.key} is now ${value}.`, warnings: [warning] };
}

/** @type {(flag: Flag, properties: object) => HTMLSelectElement} */
function variantMenu(flag, properties) {
  const menu = h("select", properties, ...flag.variants.map(({ name }) => h("option", { value: name }, name)));
  menu.value = flag.default;
  return menu;
}

/** @type {(shown: Flag) => Promise<Outcome | null>} */
function endSplit(shown) {
  const menu = variantMenu(shown, { required: true });
  const message = messageField();
  const submit = async () => {
    const flag = await reread(shown);
    const { value } = menu;
    const answer = await change("PATCH", routeOf(flag, message.read()), { value, drop_targeting: true });
    return { answer, text: `Ended the split of ${flag.key}, in favour of ${value}.`, warnings: [!isOn(flag) && OFF] };
  };
  const details = [h("p", {}, "This removes its whole targeting rule, so that every visitor gets one variant.")];
  const fields = [h("label.field", {}, "The variant for everyone", menu), message.element];
  const question = `End the split of ${shown.key}?`;
  return ask({ question, verb: "End split", propose: () => ({ details, submit }), fields });
}

/** @type {(flag: Flag) => Promise<Outcome | null>} */
function remove(flag) {
  const message = messageField();
  const submit = async () => {
    const answer = await change("DELETE", routeOf(flag, message.read()));
    return { answer, text: `Removed ${flag.key}.` };
  };
  const details = [h("p", {}, "Each client gets the default in its own code, and a route that names it has no effect.")];
  const question = `Remove ${flag.key}?`;
  return ask({ question, verb: "Remove", propose: () => ({ details, submit }), fields: [message.element] });
}

/** @param {Flag} flag */
function switchOf(flag) {
  const onclick = async (/** @type {Event} */ event) => {
    if (toggle.ariaBusy) return event.preventDefault();
    await attempt(toggle, `Flag ${flag.key}`, () => switchTo(flag, toggle.checked ? "on" : "off"));
    // If the flag has changed, its row has been replaced.
    toggle.checked = isOn(flag);
  };
  const toggle = h("input", { type: "checkbox", role: "switch", ariaLabel: flag.key, checked: isOn(flag), onclick });
  return toggle;
}

/** @param {Flag} flag */
function defaultControls(flag) {
  const onchange = () => (save.ariaDisabled = `${!menu.value || menu.value === flag.default}`);
  const menu = variantMenu(flag, { ariaLabel: `Default variant of ${flag.key}`, onchange });
  const onclick = () => {
    if (save.ariaDisabled !== "true") attempt(save, `Flag ${flag.key}`, () => saveDefault(flag, menu.value));
  };
  const save = h("button", { ariaLabel: `Save the default variant of ${flag.key}`, onclick }, "Save");
  onchange();
  return [menu, save];
}

/** @param {Flag} flag */
const describe = (flag) =>
  facts(
    isOn(flag) ? "enabled" : "disabled",
    flag.targeting && "split or targeted",
    flag.public && "public",
    flag.expires && `${flag.expired ? "expired" : "expires"} ${date(flag.expires)}`,
  );

/** @param {Flag} flag */
function row(flag) {
  const isFlag = flag.kind === "flag";
  const about = h("div", {}, h("code", {}, flag.key), isFlag ? h("small", {}, describe(flag)) : longText(flag.json));
  const controls = h(
    "div.buttons",
    {},
    flag.targeting && actionButton("End split", `of ${flag.key}`, () => endSplit(flag)),
    ...(isFlag ? defaultControls(flag) : []),
    typeOf(flag) !== "constant" && switchOf(flag),
    actionButton("Remove", flag.key, () => remove(flag)),
  );
  return h("li.item.row", {}, about, controls);
}

export async function flags() {
  const ifEmpty = "There are no flags yet.";
  return [await liveList({ read: readFlags, count: 50, row, id: ({ key }) => key, ifEmpty })];
}
