// The Values panel: the kept versions of each versioned value, and restoring one.

import { actionButton } from "./actions.js";
import { Refusal, get } from "./api.js";
import { comparison, withoutComparison } from "./compare.js";
import { ask, postOrForce } from "./dialog.js";
import { disclosure, h, quiet } from "./dom.js";
import { date, expiry, facts, hasPassed, size } from "./format.js";
import { liveList } from "./lists.js";

/** @import { Outcome } from "./actions.js" */
/** @typedef {{ version: string, date: number | null, size: number | null, expires: number | null }} Version */
/** @typedef {Version & { older?: string, isLive: boolean }} Entry */

/** @type {(name: string) => Promise<{ version: string | null, versions: Version[] }>} */
const readValue = (name) => get(`versioned/${encodeURIComponent(name)}`);

/** @type {(name: string, version: string) => string} */
const routeOf = (name, version) => `versioned/${encodeURIComponent(name)}/${version}`;

/** @type {(name: string, version: string) => Promise<Outcome | null>} */
function restore(name, version) {
  const propose = async () => {
    const live = (await readValue(name)).version;
    if (live === version) throw new Error("That version is live already.");
    const liveRoute = live !== null && routeOf(name, live);
    const diff = await comparison(liveRoute, routeOf(name, version)).catch((error) => [quiet(error.message)]);
    const submit = async () => {
      if ((await readValue(name)).version !== live) throw Refusal.outdated();
      const answer = await postOrForce("rollback", { versioned: name, version });
      return answer && { answer, text: `Restored version ${version} of ${name}.` };
    };
    const replaced = live === null ? "nothing" : `version ${live}`;
    return { details: [h("p", {}, `It replaces ${replaced}, as follows:`), ...diff], submit };
  };
  return ask({ question: `Restore version ${version} of ${name}?`, verb: "Restore", propose });
}

/** @type {(name: string, entry: Entry) => HTMLElement} */
function action(name, { version, expires, isLive }) {
  if (hasPassed(expires)) return h("span.state.quiet", {}, "Expired");
  if (isLive) return h("span.state.live", {}, "Live");
  return actionButton("Restore", `version ${version} of ${name}`, () => restore(name, version));
}

/** @type {(name: string, entry: Entry) => HTMLElement} */
function versionRow(name, entry) {
  const { version, older } = entry;
  const about = facts(entry.date && date(entry.date), entry.size !== null && size(entry.size), expiry(entry.expires));
  const route = routeOf(name, version);
  const compare = () => (older ? comparison(routeOf(name, older), route) : withoutComparison(route));
  return h("li.entry", {}, disclosure([`Version ${version}`, h("small", {}, about)], compare), action(name, entry));
}

/** @param {string} name */
function nameRow(name) {
  const read = async () => {
    const { version: live, versions } = await readValue(name);
    return versions.map((kept, n) => ({ ...kept, older: versions[n + 1]?.version, isLive: kept.version === live }));
  };
  const render = async () => [
    await liveList({ read, count: 5, row: (entry) => versionRow(name, entry), id: ({ version }) => version }),
  ];
  return h("li.item", {}, disclosure([h("code", {}, name)], render));
}

export async function values() {
  const read = async () => {
    /** @type {{ name: string }[]} */
    const listed = (await get("versioned")).versioned;
    return listed.map(({ name }) => name);
  };
  return [await liveList({ read, count: 20, row: nameRow, ifEmpty: "There are no versioned values." })];
}
