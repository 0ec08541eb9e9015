// Shows how two versions of a file, a versioned value or the settings differ.

import { request } from "./api.js";
import { diffLines, hunks } from "./diff.js";
import { disclosure, h, quiet } from "./dom.js";
import { pagedList } from "./lists.js";

/** @import { Child } from "./dom.js" */

const MOST_BYTES = 1e6;
const NOT_TEXT = "Only UTF-8 text of up to 1 MB can be compared.";
const TAGS = { "+": "ins", "-": "del", " ": "span", "…": "span" };

/**
 * A body as text, or null if it is binary or too large to compare.
 * @param {Response} reply
 */
async function readText(reply) {
  if (Number(reply.headers.get("content-length")) > MOST_BYTES) {
    await reply.body?.cancel();
    return null;
  }
  const bytes = new Uint8Array(await reply.arrayBuffer());
  if (bytes.length > MOST_BYTES || bytes.includes(0)) return null;
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

/** @type {(route?: string | false) => Promise<string | null>} Where there is no route, there was no file. */
const textAt = async (route) => (route ? request("GET", route, undefined, readText) : "");

/**
 * The difference between the bodies at two routes.
 * @type {(beforeRoute?: string | false, afterRoute?: string | false) => Promise<Child[]>}
 */
export async function comparison(beforeRoute, afterRoute) {
  const [before, after] = await Promise.all([textAt(beforeRoute), textAt(afterRoute)]);
  return before === null || after === null ? [quiet(NOT_TEXT)] : textComparison(before, after);
}

/**
 * Stands in for a comparison with something that the history has given up, which must not look wholly new.
 * @type {(route: string | false) => Promise<Child[]>}
 */
export async function withoutComparison(route) {
  const text = await textAt(route);
  return [quiet("The version before this one is not kept, so there is no diff."), text && h("pre", { tabIndex: 0 }, text)];
}

/** @type {(before: string, after: string) => Promise<Child[]>} */
export async function textComparison(before, after) {
  const whole = before && after && disclosure(["The whole text"], () => [h("pre", { tabIndex: 0 }, after)]);
  if (before === after) return [quiet("The text is the same."), whole];
  const shown = hunks(diffLines(before, after));
  const lines = await pagedList({
    read: () => shown,
    count: 200,
    row: ([sign, text]) => h("li", {}, h(TAGS[sign], {}, `${sign} ${text.replace(/\n$/, "").replace(/\r$/, "␍")}`)),
  });
  return [h("div.diff", { tabIndex: 0, role: "group", ariaLabel: "Differences" }, lines), whole];
}
