// Finds files by any part of a path or by a page's address, among the live files and those that a release removed.

import { decoded, isAddress, pathOf } from "./addresses.js";
import { get, items } from "./api.js";
import { total } from "./changes.js";
import { readVersions } from "./history.js";

/** @import { Release } from "./replies.js" */
/** @typedef {{ path: string, source?: string, size?: number, expires?: number | null, removedIn?: number }} Found */

/** @type {(text: string) => string} */
const folded = (text) => text.normalize().toLowerCase();

/** @type {(query: string) => (path: string) => boolean} */
function matcher(query) {
  // The page /pricing/ may be the file /pricing.html. A path may really hold a % or a #, so the query counts as typed too.
  const meant = isAddress(query) ? pathOf(query).replace(/(?<=.)\/$/, "") : decoded(query);
  const parts = [query, meant].map(folded);
  return (path) => parts.some((part) => folded(path).includes(part));
}

/** @returns {AsyncGenerator<Found>} Newest first. */
async function* removedFiles() {
  /** @type {Release[]} */
  const releases = (await get("releases")).releases;
  for (const entry of releases.filter(({ removed }) => removed > 0)) {
    const changes = entry.changes.length < total(entry) ? items(`releases/${entry.release}`, "changes") : entry.changes;
    for await (const { path, change } of changes) if (change === "removed") yield { path, removedIn: entry.release };
  }
}

/**
 * The live files that match, and then those that only the history has. With no query, the live files.
 * @param {string} query
 * @returns {AsyncGenerator<Found>}
 */
async function* search(query) {
  if (!query) return yield* items("files", "files");
  const matches = matcher(query);
  const seen = new Set();
  for (const files of [items("files", "files"), removedFiles()]) {
    for await (const file of files) {
      if (!matches(file.path) || seen.has(file.path)) continue;
      seen.add(file.path);
      yield file;
    }
  }
  // A file that has expired is in neither list.
  const path = pathOf(query);
  if (seen.size || !isAddress(query) || path.endsWith("/")) return;
  const [newest] = await readVersions(path);
  if (newest) yield { path, expires: newest.expires };
}

/**
 * A search that can be read many times. It may take a request for every 1,000 files, so it keeps what it has found
 * until there is a new release.
 * @param {string} query
 * @returns {() => AsyncGenerator<Found>}
 */
export function repeatableSearch(query) {
  /** @type {{ release: number, rest: AsyncGenerator<Found>, results: Promise<IteratorResult<Found>>[] } | null} */
  let kept = null;
  return async function* () {
    const { release } = await get("status");
    if (!kept || kept.release !== release) kept = { release, rest: search(query), results: [] };
    const { rest, results } = kept;
    try {
      for (let n = 0; ; n++) {
        results[n] ??= rest.next();
        const { done, value } = await results[n];
        if (done) return;
        yield value;
      }
    } catch (error) {
      kept = null;
      throw error;
    }
  };
}
