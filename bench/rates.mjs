// Requests a second over a site of 20,000 pages, beside three JavaScript Workers in the same workerd. Requests carry a
// browser's headers, and no page is asked for again until all the others have been.
import assert from "node:assert/strict";
import { gunzipSync, gzipSync } from "node:zlib";
import { eachOf, startWorker } from "../tests/miniflare/harness.mjs";
import { CONNECTIONS, alternate, load, median, ratioWithRange, table, timeOf, whole } from "./measure.mjs";
import { clientOf, peer, seedPeers } from "./peers.mjs";
import { PAGES, PATHS } from "./peers/pages.js";
import { pageOf, publishFiles } from "./sites.mjs";

/** Each peer's name and label. The closest rival runs next to newsstand, so that the machine has the least time to drift. */
const PEERS = [
  ["bare", "Bare JavaScript, from memory"],
  ["kv-asset-handler", "`@cloudflare/kv-asset-handler`"],
  ["pointer-then-value", "Pointer then value, on every request"],
];
const LINES = 50;
/** A round is longer than other sections', so that it takes in a fair part of the site. */
const SECONDS_FACTOR = 3;

/** @param {import("./measure.mjs").Bench} bench */
export async function rates({ scope, effort }) {
  const { rounds } = effort;
  const seconds = SECONDS_FACTOR * effort.seconds;
  const site = await startWorker(scope, { workers: PEERS.map(([name]) => peer(name)) });
  await publishFiles(scope, site, Object.fromEntries(PATHS.map((path, n) => [`${path}index.html`, pageOf(`${n}`, LINES)])));
  const sample = pageOf("0", LINES);
  await seedPeers(site, sample);
  const peers = await Promise.all(PEERS.map(([name]) => clientOf(site, name)));
  const [bare, ...others] = peers;
  await bare.send("PUT", "/", { body: gzipSync(sample) });

  const gzipped = async (/** @type {import("./measure.mjs").Client} */ client, /** @type {number} */ n) =>
    String(gunzipSync((await client.get(PATHS[n], { "accept-encoding": "gzip" })).bytes));
  const everyTwentieth = Array.from({ length: PAGES / 20 }, (_, n) => n * 20);
  await eachOf(everyTwentieth, async (n) => assert.equal(await gzipped(site, n), pageOf(`${n}`, LINES)));
  assert.equal(await gzipped(bare, 1), sample);
  for (const client of others) await timeOf(client, PATHS[1], sample);

  const rateOf = async (/** @type {{ url: URL }} */ { url }) => (await load(url, { seconds, script: "pages.lua" })).rate;
  const [ours, ...theirs] = await alternate(rounds, [site, ...peers], rateOf);
  table(`${whole(PAGES)} pages of 2 kB: medians of ${rounds} alternating rounds of ${seconds} s, on ${CONNECTIONS} connections.`, [
    ["Served by", "Requests a second", "newsstand's rate over it"],
    ["newsstand", whole(median(ours)), ""],
    ...PEERS.map(([, label], n) => [label, whole(median(theirs[n])), ratioWithRange(ours, theirs[n])]),
  ]);
}
