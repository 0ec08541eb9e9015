// Lists of the files that a release, a draft or a restore changes.

import { disclosure, h } from "./dom.js";
import { number } from "./format.js";
import { pagedList } from "./lists.js";
import { may } from "./session.js";

/** @import { Child } from "./dom.js" */
/** @import { Change, ChangeKind, Counts } from "./replies.js" */
/** @typedef {Change & { remark?: string }} ShownChange */

/** @type {ChangeKind[]} */
const KINDS = ["added", "changed", "removed"];

/** @type {(counts: Counts) => number} */
export const total = ({ added, changed, removed }) => added + changed + removed;

/** @type {(counts: Counts) => Child[]} */
export const countLabels = (counts) =>
  KINDS.filter((kind) => counts[kind]).flatMap((kind) => [
    " ",
    h(`span.quiet.${kind}`, {}, `${number(counts[kind])} ${kind}`),
  ]);

/**
 * Each file opens to show its diff, if the token may read files.
 * @param {() => Iterable<ShownChange> | AsyncIterable<ShownChange>} read
 * @param {(change: Change) => Promise<Child[]>} compare
 */
export function changeList(read, compare) {
  /** @param {ShownChange} file */
  const row = (file) => {
    const kind = h(`span.kind.${file.change}`, {}, file.change);
    const summary = [kind, " ", h("code", {}, file.path), file.remark && h("small", {}, file.remark)];
    return may("publish") ? h("li", {}, disclosure(summary, () => compare(file))) : h("li", {}, ...summary);
  };
  return pagedList({ read, count: 20, row, ifEmpty: "No file changes." });
}
