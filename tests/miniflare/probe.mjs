// Watches and disturbs an isolate that was started with `entry: PROBE`. The Durable Objects run in the first
// isolate, and their alarms stay on the real clock.
import { readFileSync } from "node:fs";

export const PROBE = readFileSync(new URL("probe.worker.js", import.meta.url), "utf8");

/**
 * Applies `changes` to an isolate, and tells what it asked of KV since the last call.
 * @param {import("../../scripts/client.mjs").Client} isolate
 * @param {{ advanceS?: number, delayMs?: number, failing?: boolean }} changes
 */
export async function probe(isolate, changes = {}) {
  const reply = await isolate.send("POST", "/", { headers: { probe: "1" }, body: JSON.stringify(changes) });
  /** @type {{ op: string, key: string, trip?: number }[]} */
  const operations = reply.json();
  const keys = (/** @type {string} */ kind) => operations.filter(({ op }) => op === kind).map(({ key }) => key);
  const roundTrips = operations.reduce((most, { trip = 0 }) => Math.max(most, trip), 0);
  return { reads: keys("get"), writes: keys("put"), deletes: keys("delete"), lists: keys("list").length, roundTrips };
}
