// A Worker for several tests of one file, since starting one costs more than emptying it.
import { after } from "node:test";
import { startWorker } from "./harness.mjs";

/** What ends with the test file. */
const cleanups = [];
after(() => Promise.all(cleanups.map((cleanup) => cleanup())));
let shared;

/**
 * The one Worker that a file's tests share, with nothing live or waiting. Its history and its stored bodies remain, so
 * a test that counts releases, versions or uploads starts a Worker of its own.
 */
export async function emptySite() {
  const site = await (shared ??= startWorker({ after: (cleanup) => cleanups.push(cleanup) }));
  for (const { draft } of (await site.must("GET", "drafts")).drafts) await site.must("DELETE", `drafts/${draft}`);
  for (const source of new Set((await site.must("GET", "files")).files.map(({ source }) => source))) {
    await site.must("POST", `drafts/${await site.draft({}, { source })}/commit`, { keep_assets: false });
  }
  for (const { name } of (await site.must("GET", "versioned")).versioned) await site.must("DELETE", `versioned/${name}`);
  for (const route of ["settings", "config"]) {
    if (Object.keys(await site.must("GET", route)).length) await site.must("PUT", route, {});
  }
  return site;
}
