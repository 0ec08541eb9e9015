// The Releases panel: what each release changed, and restoring one.

import { actionButton, confirmed } from "./actions.js";
import { fileRoute, get, items } from "./api.js";
import { comparison } from "./compare.js";
import { disclosure, h, pagedList, quiet } from "./dom.js";
import { date, facts, number, plural } from "./format.js";
import { messageField, rollBack } from "./rollback.js";

const KEPT_ASSETS =
  "Removed scripts, styles, images and other assets stay public for a day, so that open pages keep working.";

/**
 * The files that differ between two releases of a source. Each opens to show its diff.
 * @type {(changes: Iterable<any> | AsyncIterable<any>, before: number | undefined, after: number) => Promise<HTMLElement>}
 */
function changeList(changes, before, after) {
  /** @param {any} file */
  const row = ({ path, change }) => {
    const compare = () =>
      change !== "added" && !before
        ? [quiet("The release before this one is no longer kept.")]
        : comparison(change !== "added" && fileRoute(path, before ?? 0), change !== "removed" && fileRoute(path, after));
    return h("li", {}, disclosure([h(`span.kind.${change}`, {}, change), " ", h("code", {}, path)], compare));
  };
  return pagedList(changes, 20, row, "No file changed.");
}

/**
 * Asks with the newest history, not with what the panel shows, and is refused if another release arrives meanwhile.
 * @type {(target: any, report: import("./actions.js").Report) => Promise<boolean>} Resolves to whether it restored.
 */
async function restore({ release, source }, report) {
  const { release: newest, releases } = await get("releases");
  /** @type {any[]} */
  const undone = releases.filter((/** @type {any} */ other) => other.source === source && other.release > release);
  const live = undone[0]?.release ?? release;
  /** @type {any[]} */
  const changes = [];
  for await (const change of items(`releases/${release}`, "changes", { base: live })) changes.push(change);
  if (!changes.length) throw new Error("The live files are the same already, so nothing was changed.");

  const [withdraw, message] = [h("input", { type: "checkbox" }), messageField()];
  const removes = changes.some(({ change }) => change === "removed");
  const agreed = await confirmed(
    `Restore release ${release}?`,
    "Restore",
    h("b", {}, `This undoes ${plural(undone.length, "release")} of the source “${source}”:`),
    await pagedList(undone, 5, (other) =>
      h("li", {}, facts(`Release ${other.release}`, date(other.date), other.author, other.message)),
    ),
    h("b", {}, `It affects ${plural(changes.length, "file")}:`),
    await changeList(changes, live, release),
    removes && h("p", {}, KEPT_ASSETS),
    removes && h("label", {}, withdraw, " Withdraw them at once"),
    message.label,
  );
  const body = { release, if_release: newest, keep_assets: !withdraw.checked, message: message.read() };
  const answer = agreed && (await rollBack(body));
  if (answer) report(answer, `Restored release ${release}, as release ${answer.release}.`);
  return Boolean(answer);
}

/** @type {import("./console.js").Panel} */
export async function releases(reload) {
  /** @type {any[]} */
  const history = (await get("releases")).releases;
  /** @param {any} entry */
  const row = (entry) => {
    const { release, source, added, changed, removed } = entry;
    const ofSource = history.filter((other) => other.source === source);
    const before = ofSource[ofSource.indexOf(entry) + 1]?.release;
    const counts = Object.entries({ added, changed, removed }).filter(([, count]) => count);
    const kind = entry.restored ? `restored from ${entry.restored}` : entry.kind;
    const summary = [
      h("b", {}, `Release ${release}`),
      ...counts.flatMap(([change, count]) => [" ", h(`span.quiet.${change}`, {}, `${number(count)} ${change}`)]),
      entry.message && h("p.message", {}, entry.message),
      h("small", {}, facts(kind, source, entry.author, date(entry.date))),
    ];
    return h(
      "li.entry",
      {},
      disclosure(summary, async () => [await changeList(items(`releases/${release}`, "changes"), before, release)]),
      ofSource[0] === entry
        ? h("span.live", {}, "Newest")
        : actionButton("Restore", `release ${release}`, async (report) => (await restore(entry, report)) && reload()),
    );
  };
  return [await pagedList(history, 10, row, "Nothing has been published yet.")];
}
