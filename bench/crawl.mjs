// A crawler's visit to every file of a real site, which should be larger than an isolate's memory.
import assert from "node:assert/strict";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import http from "node:http";
import { basename, join, relative } from "node:path";
import { stop } from "../scripts/setup.mjs";
import { eachOf, encodePath, startWorker } from "../tests/miniflare/harness.mjs";
import { PROBE, probe } from "../tests/miniflare/probe.mjs";
import { median, table, whole } from "./measure.mjs";
import { clientOf, probedPeer, staticAssets } from "./peers.mjs";
import { publish } from "./sites.mjs";

/** @typedef {{ label: string, client: import("../scripts/client.mjs").Client, usesKv: boolean }} Rival */

const CRAWLS = 3;

/**
 * Fetches every path once, eight at a time, over connections that stay open.
 * @param {Rival} rival
 * @param {string[]} paths
 */
async function crawlOnce({ label, client, usesKv }, paths) {
  client.agent = new http.Agent({ keepAlive: true });
  const began = performance.now();
  let bytes = 0;
  await eachOf(paths, async (path) => {
    const reply = await client.get(path, { "accept-encoding": "gzip" });
    assert.equal(reply.status, 200, `${label} for ${path}`);
    bytes += reply.bytes.length;
  });
  const rate = (1000 * paths.length) / (performance.now() - began);
  const reads = usesKv ? (await probe(client)).reads.length : NaN;
  client.agent.destroy();
  return { rate, reads, bytes };
}

/** @param {import("./measure.mjs").Bench} bench */
export async function crawl({ scope, folder }) {
  if (!folder || !existsSync(folder)) return stop("The section crawl needs a site: --site <folder>.");
  const files = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort();
  const paths = files.map((file) => `/${encodePath(file)}`);
  const workers = [probedPeer("site-assets"), staticAssets(folder, { html_handling: "none" })];
  const site = await startWorker(scope, { entry: PROBE, others: 1, workers });

  await site.must("PUT", "settings", { plan: "paid", html_handling: "none" });
  await publish(site, folder);
  const handler = await clientOf(site, "site-assets");
  await eachOf(files.keys(), (n) => handler.send("PUT", paths[n], { body: readFileSync(join(folder, files[n])) }));

  /** @type {Rival[]} */
  const rivals = [
    { label: "newsstand", client: site.others[0], usesKv: true },
    { label: "`@cloudflare/kv-asset-handler`", client: handler, usesKv: true },
    { label: "Miniflare's Static Assets", client: await clientOf(site, "assets"), usesKv: false },
  ];
  const crawls = rivals.map(() => /** @type {Awaited<ReturnType<typeof crawlOnce>>[]} */ ([]));
  for (let round = 0; round < CRAWLS; round++) {
    for (const [n, rival] of rivals.entries()) crawls[n].push(await crawlOnce(rival, paths));
  }
  const count = (/** @type {number} */ reads) => (Number.isNaN(reads) ? "" : whole(reads));
  table(`${CRAWLS} crawls of ${basename(folder)}, ${whole(files.length)} files, in path order. The rate is their median.`, [
    ["Served by", "Requests a second", "KV reads, first crawl", "KV reads, last crawl", "MB sent in each"],
    ...crawls.map((each, n) => [
      rivals[n].label,
      whole(median(each.map(({ rate }) => rate))),
      count(each[0].reads),
      count(each[CRAWLS - 1].reads),
      whole(each[0].bytes / 1e6),
    ]),
  ]);
}
