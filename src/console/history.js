// One file's history, and restoring it alone. The history lists only the kept releases that changed the file, so on an
// established site the version to go back to is usually the one before them all.

import { actionButton } from "./actions.js";
import { encodePath, fileRoute, get } from "./api.js";
import { comparison, withoutComparison } from "./compare.js";
import { ask, postOrForce } from "./dialog.js";
import { disclosure, h, quiet } from "./dom.js";
import { messageField } from "./fields.js";
import { date, expiry, facts, hasPassed, size, who } from "./format.js";
import { liveList } from "./lists.js";
import { note } from "./session.js";

/** @import { Outcome } from "./actions.js" */
/** @import { FileEvent, FileHistory, KeptFile } from "./replies.js" */
/** @typedef {KeptFile & Partial<FileEvent>} Version It has no `change` if it is older than every listed change. */
/** @typedef {{ version: Version, older?: Version, isNewest: boolean }} Entry */

/** @type {(path: string) => Promise<Version[]>} Newest first. */
export async function readVersions(path) {
  /** @type {FileHistory} */
  const { history, before } = await get(`history${encodePath(path)}`);
  return before ? [...history, before] : history;
}

/** @type {(path: string, version?: Version) => string | false} The route of a version's bytes, if it has any. */
const routeOf = (path, version) =>
  version !== undefined && version.change !== "removed" && fileRoute(path, { release: version.release });

/** @type {(path: string, version: Version) => Promise<Outcome | null>} */
function restore(path, version) {
  const { release } = version;
  const message = messageField();
  const propose = async () => {
    const { release: newest } = await get("status");
    const [live] = await readVersions(path);
    const liveRoute = !hasPassed(live?.expires) && routeOf(path, live);
    const diff = await comparison(liveRoute, routeOf(path, version)).catch((error) => [quiet(error.message)]);
    const submit = async () => {
      if (hasPassed(version.expires)) throw new Error("That version has expired, so it would not be served.");
      const body = { release, paths: [path], if_release: newest, ...note(message.read()) };
      const answer = await postOrForce("rollback", body);
      if (answer?.release === newest) throw new Error("The live file is the same already, so nothing was changed.");
      return answer && { answer, text: `Restored ${path}, as release ${answer.release}.` };
    };
    return { details: [h("p", {}, "No other file changes. This one changes as follows:"), ...diff], submit };
  };
  const question = `Restore ${path} from release ${release}?`;
  return ask({ question, verb: "Restore", propose, fields: [message.element] });
}

/** @type {(path: string, entry: Entry) => HTMLElement | false} */
function action(path, { version, isNewest }) {
  if (version.change === "removed") return false;
  if (hasPassed(version.expires)) return h("span.state.quiet", {}, "Expired");
  if (isNewest) return h("span.state.live", {}, "Newest");
  return actionButton("Restore", `${path} from release ${version.release}`, () => restore(path, version));
}

/** @type {(path: string, entry: Entry) => HTMLElement} */
function row(path, entry) {
  const { version, older, isNewest } = entry;
  const { release, change } = version;
  const title = change
    ? [`Release ${release} `, h(`span.quiet.${change}`, {}, change)]
    : [isNewest ? "Unchanged in every kept release" : `As it was in release ${release}`];
  const bytes = version.size !== null && size(version.size);
  const summary = [
    ...title,
    version.message && h("p.message", {}, version.message),
    h("small", {}, facts(who(version), version.date && date(version.date), bytes, expiry(version.expires))),
  ];
  const compare = () => {
    if (change === "added") return comparison(false, routeOf(path, version));
    return older ? comparison(routeOf(path, older), routeOf(path, version)) : withoutComparison(routeOf(path, version));
  };
  return h("li.entry", {}, disclosure(summary, compare), action(path, entry));
}

/** @param {string} path */
export function fileHistory(path) {
  const read = async () => {
    const versions = await readVersions(path);
    return versions.map((version, n) => ({ version, older: versions[n + 1], isNewest: n === 0 }));
  };
  return liveList({
    read,
    count: 5,
    row: (entry) => row(path, entry),
    id: ({ version }) => version.release,
    ifEmpty: "No kept release has this path.",
  });
}
