// The Files panel: a search of the live files, each file's history, and restoring one file.

import { actionButton, confirmed } from "./actions.js";
import { encodePath, fileRoute, get, items } from "./api.js";
import { comparison } from "./compare.js";
import { disclosure, fill, h, pagedList, quiet } from "./dom.js";
import { date, facts, size } from "./format.js";
import { messageField, rollBack } from "./rollback.js";

/** @type {(path: string) => Promise<any[]>} */
const readHistory = async (path) => (await get(`history${encodePath(path)}`)).history;

/** @type {(path: string, event: any) => string | false} The route of the file as an event left it, if it left one. */
const routeAfter = (path, event) => Boolean(event) && event.change !== "removed" && fileRoute(path, event.release);

/**
 * Shows the change against the newest version, and is refused if another release arrives meanwhile.
 * @type {(path: string, event: any, report: import("./actions.js").Report) => Promise<boolean>}
 */
async function restore(path, event, report) {
  const [{ release: newest }, { release }, message] = [await get("status"), event, messageField()];
  const [live] = await readHistory(path);
  const agreed = await confirmed(
    `Restore ${path} from release ${release}?`,
    "Restore",
    h("p", {}, "No other file changes. This one changes as follows:"),
    ...(await comparison(routeAfter(path, live), routeAfter(path, event)).catch((error) => [quiet(error.message)])),
    message.label,
  );
  const answer = agreed && (await rollBack({ release, paths: [path], if_release: newest, message: message.read() }));
  if (!answer) return false;
  if (answer.release === newest) throw new Error("The live file is the same already, so nothing was changed.");
  report(answer, `Restored ${path}, as release ${answer.release}.`);
  return true;
}

/** @type {(path: string, reload: () => unknown) => Promise<HTMLElement[]>} */
async function history(path, reload) {
  const events = await readHistory(path);
  /** @type {(entry: [number, any]) => HTMLElement} */
  const row = ([n, event]) => {
    const summary = [
      `Release ${event.release} `,
      h(`span.quiet.${event.change}`, {}, event.change),
      event.message && h("p.message", {}, event.message),
      h("small", {}, facts(event.author, date(event.date), event.size !== null && size(event.size))),
    ];
    const button = actionButton(
      "Restore",
      `${path} from release ${event.release}`,
      async (report) => (await restore(path, event, report)) && reload(),
    );
    return h(
      "li.entry",
      {},
      disclosure(summary, () => comparison(routeAfter(path, events[n + 1]), routeAfter(path, event))),
      event.change !== "removed" && (n ? button : h("span.live", {}, "Newest")),
    );
  };
  return [await pagedList(events.entries(), 5, row, "No kept release has this path.")];
}

/**
 * The files whose paths begin with a query that begins with `/`, or else contain it in any case. A path that is not
 * live is given too, because it may have a history.
 * @param {string} query
 */
async function* search(query) {
  const isPath = query.startsWith("/");
  let isFound = false;
  for await (const file of items("files", "files", isPath ? { prefix: query } : {})) {
    if (!isPath && !file.path.toLowerCase().includes(query.toLowerCase())) continue;
    isFound = true;
    yield file;
  }
  if (isPath && !isFound && !query.endsWith("/")) yield { path: query };
}

/** @param {any} file */
function fileRow({ path, source, size: bytes, expires }) {
  const about = source ? facts(source, size(bytes), expires && `expires ${date(expires)}`) : "not live";
  const summary = [h("code", {}, path), h("small", {}, about)];
  return h("li.item", {}, disclosure(summary, (reload) => history(path, reload)));
}

const input = h("input", { type: "search", ariaLabel: "Search the files", autocapitalize: "off", spellcheck: false });

/** @type {import("./console.js").Panel} */
export async function files() {
  const results = h("div");
  const show = () =>
    fill(results, async () => [await pagedList(search(input.value.trim()), 20, fileRow, "No file matches.")]);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    show();
  };
  await show();
  return [
    h("form.row", { role: "search", onsubmit }, input, h("button", {}, "Search")),
    quiet("Type part of a path. For the history of a file that was removed, type all of its path."),
    results,
  ];
}
