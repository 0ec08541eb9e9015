// Sites of many files, published through the API. mixed.lua knows their paths too.
import { Agent } from "node:http";
import { startOrigin, startWorker } from "../tests/miniflare/harness.mjs";
import { PAGE } from "./peers.mjs";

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
  const files = Array.from({ length: count - 1 }, (_, n) => [
    `/docs/section-${n % 50}/page-${n}.txt`,
    `${n}`.padEnd(2000),
  ]);
  site.agent = new Agent({ keepAlive: true });
  await site.publish({ "/page.html": PAGE, ...Object.fromEntries(files) });
  site.agent = false;
  return site;
}
