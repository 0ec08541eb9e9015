// The Drafts panel. A draft is named by its id, so one that was replaced since the list was read is not acted on.

import { actionButton, confirmed } from "./actions.js";
import { change, get } from "./api.js";
import { h, pagedList } from "./dom.js";
import { date, exactTime, facts, plural } from "./format.js";

/**
 * Asks for a time in the browser's zone, and echoes it in UTC as it is typed.
 * @type {(title: string, effect: HTMLElement) => Promise<number | false>} Resolves to Unix seconds.
 */
async function askTime(title, effect) {
  const echo = h("output.quiet");
  const read = () => new Date(input.value).getTime() / 1000;
  const oninput = () => {
    echo.value = input.value && exactTime(read());
    input.setCustomValidity(read() * 1000 <= Date.now() ? "Choose a time in the future." : "");
  };
  const input = h("input", { type: "datetime-local", step: 1, required: true, autofocus: true, oninput });
  const label = h("label.field", {}, `Goes live at (${Intl.DateTimeFormat().resolvedOptions().timeZone})`, input);
  return (await confirmed(`Schedule ${title}?`, "Schedule", effect, label, echo)) && read();
}

/** @type {(answer: any, text: string) => object} The answer, with a warning if some locations will be late. */
const withLag = (answer, text) =>
  answer.everywhere_by ? { ...answer, warnings: [`${text} ${exactTime(answer.everywhere_by)}.`] } : answer;

/** @type {(draft: any, reload: () => unknown) => HTMLElement} */
function row({ draft, name, source, merge, files, opened, message, author, at }, reload) {
  const [title, route, link] = [name ?? `draft ${draft.slice(0, 8)}`, `drafts/${draft}`, h("p")];
  const effect = async () => {
    /** @type {any[]} */
    const releases = (await get("releases")).releases;
    const newer = releases.filter((release) => release.source === source && release.date > opened).length;
    return h(
      "p",
      {},
      merge
        ? `It adds or replaces ${plural(files, "file")} in the source “${source}”, and removes none.`
        : `The source “${source}” will have this draft's ${plural(files, "file")} and no others.`,
      newer > 0 && h("b", {}, ` That source has had ${plural(newer, "release")} since the draft, which it may undo.`),
    );
  };

  const preview = actionButton("Preview", title, async () => {
    const { url } = await change("POST", `${route}/preview`);
    const anchor = h("a", { href: url, target: "_blank", rel: "noopener" }, `Open the preview of ${title}`);
    link.replaceChildren(anchor, h("small", {}, "Anyone who has this link can see the draft."));
    anchor.focus();
  });
  const promote = actionButton("Promote", title, async (report) => {
    if (!(await confirmed(`Make ${title} live now?`, "Promote", await effect()))) return;
    const answer = await change("POST", `${route}/commit`);
    const count = answer.added + answer.changed + answer.removed;
    report(answer, count ? `Promoted ${title}, as release ${answer.release}.` : `Closed ${title}: it changed no file.`);
    await reload();
  });
  const schedule = actionButton(at ? "Reschedule" : "Schedule", title, async (report) => {
    const time = await askTime(title, await effect());
    if (!time) return;
    const answer = await change("POST", `${route}/commit`, { at: time });
    report(withLag(answer, "It is scheduled, but some locations may follow as late as"), `Scheduled ${title}.`);
    await reload();
  });
  const discard = actionButton("Discard", title, async (report) => {
    const loss = `Its preview link stops working${at ? ", and it will not go live" : ""}. This cannot be undone.`;
    if (!(await confirmed(`Discard ${title}?`, "Discard", h("p", {}, loss)))) return;
    const answer = await change("DELETE", route);
    report(withLag(answer, "It is discarded, but some locations may show it until"), `Discarded ${title}.`);
    await reload();
  });

  const about = h(
    "div",
    {},
    h("b", {}, title),
    at && h("p.changed", {}, `Goes live at ${exactTime(at)}`),
    message && h("p.message", {}, message),
    h("small", {}, facts(source, plural(files, "file"), author, date(opened))),
  );
  return h("li.item", {}, h("div.row", {}, about, h("div.buttons", {}, preview, promote, schedule, discard)), link);
}

/** @type {import("./console.js").Panel} */
export async function drafts(reload) {
  const none = "There are no drafts. Make one with: newsstand publish dist --preview NAME";
  return [await pagedList((await get("drafts")).drafts, 10, (draft) => row(draft, reload), none)];
}
