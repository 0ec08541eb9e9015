// What garbage collection costs the Writer once a site has had more site-wide releases than are kept.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { CLI, SECRETS } from "../tests/miniflare/harness.mjs";
import { DAY_S, startRig } from "../tests/miniflare/rig.mjs";
import { table, whole } from "./measure.mjs";
import { writePages } from "./sites.mjs";

const RELEASES = 13;

/** @param {import("./measure.mjs").Bench} bench */
export async function cleanUp({ scope, effort: { files } }) {
  const rows = [];
  for (const count of files) {
    const site = await startRig(scope);
    await site.must("PUT", "settings", { plan: "paid" });
    const dir = mkdtempSync(join(tmpdir(), "newsstand-bench-"));
    scope.after(() => rmSync(dir, { recursive: true }));
    const env = { NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: SECRETS.ADMIN_TOKEN };
    for (let release = 1; release <= RELEASES; release++) {
      writePages(dir, count, ` in release ${release}`);
      await promisify(execFile)(CLI, ["publish", dir], { env, maxBuffer: 2 ** 28 });
    }
    const before = await site.must("GET", "status");

    // The next day's counts hold nothing but the clean-up.
    await site.advance(DAY_S);
    for (let hour = 0; hour < 3; hour++) await site.advance(3600);
    const { today } = await site.must("GET", "usage");
    const after = await site.must("GET", "status");
    assert.ok(today.deletes > 0, "the oldest releases were deleted");
    const { rows_read, rows_written } = today.durable_objects;
    const megabytes = [before, after].map(({ memory }) => memory.writer / 1e6);
    rows.push([count, today.deletes, rows_read, rows_written, ...megabytes].map(whole));
  }
  table(`Clean-up after ${RELEASES} releases that each change every page.`, [
    ["Files", "KV deletes", "Rows read", "Rows written", "Writer's wasm before, MB", "After, MB"],
    ...rows,
  ]);
}
