// `npm run record-rehearsal` writes src/cloudflare/entry/rehearsal.json: a small site as this build stores it in KV, and
// requests that take the main paths through it. Run it when a stored format or one of those paths changes.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Response } from "miniflare";
import { folder, tool } from "./miniflare/cli.mjs";
import { ROOT, sha256, startWorker, until } from "./miniflare/harness.mjs";

const HOST = "rehearsal.invalid";
/** It signs only the recorded session, which no real Worker accepts. */
const SECRETS = { SESSION_SECRET: "the rehearsal's own" };
const HEAD = '<!doctype html><link rel="stylesheet" href="/style.css">';
const page = (title) => `${HEAD}<title>${title}</title>${"<p>Some text that gzip can shrink.</p>".repeat(40)}`;

const FILES = {
  "guide/index.html": page("Guide"),
  "members/index.html": page("Members"),
  "split.html": page("A"),
  "split-b.html": page("B"),
  "style.css": "p { margin: 0 }",
  _headers: "/*\n  X-Frame-Options: DENY\n",
  _redirects: "/old /guide/ 301\n/blog/:year/* /guide/:splat 302\n",
};

const SETTINGS = {
  origin: "https://origin.invalid",
  immutable_assets: true,
  routes: [
    { path: "/", versioned: "homepage-html" },
    { path: "/members/*", private: true },
    { path: "/guide/*", headers: { "x-section": "guide" } },
    { path: "/split", flag: "split", variants: { b: { rewrite: "/split-b" } } },
  ],
};

const CONFIG = {
  flags: {
    split: {
      state: "ENABLED",
      variants: { a: "a", b: "b" },
      defaultVariant: "a",
      targeting: { if: [{ "==": [{ var: "country" }, "NL"] }, "b", { fractional: [["a", 50], ["b", 50]] }] },
      metadata: { public: true },
    },
  },
};

const cleanups = [];
const scope = { after: (cleanup) => cleanups.push(cleanup) };
const originHeaders = { "content-type": "text/html", "cache-control": "public, max-age=3600", etag: '"1"' };
const outbound = () => new Response(page("News"), { headers: { ...originHeaders, date: new Date().toUTCString() } });
const site = await startWorker(scope, { secrets: SECRETS, outbound });
const namespace = await site.kv();
const keys = async (prefix) => (await namespace.list({ prefix })).keys.map(({ name }) => name);

await site.must("PUT", "settings", SETTINGS);
await site.must("PUT", "config", CONFIG);
await site.must("PUT", "versioned/homepage-html", page("Home"));
// A site that has had an earlier release has a fallback and dropped assets in its index.
await site.publish({ "/guide/index.html": "An earlier guide.", "/earlier.css": "p { margin: 1em }" });
await tool(site).ok("publish", folder(scope, FILES));
await site.must("PUT", "files/style.css", "p { margin: 0 auto }");
await tool(site).ok("publish", folder(scope, { "large/index.html": page("Large") }), "--source=large");
await site.must("PUT", "files/single.txt", "A file that was uploaded singly.");
const { login_url, token } = await site.must("POST", "sessions", { subject: "reader", claims: { tier: "gold" } });
const [cookie] = (await site.get(login_url.slice(site.url.origin.length))).headers["set-cookie"][0].split(";");

const browser = { accept: "text/html,*/*;q=0.8", "accept-encoding": "br, gzip" };
const { etag } = (await site.get("/guide/", browser)).headers;
// The Worker sees this request as http, so the rehearsal's must be http too, to have the same cache key.
await until(async () => (await site.get("/news/", { ...browser, host: HOST })) && (await keys("cache:")).length, 120_000);

/** Seconds from the first request, the path, the status, and more of the request. */
const VISITS = [
  // From KV, from memory, and with a head that has been kept.
  [0, "/guide/", 200, { headers: { "sec-fetch-dest": "document" } }],
  [0, "/guide/", 200],
  [0, "/guide/", 200],
  [0, "/guide/", 304, { headers: { "if-none-match": etag } }],
  [0, "/style.css", 200],
  [0, "/large/", 200],
  [0, "/single.txt", 200],
  [0, "/old", 301],
  [0, "/", 200],
  [0, "/news/", 200],
  [0, "/split", 200],
  [0, "/split", 200, { headers: { cookie } }],
  [0, "/_newsstand/ofrep/v1/evaluate/flags/split", 200, { method: "POST", body: '{"context":{"targetingKey":"a"}}' }],
  [0, "/members/", 200, { headers: { cookie } }],
  [0, "/members/", 200, { headers: { authorization: `Bearer ${token}` } }],
  // The isolate's index is refreshed in the background, and later is too old to use.
  [20, "/guide/", 200],
  [60, "/guide/", 200],
  [120, "/", 200],
  // Another isolate of the location finds these in the Cache API.
  [120, "/guide/", 200, { isCold: true }],
  [120, "/news/", 200],
  [120, "/large/", 200],
  [120, "/split", 200],
  [120, "/members/", 200, { headers: { cookie } }],
];

const began = Date.now();
const requests = VISITS.map(([seconds, path, status, { method = "GET", headers, ...rest } = {}]) => {
  const [at, url] = [began + seconds * 1000, `http://${HOST}${path}`];
  return { at, method, url, status, headers: { ...browser, ...headers }, ...rest };
});

// Only a table of over a thousand files has segments, and that would be too much to ship. So one file's table is
// moved out of the index and into a segment, as the Writer would move a large one.
const { value: index, metadata } = await namespace.getWithMetadata("index", "json");
const layer = index.layers.find(({ source }) => source === "large");
const segment = new Uint8Array(Buffer.from(layer.table.inline, "base64"));
const segmentKey = `segment:${sha256(segment).slice(0, 32)}-v${began}`;
layer.table = { segments: [{ key: segmentKey, first: "/large/index.html", last: "/large/index.html", files: 1 }] };
await namespace.put(segmentKey, segment);
await namespace.put("index", JSON.stringify(index), { metadata });

const kv = [];
for (const key of await keys()) {
  const { value, metadata } = await namespace.getWithMetadata(key, "arrayBuffer");
  kv.push({ key, metadata, base64: Buffer.from(value).toString("base64") });
}

const lines = (records) => `[\n${records.map((record) => `    ${JSON.stringify(record)}`).join(",\n")}\n  ]`;
const json = `{\n  "secrets": ${JSON.stringify(SECRETS)},\n  "requests": ${lines(requests)},\n  "kv": ${lines(kv)}\n}\n`;
writeFileSync(join(ROOT, "src/cloudflare/entry/rehearsal.json"), json);
await Promise.all(cleanups.map((cleanup) => cleanup()));
console.log(`Recorded ${requests.length} requests and ${kv.length} keys, in ${json.length} bytes.`);
