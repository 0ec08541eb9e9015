// Generated sites and requests, answered by the Worker and by Miniflare's copy of Cloudflare's assets server.
// The generators stay clear of the differences in docs/static-assets.md, which tests/rules/other_hosts.rs tests.
import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import test from "node:test";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { Client } from "../../scripts/client.mjs";
import { eachOf, encodePath, startWorker } from "./harness.mjs";
import { SEED, seeded } from "./random.mjs";

const HTML_HANDLING = ["auto-trailing-slash", "force-trailing-slash", "drop-trailing-slash", "none"];
const NOT_FOUND_HANDLING = ["none", "404-page", "single-page-application"];
const STEMS = ["/a", "/b", "/a-b", "/a/b", "/a/a-b", "/b/a", "/b/a/b", "/é x", "/b/你"];
const ENDINGS = ["", "/", ".html", "/index", "/index.html", "/404", "/404.html", ".html/", "/missing"];
const PATHS = ["", ...STEMS].flatMap((stem) => ENDINGS.map((ending) => stem + ending)).filter((path) => path.startsWith("/"));
const PATTERNS = ["/a/*", "/b/:x", "/:x/b/*", "/:x-:y", "/*/404", "/a*", "/b/:x/:y.html", "/:x/missing", "/%C3%A9%20x/*"];
const COMPARED = ["location", "x-a", "x-b", "x-c"];

/** Each file holds its own path. No path is both a file and a folder, since the site must fit on a disk. */
function generateFiles({ chance }) {
  const endings = ["", ".html", "/index.html", "/index", "/404.html", ".html.html", ".html/index.html"];
  const paths = ["", ...STEMS]
    .flatMap((stem) => endings.map((ending) => stem + ending))
    .filter((path) => path.startsWith("/") && chance(path === "/index.html" ? 85 : /\.html\W/.test(path) ? 15 : 40));
  return Object.fromEntries(paths.filter((path) => !paths.some((other) => other.startsWith(`${path}/`))).map((path) => [path, path]));
}

function generateRedirects({ pick, chance, times }) {
  const line = () => {
    const from = chance(40) ? pick(...PATTERNS) : encodePath(pick(...PATHS));
    const path = chance(50) ? encodePath(pick(...PATHS)) : pick("/b/:splat", "/new/:x/:y", "/:x", "/index.html");
    const status = pick("", 200, 200, 301, 302, 303, 307, 308);
    if (path === from) return "# nothing";
    // A rewrite to a path with a colon in it would be redirected to its escaped spelling.
    if (status === 200) return `${from} ${path.replace(/:\w+/g, (name) => (from.replace("*", ":splat").includes(name) ? name : "a"))} 200`;
    return `${from}\t${pick("", "", "https://other.test")}${path}${pick("", "", "?from=:x", "#part")} ${status} ${pick("", "# why")}`;
  };
  return times(4, 9, line).join(pick("\n", "\r\n"));
}

function generateHeaders({ pick, chance, times }) {
  const name = () => pick("X-A", "x-b", "X-C");
  const header = () => (chance(25) ? `  ! ${name()}` : `\t${name()}: ${pick("1", "a: b", "<:splat>", "[:x :y]")}`);
  const path = () => pick("/*", "https://:y.0.0.1/a/*", "https://other.test/*", pick(...PATTERNS), pick(...PATTERNS), encodePath(pick(...PATHS)));
  return times(4, 10, () => [path(), ...times(1, 3, header)].join("\n")).join("\n\n");
}

async function startAssetsServer(t, files, assetConfig) {
  const directory = mkdtempSync(join(tmpdir(), "newsstand-assets-"));
  for (const [path, body] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), body);
  }
  const worker = { modules: true, script: "export default {}", compatibilityDate: "2025-04-01", assets: { directory, assetConfig } };
  const miniflare = new Miniflare(convertV4MiniflareOptions({ cf: false, host: "127.0.0.1", workers: [worker] }));
  t.after(() => miniflare.dispose().finally(() => rmSync(directory, { recursive: true })));
  return new Client(await miniflare.ready);
}

function outcome({ status, headers, text }) {
  return { status, file: text.startsWith("/") ? text : null, ...Object.fromEntries(COMPARED.map((name) => [name, headers[name]])) };
}

test(`generated sites answer as on Cloudflare's assets server (seed ${SEED})`, async (t) => {
  const site = await startWorker(t);
  const statuses = new Set();
  for (const html_handling of HTML_HANDLING) {
    for (const not_found_handling of NOT_FOUND_HANDLING) {
      await t.test(`${html_handling}, ${not_found_handling}`, async (t) => {
        const random = seeded(t.name);
        const files = { ...generateFiles(random), "/_redirects": generateRedirects(random), "/_headers": generateHeaders(random) };
        const settings = { html_handling, not_found_handling };
        const [reference] = await Promise.all([startAssetsServer(t, files, settings), site.publish(files), site.must("PUT", "settings", settings)]);
        const urls = [...PATHS, "/_headers", "/_redirects"].map((path) => encodePath(path) + random.pick("", "", "?q=a%20b"));
        await eachOf(urls, async (url) => {
          const [ours, theirs] = (await Promise.all([site.get(url), reference.get(url)])).map(outcome);
          assert.deepEqual(ours, theirs, `${url}: ${JSON.stringify({ ours, theirs, files }, null, 1)}`);
          statuses.add(ours.status);
        });
      });
    }
  }
  assert.deepEqual([...statuses].sort(), [200, 301, 302, 303, 307, 308, 404], "the cases reach every kind of answer");
});
