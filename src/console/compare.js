// Shows how two versions of a file or of a versioned value differ.

import { request } from "./api.js";
import { diffLines, hunks } from "./diff.js";
import { disclosure, h, pagedList, quiet } from "./dom.js";

const MOST_BYTES = 1e6;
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

/**
 * The difference between the bodies at two routes. Where a route is missing, so was the file.
 * @type {(beforeRoute?: string | false, afterRoute?: string | false) => Promise<import("./dom.js").Child[]>}
 */
export async function comparison(...routes) {
  const texts = routes.map((route) => (route ? request("GET", route, undefined, readText) : ""));
  const [before, after] = await Promise.all(texts);
  if (before === null || after === null) return [quiet("Only UTF-8 text of up to 1 MB can be compared.")];
  const whole = before && after && disclosure(["The whole text"], () => [h("pre", { tabIndex: 0 }, after)]);
  if (before === after) return [quiet("The text is the same."), whole];
  const lines = await pagedList(hunks(diffLines(before, after)), 200, ([sign, text]) =>
    h("li", {}, h(TAGS[sign], {}, `${sign} ${text.replace(/\n$/, "").replace(/\r$/, "␍")}`)),
  );
  return [h("div.diff", { tabIndex: 0, role: "group", ariaLabel: "Differences" }, lines), whole];
}
