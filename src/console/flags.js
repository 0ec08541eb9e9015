// The Flags panel. The Worker edits the config, one field of one flag at a time. After a save only that flag's row is
// updated, and in place, so no control moves or changes under the editor.

import { attempt } from "./actions.js";
import { change, get } from "./api.js";
import { h, longText, pagedList } from "./dom.js";
import { date, facts } from "./format.js";

const STILL_EXPIRED =
  "It is still off, because it inherits an expiry from the config's metadata. Change that with `newsstand config set`.";

/** @type {() => Promise<any[]>} */
const readFlags = async () => (await get("flags")).flags;

/** @type {(flag: any) => "flag" | "boolean" | "constant"} Decides which controls a row has. */
const typeOf = ({ kind, json }) => (kind === "constant" && ["true", "false"].includes(json) ? "boolean" : kind);

/** @type {(flag: any) => boolean} */
const isOn = (flag) => (flag.kind === "flag" ? flag.state === "enabled" && !flag.expired : flag.json === "true");

/** @param {any} flag */
const describe = (flag) =>
  facts(
    flag.kind === "flag" ? (isOn(flag) ? "enabled" : "disabled") : flag.json,
    flag.targeting && "targeted",
    flag.public && "public",
    flag.expires && `${flag.expired ? "expired" : "expires"} ${date(flag.expires)}`,
  );

/** @param {any} flag The flag as it was last read. */
function row(flag) {
  const [{ key }, type] = [flag, typeOf(flag)];
  if (type === "constant") return h("li.item", {}, h("code", {}, key), longText(flag.json));

  const reread = async () => {
    const now = (await readFlags()).find((other) => other.key === key);
    if (!now || typeOf(now) !== type) throw new Error("Someone has removed or redefined it. Refresh to see how.");
    flag = now;
  };
  /** @type {(edit: () => object, outcome: () => string) => Promise<void>} Both functions see the flag as just read. */
  const save = (edit, outcome) =>
    attempt(element, `Flag ${key}`, async (report) => {
      try {
        await reread();
        const answer = await change("PATCH", `flags/${encodeURIComponent(key)}`, edit());
        await reread().catch((error) => Promise.reject(new Error(`Saved, but not read back. ${error.message}`)));
        report(answer, outcome());
      } finally {
        show();
      }
    });

  const onclick = (/** @type {Event} */ event) => {
    if (element.ariaBusy) return event.preventDefault();
    const on = toggle.checked;
    save(
      () => (type === "flag" ? { enabled: on, drop_expiry: on && flag.expired } : { value: `${on}` }),
      () => {
        if (on && flag.expired) throw new Error(STILL_EXPIRED);
        return `Switched ${key} ${on ? "on" : "off"}.`;
      },
    );
  };
  const toggle = h("input", { type: "checkbox", role: "switch", ariaLabel: key, onclick });

  const showSaveButton = () => (saveButton.ariaDisabled = `${!menu.value || menu.value === flag.default}`);
  const options = flag.variants.map((/** @type {any} */ { name }) => h("option", { value: name }, name));
  const menu = h("select", { ariaLabel: `Default variant of ${key}`, onchange: showSaveButton }, ...options);
  menu.value = flag.default;
  const saveVariant = () => {
    const { value } = menu;
    if (saveButton.ariaDisabled === "true") return;
    save(
      () => ({ value }),
      () => `The default variant of ${key} is now ${value}.`,
    );
  };
  const saveButton = h("button", { ariaLabel: `Save the default variant of ${key}`, onclick: saveVariant }, "Save");

  const note = h("small");
  let shownDefault = flag.default;
  const show = () => {
    note.textContent = describe(flag);
    toggle.checked = isOn(flag);
    // A choice that has not been saved stays in the menu.
    if (menu.value === shownDefault) menu.value = flag.default;
    shownDefault = flag.default;
    showSaveButton();
  };
  const controls = h("div.buttons", {}, ...(type === "flag" ? [menu, saveButton] : []), toggle);
  const element = h("li.item", {}, h("div.row", {}, h("code", {}, key), controls), note);
  show();
  return element;
}

/** @type {import("./console.js").Panel} */
export async function flags() {
  return [await pagedList(await readFlags(), 50, row, "There are no flags yet.")];
}
