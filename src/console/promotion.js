// Promoting a draft and scheduling it. Either is refused if the source has had a release since the editor's review.

import { get } from "./api.js";
import { total } from "./changes.js";
import { ask, postOrForce } from "./dialog.js";
import { h } from "./dom.js";
import { checkbox, messageField, timeField, withdrawAssetsField } from "./fields.js";
import { exactTime, plural } from "./format.js";
import { countNewer, reviewDetails, wholeReview } from "./review.js";
import { note } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Draft, Review } from "./replies.js" */

/**
 * @typedef {object} Commit
 * @property {string} question
 * @property {string} verb
 * @property {(at: string) => string} ifScheduled What becomes of a schedule that the draft has.
 * @property {ReturnType<typeof timeField>} [time]
 * @property {(answer: any) => Outcome} outcome
 */

/** @type {(draft: Draft) => string} */
export const titleOf = ({ name, draft }) => name ?? `draft ${draft.slice(0, 8)}`;

/**
 * The choice between keeping newer work and undoing it, and the consent that a conflict needs either way.
 * @type {(review: Review, keep: ReturnType<typeof checkbox>) => { elements: HTMLElement[], overwrites: () => boolean }}
 */
function newerWorkFields(review, keep) {
  const newer = countNewer(review);
  const effect = h("p", { role: "status", hidden: newer === 0 });
  const showEffect = () => {
    effect.className = keep.input.checked ? "quiet" : "failed";
    effect.textContent = `This ${keep.input.checked ? "keeps" : "undoes"} the newer work in ${plural(newer, "file")}.`;
  };
  keep.input.onchange = showEffect;
  showEffect();
  if (!review.conflicts.length) return { elements: [keep.element, effect], overwrites: () => false };
  const overwrite = checkbox(`Let the draft win ${plural(review.conflicts.length, "conflict")}`, { required: true });
  return { elements: [keep.element, effect, overwrite.element], overwrites: () => keep.input.checked };
}

/** @type {(draft: Draft, commit: Commit) => Promise<Outcome | null>} */
function askToCommit({ draft, keep_assets }, { question, verb, ifScheduled, time, outcome }) {
  const route = `drafts/${draft}`;
  const keep = checkbox("Keep newer work: apply only the draft's own changes", { checked: true });
  const withdraw = withdrawAssetsField();
  // A draft that is scheduled already keeps the choice that was made then.
  withdraw.input.checked = keep_assets === false;
  const message = messageField();
  const propose = async () => {
    const review = await wholeReview(await get(route));
    const newerWork = newerWorkFields(review, keep);
    const details = [
      review.at !== null && h("p.advice", {}, ifScheduled(exactTime(review.at))),
      ...(await reviewDetails(review)),
      ...newerWork.elements,
      review.counts.removed > 0 && withdraw.element,
    ];
    const submit = async () => {
      // A commit that is repeated gets its first answer. If the draft has gone live meanwhile, this says so instead.
      await get(route);
      const answer = await postOrForce(`${route}/commit`, {
        at: time?.read(),
        if_release: review.release,
        keep_newer: keep.input.checked,
        overwrite: newerWork.overwrites(),
        keep_assets: !withdraw.input.checked,
        ...note(message.read()),
      });
      return answer && outcome(answer);
    };
    return { details, submit };
  };
  return ask({ question, verb, propose, fields: [time?.element, message.element] });
}

/** @param {Draft} draft */
export function promote(draft) {
  const title = titleOf(draft);
  return askToCommit(draft, {
    question: `Make ${title} live now?`,
    verb: "Promote",
    ifScheduled: (at) => `It is scheduled for ${at}. Promoting it now ends that schedule.`,
    outcome: (answer) =>
      total(answer) > 0
        ? { answer, text: `Promoted ${title}, as release ${answer.release}.` }
        : { answer, text: `Closed ${title}.`, warnings: ["It changed no file, so there is no new release."] },
  });
}

/** @param {Draft} draft */
export function schedule(draft) {
  const title = titleOf(draft);
  return askToCommit(draft, {
    question: `Schedule ${title}?`,
    verb: "Schedule",
    ifScheduled: (at) => `It is scheduled for ${at}. The new time replaces that one.`,
    time: timeField("Goes live at", { required: true }),
    outcome: (answer) => ({
      answer,
      text: answer.at ? `Scheduled ${title} for ${exactTime(answer.at)}.` : `That time has come, so ${title} is live.`,
      warnings: [answer.everywhere_by && `Some locations may follow as late as ${exactTime(answer.everywhere_by)}.`],
    }),
  });
}
