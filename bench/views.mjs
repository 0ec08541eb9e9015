// The requests that Chromium sends for each page that it shows of a real site. Those that reach a Worker are billed.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import http from "node:http";
import { basename } from "node:path";
import { stop } from "../scripts/setup.mjs";
import { encodePath, launchBrowser, sleep, startOrigin, startWorker } from "../tests/miniflare/harness.mjs";
import { table } from "./measure.mjs";
import { clientOf, staticAssets } from "./peers.mjs";
import { publish } from "./sites.mjs";

const QUIET_MS = 2000;

/**
 * Opens each path in turn in a new profile, and gives the requests that left the browser for each.
 * @param {import("./measure.mjs").Bench["scope"]} scope
 * @param {import("playwright-core").Browser} browser
 * @param {URL} server
 * @param {string[]} paths
 */
async function requestsOfViews(scope, browser, server, paths) {
  const counter = await startOrigin(scope, (request, response) => {
    const options = { path: request.url, method: request.method, headers: request.headers };
    const onward = http.request(server, options, (reply) => reply.pipe(response.writeHead(Number(reply.statusCode), reply.headers)));
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const page = await browser.newPage();
  const views = [];
  for (const path of paths) {
    const response = await page.goto(counter.origin + path, { waitUntil: "networkidle" });
    assert.ok(response?.ok(), path);
    // A script may ask for more after that.
    for (let seen = -1; seen < counter.requests.length; await sleep(QUIET_MS)) seen = counter.requests.length;
    views.push(counter.requests.splice(0).map(({ url }) => String(url)));
    // Going straight to the same URL would be a reload.
    await page.goto("about:blank");
  }
  await page.close();
  return views;
}

/** @param {import("./measure.mjs").Bench} bench */
export async function views({ scope, folder }) {
  if (!folder || !existsSync(folder)) return stop("The section views needs a site: --site <folder>.");
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" });
  const pages = names.filter((name) => name.endsWith(".html") && !name.endsWith("404.html")).sort();
  if (pages.length < 2) return stop("The section views needs a site of at least two pages.");
  const [first, second] = [pages[0], pages[pages.length >> 1]].map(
    (name) => `/${encodePath(name).replace(/(^|\/)index\.html$/, "$1").replace(/\.html$/, "")}`,
  );

  const assets = staticAssets(folder);
  const site = await startWorker(scope, { workers: [assets] });
  await publish(site, folder);
  const browser = await launchBrowser(scope);
  const visit = (/** @type {URL} */ server) => requestsOfViews(scope, browser, server, [first, second, first]);
  const row = (/** @type {string} */ label, /** @type {string[][]} */ views) => [label, ...views.map(({ length }) => length)];

  const byDefault = await visit(site.url);
  await site.must("PUT", "settings", { immutable_assets: true });
  const immutable = await visit(site.url);
  table(`Requests for each view of ${basename(folder)} in Chromium.`, [
    ["Served by", "First page", "Second page", "First page again"],
    row("newsstand, with `immutable_assets`", immutable),
    row("newsstand, without", byDefault),
    row("Miniflare's Static Assets", await visit((await clientOf(site, assets.name)).url)),
  ]);
  console.log(`\nWith immutable_assets, the second page asked for: ${immutable[1].join(" ")}`);
}
