// The wasm's size, and the CPU time of starting an isolate. Linux only.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { compile } from "../scripts/compile.mjs";
import { ROOT } from "../scripts/setup.mjs";
import { BUILD } from "../tests/miniflare/harness.mjs";
import { alternate, median, table, whole, workerdCpu } from "./measure.mjs";
import { worker } from "./peers.mjs";

const MINIMAL = join(import.meta.dirname, "minimal");

/** @param {string} folder */
const built = (folder) =>
  Object.fromEntries(["index.js", "index_bg.wasm"].map((file) => [file, readFileSync(join(folder, file))]));

/** @param {import("./measure.mjs").Bench} bench */
export async function startUp({ effort: { rounds } }) {
  copyFileSync(join(ROOT, "Cargo.lock"), join(MINIMAL, "Cargo.lock"));
  compile(MINIMAL);
  const rivals = [
    { label: "newsstand, with its rehearsal", modules: built(BUILD) },
    { label: "A minimal workers-rs Worker", modules: built(join(MINIMAL, "build")) },
  ];
  const empty = { modules: { "index.js": "export default {};" } };
  const [baseline, ...times] = await alternate(rounds, [empty, ...rivals], async ({ modules }) => {
    /** @type {any} */
    const only = { ...worker("only", modules), kvNamespaces: [] };
    const miniflare = new Miniflare(convertV4MiniflareOptions({ cf: false, workers: [only] }));
    return miniflare.ready.then(workerdCpu).finally(() => miniflare.dispose());
  });
  table(`Start-up, whose limit is 1 s: CPU beyond an empty Worker's, as medians of ${rounds} rounds.`, [
    ["Worker", "wasm, gzipped", "Start-up"],
    ...rivals.map(({ label, modules }, n) => [
      label,
      `${whole(gzipSync(modules["index_bg.wasm"]).length / 1000)} kB`,
      `${whole(median(times[n].map((time, round) => time - baseline[round])))} ms`,
    ]),
  ]);
}
