// The wasm's size and a new isolate's first response, beside the least that a workers-rs Worker can be.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { compile } from "../scripts/compile.mjs";
import { ROOT } from "../scripts/setup.mjs";
import { BUILD, startWorker } from "../tests/miniflare/harness.mjs";
import { alternate, median, table, timeOf, whole } from "./measure.mjs";
import { PAGE, clientOf, worker } from "./peers.mjs";

const MINIMAL = join(import.meta.dirname, "minimal");

/** @param {string} folder */
const built = (folder) =>
  Object.fromEntries(["index.js", "index_bg.wasm"].map((file) => [file, readFileSync(join(folder, file))]));

/** @param {import("./measure.mjs").Bench} bench */
export async function cold({ scope, effort: { rounds } }) {
  copyFileSync(join(ROOT, "Cargo.lock"), join(MINIMAL, "Cargo.lock"));
  compile(MINIMAL);
  const minimal = built(join(MINIMAL, "build"));
  const site = await startWorker(scope, { workers: [worker("minimal", minimal)] });
  await site.must("PUT", "files/index.html", PAGE);

  const rivals = [
    { label: "newsstand, with its KV reads", name: "newsstand", modules: built(BUILD) },
    { label: "A minimal workers-rs Worker", name: "minimal", modules: minimal },
  ];
  // A new process each time, because isolates of one process share compiled wasm.
  const times = await alternate(rounds, rivals, async ({ name }) => {
    await site.restart();
    // Local KV has a cold start of its own.
    await (await site.kv()).get("config");
    return timeOf(await clientOf(site, name), "/", PAGE);
  });

  const gzipped = rivals.map(({ modules }) => gzipSync(modules["index_bg.wasm"]).length);
  table(
    `A new isolate: medians of ${rounds} rounds. workerd loads a module before it listens, so loading is not timed.`,
    [
      ["Worker", "wasm, gzipped", "First response"],
      ...rivals.map(({ label }, n) => [label, `${whole(gzipped[n] / 1000)} kB`, `${median(times[n]).toFixed(1)} ms`]),
    ],
  );
}
