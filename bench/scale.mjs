// What the number of files costs: warm, on the first request, and when the index is read again unchanged.
import { sleep } from "../tests/miniflare/harness.mjs";
import { alternate, load, median, ratio, table, timeOf, whole } from "./measure.mjs";
import { PAGE } from "./peers.mjs";

/** An isolate that has been idle this long waits for its refresh. */
const IDLE_MS = 26_000;

/** @param {import("./measure.mjs").Bench} bench */
export async function scale({ effort: { rounds, seconds, files }, siteOf }) {
  const sites = [];
  for (const count of files) sites.push(await siteOf(count));
  const sizes = await Promise.all(sites.map(async (site) => String(await (await site.kv()).get("index")).length));

  const first = await alternate(rounds, sites, async (site) => {
    await site.restart();
    // Local KV has a cold start of its own.
    await (await site.kv()).get("homepage-html-version");
    return timeOf(site.others[0], "/page", PAGE);
  });
  const warm = await alternate(
    rounds,
    sites,
    async ({ others }) => (await load(new URL("/page", others[0].url), { seconds })).rate,
  );
  await sleep(IDLE_MS);
  /** @type {number[]} */
  const refresh = [];
  for (const { others } of sites) refresh.push(await timeOf(others[0], "/page", PAGE));

  table(`By the size of the site, each in its own workerd: medians of ${rounds} alternating rounds, and one refresh.`, [
    [
      "Files",
      "Index",
      "Warm requests a second",
      "Over the smallest",
      "First request",
      "More than the smallest",
      "Unchanged refresh",
    ],
    ...files.map((count, n) => [
      whole(count),
      `${whole(sizes[n] / 1000)} kB`,
      whole(median(warm[n])),
      ratio(warm[n], warm[0]),
      `${median(first[n]).toFixed(1)} ms`,
      `${(median(first[n]) - median(first[0])).toFixed(1)} ms`,
      `${refresh[n].toFixed(1)} ms`,
    ]),
  ]);
}
