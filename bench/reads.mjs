// KV reads and round trips, which carry over to production, and what they cost when each read is slow.
import { eachOf, startWorker } from "../tests/miniflare/harness.mjs";
import { PROBE, probe } from "../tests/miniflare/probe.mjs";
import { median, table, timeOf, whole } from "./measure.mjs";
import { PAGE, clientOf, probedPeer, seedPeers } from "./peers.mjs";

const DELAY_MS = 50;
const WARM_REQUESTS = 1000;

/** @param {import("./measure.mjs").Bench} bench */
export async function reads({ scope, effort: { rounds } }) {
  const peers = ["kv-asset-handler", "pointer-then-value"];
  const site = await startWorker(scope, { entry: PROBE, others: 2, workers: peers.map(probedPeer) });
  await site.must("PUT", "files/page.html", PAGE);
  await site.must("PUT", "versioned/homepage-html", PAGE);
  await seedPeers(site);
  const rivals = [
    { label: "newsstand, a file", client: site.others[0], path: "/page" },
    { label: "newsstand, the versioned homepage", client: site.others[1], path: "/" },
    { label: "`@cloudflare/kv-asset-handler`", client: await clientOf(site, peers[0]), path: "/" },
    { label: "Pointer then value", client: await clientOf(site, peers[1]), path: "/" },
  ];

  const rows = [];
  for (const { label, client, path } of rivals) {
    const request = async (/** @type {number} */ advanceS) => {
      await probe(client, { advanceS, delayMs: DELAY_MS });
      return { ms: await timeOf(client, path, PAGE), ...(await probe(client, { delayMs: 0 })) };
    };
    const cell = async (/** @type {number} */ times, /** @type {number} */ advanceS) => {
      const results = [];
      while (results.length < times) results.push(await request(advanceS));
      const [{ reads, roundTrips }] = results;
      return `${reads.length} in ${roundTrips}, ${whole(median(results.map(({ ms }) => ms)))} ms`;
    };
    const cells = [await cell(1, 0), await cell(rounds, 60), await cell(rounds, 0)];

    // A minute of the isolate's clock passes, so that its background refreshes are counted.
    let warmReads = 0;
    for (let step = 0; step < 20; step++) {
      await eachOf(Array(WARM_REQUESTS / 20), () => timeOf(client, path, PAGE));
      warmReads += (await probe(client, { advanceS: 3 })).reads.length;
    }
    rows.push([label, ...cells, whole(warmReads)]);
  }
  table(`KV reads in round trips, and the time to answer with ${DELAY_MS} ms added to each read.`, [
    [
      "Served by",
      "Cold isolate",
      "After a minute idle",
      "Warm",
      `Reads for ${whole(WARM_REQUESTS)} warm requests over a minute`,
    ],
    ...rows,
  ]);
}
