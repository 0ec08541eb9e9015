// The Values panel: the kept versions of each versioned value, and restoring one.

import { actionButton, confirmed } from "./actions.js";
import { get } from "./api.js";
import { comparison } from "./compare.js";
import { disclosure, h, pagedList, quiet } from "./dom.js";
import { date, facts, size } from "./format.js";
import { rollBack } from "./rollback.js";

/** @type {(name: string, reload: () => unknown) => Promise<HTMLElement[]>} */
async function versionList(name, reload) {
  const route = `versioned/${encodeURIComponent(name)}`;
  const { version: live, versions } = await get(route);
  /** @type {(version?: string | null) => string | false} */
  const routeOf = (version) => typeof version === "string" && `${route}/${version}`;

  /** @type {(version: string, report: import("./actions.js").Report) => Promise<void>} */
  const restore = async (version, report) => {
    const readLive = async () => (await get(route)).version;
    const replaced = await readLive();
    if (replaced === version) throw new Error("That version is live already.");
    const agreed = await confirmed(
      `Restore version ${version} of ${name}?`,
      "Restore",
      h("p", {}, `It replaces ${replaced === null ? "nothing" : `version ${replaced}`}, as follows:`),
      ...(await comparison(routeOf(replaced), routeOf(version)).catch((error) => [quiet(error.message)])),
    );
    if (!agreed) return;
    if ((await readLive()) !== replaced) throw new Error("Someone has just changed it. Look at it, and decide again.");
    const answer = await rollBack({ versioned: name, version });
    if (!answer) return;
    report(answer, `Restored version ${version} of ${name}.`);
    await reload();
  };

  /** @type {(entry: [number, any]) => HTMLElement} */
  const row = ([n, { version, date: stored, size: bytes, expires }]) => {
    const about = facts(stored && date(stored), bytes !== null && size(bytes), expires && `expires ${date(expires)}`);
    const compare = () => comparison(routeOf(versions[n + 1]?.version), routeOf(version));
    return h(
      "li.entry",
      {},
      disclosure([`Version ${version}`, h("small", {}, about)], compare),
      version === live
        ? h("span.live", {}, "Live")
        : actionButton("Restore", `version ${version} of ${name}`, (report) => restore(version, report)),
    );
  };
  return [await pagedList(versions.entries(), 5, row, "No version is kept.")];
}

/** @type {import("./console.js").Panel} */
export async function values() {
  /** @param {any} value */
  const row = ({ name }) => h("li.item", {}, disclosure([h("code", {}, name)], (reload) => versionList(name, reload)));
  return [await pagedList((await get("versioned")).versioned, 20, row, "There are no versioned values.")];
}
