// The Settings panel: each kept revision of the settings with its diff, and restoring one.

import { actionButton } from "./actions.js";
import { Refusal, change, get } from "./api.js";
import { textComparison, withoutComparison } from "./compare.js";
import { ask } from "./dialog.js";
import { disclosure, h } from "./dom.js";
import { messageField } from "./fields.js";
import { date, facts, who } from "./format.js";
import { liveList } from "./lists.js";
import { note } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Note } from "./replies.js" */
/** @typedef {{ revision: number, date: number } & Note} Revision */
/** @typedef {Revision & { older?: number, isLive: boolean }} Entry */

/** @type {() => Promise<Revision[]>} */
const readHistory = async () => (await get("settings/history")).settings;

/** @type {(settings: object) => string} A setting to a line, however the document was laid out. */
const laidOut = (settings) => `${JSON.stringify(settings, null, 2)}\n`;

/** @type {(settings: object) => Promise<HTMLElement | false>} Names the live files that would lose protection. */
async function exposure(settings) {
  /** @type {{ exposes: { path: string }[] }} */
  const { exposes } = await change("POST", "settings/compare", settings);
  const paths = exposes.map(({ path }) => path).join(", ");
  return exposes.length > 0 && h("p.failed", {}, `Private files would lose their protection, among them: ${paths}`);
}

/** @type {(entry: Entry) => Promise<Outcome | null>} */
function restore({ revision, date: saved }) {
  const message = messageField();
  const propose = async () => {
    const [live, kept] = await Promise.all([get("settings"), get(`settings/${revision}`)]);
    if (laidOut(live) === laidOut(kept)) throw new Error("The live settings are the same already.");
    const submit = async () => {
      if (laidOut(await get("settings")) !== laidOut(live)) throw Refusal.outdated();
      const answer = await change("POST", "rollback", { settings: revision, ...note(message.read()) });
      return { answer, text: `Restored the settings of ${date(saved)}.` };
    };
    const diff = await textComparison(laidOut(live), laidOut(kept));
    return { details: [await exposure(kept), h("p", {}, "The live settings change as follows:"), ...diff], submit };
  };
  const question = `Restore the settings of ${date(saved)}?`;
  return ask({ question, verb: "Restore", propose, fields: [message.element] });
}

/** @param {Entry} entry */
function row(entry) {
  const { revision, older } = entry;
  const summary = [
    h("b", {}, date(entry.date)),
    entry.message && h("p.message", {}, entry.message),
    h("small", {}, facts(who(entry), `revision ${revision}`)),
  ];
  const compare = async () => {
    if (!older) return withoutComparison(`settings/${revision}`);
    const [before, after] = await Promise.all([get(`settings/${older}`), get(`settings/${revision}`)]);
    return textComparison(laidOut(before), laidOut(after));
  };
  const action = entry.isLive
    ? h("span.state.live", {}, "Live")
    : actionButton("Restore", `revision ${revision}`, () => restore(entry));
  return h("li.entry", {}, disclosure(summary, compare), action);
}

export async function settings() {
  const read = async () => {
    const history = await readHistory();
    return history.map((kept, n) => ({ ...kept, older: history[n + 1]?.revision, isLive: n === 0 }));
  };
  const ifEmpty = "The settings have never been changed.";
  return [await liveList({ read, count: 10, row, id: ({ revision }) => revision, ifEmpty })];
}
