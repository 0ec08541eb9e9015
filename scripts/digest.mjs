// A digest of source files. For `SOURCES` it equals the one that build.rs puts in the build id.
import { createHash } from "node:crypto";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./setup.mjs";

/** The folders that the Worker and the tool are built from. build.rs has the same list. */
export const SOURCES = ["crates", "src"];

/**
 * The files at or under a path from the project's root, hidden ones apart.
 * @param {string} path
 * @returns {string[]}
 */
export function filesUnder(path) {
  if (!statSync(join(ROOT, path)).isDirectory()) return [path];
  const names = readdirSync(join(ROOT, path)).filter((name) => !name.startsWith("."));
  return names.flatMap((name) => filesUnder(`${path}/${name}`));
}

/** @param {string[]} paths */
export function digest(...paths) {
  const hash = createHash("sha256");
  for (const file of paths.flatMap(filesUnder).sort()) hash.update(`${file}\0`).update(readFileSync(join(ROOT, file)));
  return hash.digest("hex").slice(0, 12);
}
