// The Releases panel: what each release changed, and restoring one.

import { actionButton } from "./actions.js";
import { fileRoute, get, items } from "./api.js";
import { changeList, countLabels } from "./changes.js";
import { comparison, withoutComparison } from "./compare.js";
import { ask, postOrForce } from "./dialog.js";
import { disclosure, h } from "./dom.js";
import { messageField, withdrawAssetsField } from "./fields.js";
import { date, facts, plural, who } from "./format.js";
import { liveList, pagedList } from "./lists.js";
import { note } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Child } from "./dom.js" */
/** @import { Change, Release } from "./replies.js" */
/** @typedef {Release & { previous?: number, isNewest: boolean }} Entry Both members are about its own source. */

/** @type {(file: Change, before: number | undefined, after: number) => Promise<Child[]>} */
function compare({ path, change }, before, after) {
  const afterRoute = change !== "removed" && fileRoute(path, { release: after });
  if (change === "added") return comparison(false, afterRoute);
  return before ? comparison(fileRoute(path, { release: before }), afterRoute) : withoutComparison(afterRoute);
}

/**
 * What restoring a release would do to the newest history, which may be ahead of what the panel shows.
 * @param {Release} target
 */
async function readEffects({ release, source }) {
  /** @type {{ release: number, releases: Release[] }} */
  const { release: newest, releases } = await get("releases");
  const undone = releases.filter((other) => other.source === source && other.release > release);
  const live = undone[0]?.release ?? release;
  /** @type {Change[]} */
  const changes = [];
  for await (const change of items(`releases/${release}`, "changes", { base: live })) changes.push(change);
  if (!changes.length) throw new Error("The live files are the same already, so there is nothing to restore.");
  return { newest, undone, live, changes };
}

/** @type {(target: Release) => Promise<Outcome | null>} */
function restore(target) {
  const { release, source } = target;
  const withdraw = withdrawAssetsField();
  const message = messageField();
  const propose = async () => {
    const { newest, undone, live, changes } = await readEffects(target);
    /** @param {Release} other */
    const row = (other) => h("li", {}, facts(`Release ${other.release}`, date(other.date), who(other), other.message));
    const details = [
      h("h3", {}, `This undoes ${plural(undone.length, "release")} of the source “${source}”`),
      await pagedList({ read: () => undone, count: 5, row }),
      h("h3", {}, `It affects ${plural(changes.length, "file")}`),
      await changeList(
        () => changes,
        (file) => compare(file, live, release),
      ),
      changes.some(({ change }) => change === "removed") && withdraw.element,
    ];
    const submit = async () => {
      const body = { release, if_release: newest, keep_assets: !withdraw.input.checked, ...note(message.read()) };
      const answer = await postOrForce("rollback", body);
      if (answer?.release === newest) throw new Error("The live files are the same already, so nothing was changed.");
      return answer && { answer, text: `Restored release ${release}, as release ${answer.release}.` };
    };
    return { details, submit };
  };
  return ask({ question: `Restore release ${release}?`, verb: "Restore", propose, fields: [message.element] });
}

/** @returns {Promise<Entry[]>} */
async function readEntries() {
  /** @type {Release[]} */
  const history = (await get("releases")).releases;
  return history.map((entry) => {
    const ofSource = history.filter((other) => other.source === entry.source);
    return { ...entry, previous: ofSource[ofSource.indexOf(entry) + 1]?.release, isNewest: ofSource[0] === entry };
  });
}

/** @param {Entry} entry */
function row(entry) {
  const { release } = entry;
  const kind = entry.restored ? `restored from ${entry.restored}` : entry.kind;
  const summary = [
    h("b", {}, `Release ${release}`),
    ...countLabels(entry),
    entry.message && h("p.message", {}, entry.message),
    h("small", {}, facts(kind, entry.source, who(entry), date(entry.date))),
  ];
  const read = () => items(`releases/${release}`, "changes");
  const showChanges = async () => [await changeList(read, (file) => compare(file, entry.previous, release))];
  const action = entry.isNewest
    ? h("span.state.live", {}, "Newest")
    : actionButton("Restore", `release ${release}`, () => restore(entry));
  return h("li.entry", {}, disclosure(summary, showChanges), action);
}

export async function releases() {
  const ifEmpty = "Nothing has been published yet.";
  return [await liveList({ read: readEntries, count: 10, row, id: ({ release }) => release, ifEmpty })];
}
