// The Drafts panel. A draft is named by its id, so one that was replaced since the list was read is not acted on.

import { actionButton } from "./actions.js";
import { change, get } from "./api.js";
import { ask } from "./dialog.js";
import { disclosure, h } from "./dom.js";
import { date, exactTime, facts, plural, who } from "./format.js";
import { liveList } from "./lists.js";
import { liveView } from "./live.js";
import { promote, schedule, titleOf } from "./promotion.js";
import { reviewDetails, wholeReview } from "./review.js";
import { may } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { Draft } from "./replies.js" */

/** @type {Map<string, string>} The links that were asked for, by draft, since previewing one redraws its row. */
const previewLinks = new Map();

/** @type {(draft: Draft) => Promise<Outcome | null>} */
function discard(draft) {
  const route = `drafts/${draft.draft}`;
  const title = titleOf(draft);
  const submit = async () => {
    const answer = await change("DELETE", route);
    const lag = answer.everywhere_by && `Some locations may show it until ${exactTime(answer.everywhere_by)}.`;
    return { answer, text: `Discarded ${title}.`, warnings: [lag] };
  };
  const propose = async () => {
    const { at } = await get(route);
    const launch = at ? `, and it will not go live at ${exactTime(at)}` : "";
    return { details: [h("p", {}, `Its preview link stops working${launch}. This cannot be undone.`)], submit };
  };
  return ask({ question: `Discard ${title}?`, verb: "Discard", propose });
}

/** @type {(draft: Draft) => Promise<Outcome>} */
async function preview(draft) {
  const answer = await change("POST", `drafts/${draft.draft}/preview`);
  previewLinks.set(draft.draft, answer.url);
  return { answer, text: `The preview of ${titleOf(draft)} is ready. Anyone who has its link can see the draft.` };
}

/** @param {Draft} draft The first page of a review names the newest release, so a refresh reads only that page. */
async function liveReview({ draft }) {
  const read = () => get(`drafts/${draft}`);
  return [await liveView(read, async (first) => reviewDetails(await wholeReview(first)))];
}

/** @param {Draft & { link?: string }} draft */
function row(draft) {
  const { at, link } = draft;
  const title = titleOf(draft);
  const newerWork = draft.keep_newer ? "keeping newer work" : "replacing any newer work";
  const summary = [
    h("b", {}, title),
    at !== null && h("p.changed", {}, `Goes live at ${exactTime(at)}, ${newerWork}`),
    draft.message && h("p.message", {}, draft.message),
    h("small", {}, facts(draft.source, plural(draft.files, "file"), who(draft), date(draft.opened))),
  ];
  const buttons = h(
    "div.buttons",
    {},
    actionButton("Preview", title, () => preview(draft)),
    may("publish") && actionButton("Promote", title, () => promote(draft)),
    may("publish") && actionButton(at ? "Reschedule" : "Schedule", title, () => schedule(draft)),
    actionButton("Discard", title, () => discard(draft)),
  );
  const anchor = link && h("a.action", { href: link, target: "_blank", rel: "noopener" }, `Open the preview of ${title}`);
  return h("li.item.content", {}, disclosure(summary, () => liveReview(draft)), buttons, anchor);
}

export async function drafts() {
  const read = async () => {
    /** @type {Draft[]} */
    const open = (await get("drafts")).drafts;
    return open.map((draft) => ({ ...draft, link: previewLinks.get(draft.draft) }));
  };
  const ifEmpty = "There are no drafts. Make one with: newsstand publish dist --preview NAME";
  return [await liveList({ read, count: 10, row, id: ({ name, draft }) => name ?? draft, ifEmpty })];
}
