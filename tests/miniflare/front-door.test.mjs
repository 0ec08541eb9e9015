// What stands between a client and the Worker: Miniflare's front door rewrites Accept-Encoding as Cloudflare does.
import assert from "node:assert/strict";
import test from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { Client } from "../../scripts/client.mjs";
import { folder, tool } from "./cli.mjs";
import { startOrigin, startWorker } from "./harness.mjs";

const TEXT = "a line of text\n".repeat(200);

/** Tells the URLs under which the Worker has put values in the Cache API. */
const CACHE_SPY = `
  import newsstand from "./index.js";
  export { Ledger, Writer } from "./index.js";
  const urls = [];
  const { put } = Cache.prototype;
  Cache.prototype.put = function (url, response) {
    urls.push(url);
    return put.call(this, url, response);
  };
  export default {
    fetch: (request, env, ctx) => (request.url.endsWith("/spied") ? Response.json(urls) : newsstand.fetch(request, env, ctx)),
  };`;

test("a client gets gzip only if it asked for it itself, from a pack or from an origin that forbids decoding", async (t) => {
  const site = await startWorker(t);
  const { origin } = await startOrigin(t, (_request, response) => {
    const headers = { "content-type": "text/csv", "content-encoding": "gzip", "cache-control": "max-age=60, no-transform" };
    response.writeHead(200, headers).end(gzipSync(TEXT));
  });
  await site.must("PUT", "settings", { origin });
  await tool(site).ok("publish", folder(t, { "a.html": TEXT, "b.csv": TEXT }));
  const front = new Client(await site.miniflare.ready);
  for (const path of ["/a", "/b.csv", "/from-origin.csv"]) {
    for (const headers of [{}, { "accept-encoding": "identity" }]) {
      const plain = await front.get(path, headers);
      assert.deepEqual([plain.headers["content-encoding"], plain.text], [undefined, TEXT], path);
    }
    const { headers, bytes } = await front.get(path, { "accept-encoding": "gzip" });
    assert.deepEqual([headers["content-encoding"], String(gunzipSync(bytes))], ["gzip", TEXT], path);
  }
});

test("the location's cache is keyed on the visitor's own hostname, where no visitor can read it", async (t) => {
  const site = await startWorker(t, { entry: CACHE_SPY, others: 1 });
  await site.must("PUT", "files/a.txt", "a");
  const host = { host: "www.example.com" };
  assert.equal((await site.get("/a.txt", host)).text, "a");
  const urls = (await site.get("/spied")).json().map((url) => new URL(url));
  assert.deepEqual(urls.map(({ origin }) => origin), ["https://www.example.com"]);
  assert.equal((await site.get(urls[0].pathname, host)).status, 404);
  assert.match((await site.others[0].get("/a.txt", host)).headers["server-timing"], /location/);
});
