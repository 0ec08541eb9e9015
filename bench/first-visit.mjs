// The KV round trips that a browser waits for on a first visit to a cold location: a page, and then its assets.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { startWorker } from "../tests/miniflare/harness.mjs";
import { PROBE, probe } from "../tests/miniflare/probe.mjs";
import { table, whole } from "./measure.mjs";
import { clientOf, probedPeer } from "./peers.mjs";
import { pageOf, publishFiles } from "./sites.mjs";

/** Long enough that reads which start together also overlap. */
const DELAY_MS = 100;
const SITES = [
  { pages: 300, lines: 1000 },
  { pages: 20_000, lines: 50 },
];
const SCRIPT = "/assets/app-Bx3kQ9fz.js";
const STYLE = "/assets/site-9f2c41d7.css";
const HEAD = `<link rel="stylesheet" href="${STYLE}"><script type="module" src="${SCRIPT}"></script>`;
const VISITED = "/docs/page-250/";

/** Images sort between the script and the style, which puts those two in different packs. */
function siteOf({ pages, lines } = SITES[0]) {
  /** @type {Record<string, string | Uint8Array>} */
  const files = { [SCRIPT]: pageOf(SCRIPT, 2000), [STYLE]: pageOf(STYLE, 500) };
  for (let n = 0; n < 40; n++) {
    files[`/assets/figure-${n}.png`] = createHash("shake128", { outputLength: 60_000 }).update(`${n}`).digest();
  }
  for (let n = 0; n < pages; n++) files[`/docs/page-${n}/index.html`] = HEAD + pageOf(`${n}`, lines);
  return files;
}

/** @param {import("../scripts/client.mjs").Client} client */
async function visit(client) {
  const get = async (/** @type {string} */ path, /** @type {string} */ destination) => {
    const { status } = await client.get(path, { "accept-encoding": "gzip", "sec-fetch-dest": destination });
    assert.equal(status, 200, path);
  };
  await probe(client, { delayMs: DELAY_MS });
  await get(VISITED, "document");
  await Promise.all([get(SCRIPT, "script"), get(STYLE, "style")]);
  const { roundTrips, reads } = await probe(client);
  return `${roundTrips}, with ${reads.length} reads`;
}

/** @param {import("./measure.mjs").Bench} bench */
export async function firstVisit({ scope }) {
  const rows = [];
  for (const size of SITES) {
    const files = siteOf(size);
    const site = await startWorker(scope, { entry: PROBE, others: 1, workers: [probedPeer("site-assets")] });
    await publishFiles(scope, site, files);
    const handler = await clientOf(site, "site-assets");
    for (const path of [`${VISITED}index.html`, SCRIPT, STYLE]) await handler.send("PUT", path, { body: files[path] });
    rows.push([`${whole(size.pages)} pages`, await visit(site.others[0]), await visit(handler)]);
  }
  table("KV round trips in a row for a page, its script and its stylesheet, in a location that has none of them.", [
    ["Site", "newsstand", "`@cloudflare/kv-asset-handler`"],
    ...rows,
  ]);
}
