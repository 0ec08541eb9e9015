// Sites of many files, published with the command-line tool. mixed.lua knows their paths too.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { CLI, SECRETS, startOrigin, startWorker } from "../tests/miniflare/harness.mjs";
import { PAGE } from "./peers.mjs";

/**
 * A page of about 40 bytes a line, which differs for each seed.
 * @param {string} seed
 * @param {number} lines
 */
export function pageOf(seed, lines) {
  const words = createHash("shake128", { outputLength: 3 * lines }).update(seed).digest("hex").match(/.{6}/g) ?? [];
  return words.map((word) => `<li class="item"><a href="/">${word}</a>`).join("\n");
}

/**
 * @param {import("../tests/miniflare/harness.mjs").Site} site
 * @param {string} folder
 */
export async function publish(site, folder) {
  const env = { NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: SECRETS.ADMIN_TOKEN };
  await promisify(execFile)(CLI, ["publish", folder], { env, maxBuffer: 2 ** 28 });
}

/**
 * Publishes the files that `write` puts in a new folder.
 * @param {import("../tests/miniflare/harness.mjs").Scope} scope
 * @param {import("../tests/miniflare/harness.mjs").Site} site
 * @param {(dir: string) => void} write
 */
export async function publishFolder(scope, site, write) {
  const dir = mkdtempSync(join(tmpdir(), "newsstand-bench-"));
  scope.after(() => rmSync(dir, { recursive: true }));
  write(dir);
  await publish(site, dir);
}

/**
 * @param {import("../tests/miniflare/harness.mjs").Scope} scope
 * @param {import("../tests/miniflare/harness.mjs").Site} site
 * @param {Record<string, string | Uint8Array>} files By path.
 */
export function publishFiles(scope, site, files) {
  return publishFolder(scope, site, (dir) => {
    for (const [path, contents] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), contents);
    }
  });
}

/**
 * Writes small pages that differ from each other, and from those of any other edition.
 * @param {string} dir
 * @param {number} count
 */
export function writePages(dir, count, edition = "") {
  for (let n = 0; n < count; n++) {
    const section = join(dir, `section-${Math.floor(n / 500)}`);
    if (n % 500 === 0) mkdirSync(section, { recursive: true });
    writeFileSync(join(section, `page-${n}.html`), pageOf(`${n}${edition}`, 50));
  }
}

/**
 * Starts a site with `/page.html`, files of 2 kB to make up `count`, a flag, a homepage and an origin. Visitors
 * should use `others[0]`, an isolate that does not also hold the Durable Objects.
 * @param {import("../tests/miniflare/harness.mjs").Scope} scope
 * @param {number} count
 */
export async function startSite(scope, count) {
  const site = await startWorker(scope, { others: 1 });
  const { origin } = await startOrigin(scope, (request, response) =>
    request.url?.startsWith("/posts/") ? response.end(PAGE) : response.writeHead(404).end(),
  );
  const routes = [
    { path: "/", versioned: "homepage-html" },
    { path: "/posts/*", ttl: 60, stale: 3600 },
  ];
  await site.must("PUT", "settings", { plan: "paid", budget: { cache: 300 }, origin, routes });
  await site.must("PUT", "config", { flags: { banner: true } });
  await site.must("PUT", "versioned/homepage-html", PAGE);
  await publishFolder(scope, site, (dir) => {
    writeFileSync(join(dir, "page.html"), PAGE);
    for (let n = 0; n < count - 1; n++) {
      const section = join(dir, `docs/section-${n % 50}`);
      if (n < 50) mkdirSync(section, { recursive: true });
      writeFileSync(join(section, `page-${n}.txt`), `${n}`.padEnd(2000));
    }
  });
  return site;
}
