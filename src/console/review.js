// Shows a draft against the live site, in three parts: what only the draft changed, what only a later release
// changed, and what both did.

import { fileRoute, get, withQuery } from "./api.js";
import { changeList } from "./changes.js";
import { comparison } from "./compare.js";
import { h, quiet } from "./dom.js";
import { facts, plural, who } from "./format.js";

/** @import { Child } from "./dom.js" */
/** @import { Change, Review } from "./replies.js" */

/** @type {(review: Review) => number} How many files hold newer work that the draft did not touch. */
export const countNewer = ({ undoes, conflicts }) => undoes.length - conflicts.length;

/**
 * A review with all of its pages, since any of them may hold a conflict.
 * @param {Review} first Its first page.
 * @returns {Promise<Review>}
 */
export async function wholeReview(first) {
  const review = structuredClone(first);
  while (review.cursor) {
    /** @type {Review} */
    const page = await get(withQuery(`drafts/${review.draft}`, { cursor: review.cursor }));
    review.changes.push(...page.changes);
    review.undoes.push(...page.undoes);
    review.conflicts.push(...page.conflicts);
    review.withheld.push(...page.withheld);
    review.cursor = page.cursor;
  }
  return review;
}

/** @type {(undone: Review["undoes"][number]) => string} */
const describeNewer = (undone) => facts(`Last changed in release ${undone.release}`, who(undone), undone.message);

/** @type {(review: Review) => Promise<Child[]>} */
export async function reviewDetails(review) {
  const undoes = new Map(review.undoes.map((undone) => [undone.path, undone]));
  const conflicts = new Set(review.conflicts);

  /** @param {Change} file */
  const compare = ({ path, change }) =>
    comparison(change !== "added" && fileRoute(path), change !== "removed" && fileRoute(path, { draft: review.draft }));

  /** @type {(title: string, isWanted: (path: string) => boolean) => Promise<Child>} */
  const section = async (title, isWanted) => {
    const changes = review.changes.filter(({ path }) => isWanted(path));
    if (!changes.length) return false;
    const remarked = changes.map((change) => {
      const undone = undoes.get(change.path);
      return { ...change, remark: undone && describeNewer(undone) };
    });
    const heading = h("h3", {}, `${title} (${plural(changes.length, "file")})`);
    return h("section", { ariaLabel: title }, heading, await changeList(() => remarked, compare));
  };

  const withheld = new Set(review.withheld);
  return [
    review.changes.length === 0 && quiet("It is the same as the live site."),
    await section("Withheld, because they were staged as private", (path) => withheld.has(path)),
    await section("Conflicts with newer work", (path) => conflicts.has(path)),
    await section("Newer work that it lacks", (path) => undoes.has(path) && !conflicts.has(path)),
    await section("Its own changes", (path) => !undoes.has(path) && !withheld.has(path)),
  ];
}
