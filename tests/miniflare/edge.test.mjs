// Purges of the caches in front, as they leave workerd. tests/rules/edge.rs has their timing and their limits.
import assert from "node:assert/strict";
import test from "node:test";
import { Response } from "miniflare";
import { WINDOW_S, startRig } from "./rig.mjs";

const ZONE = "023e105f4ecef8ad9ca31a8372d0c353";
const PURGE_TOKEN = "purge-0123456789abcdef0123456789abcdef";

test("a purge reaches the zone's API by fetch, and Workers Cache by the Worker's own entrypoint, twice", async (t) => {
  const calls = [];
  const outbound = async (request) => {
    calls.push([request.method, request.url, request.headers.get("authorization"), await request.json()]);
    return Response.json({ success: true, errors: [] });
  };
  const site = await startRig(t, { secrets: { PURGE_TOKEN }, outbound });
  await site.must("PUT", "settings", { edge: { site_url: "https://site.test", zone_id: ZONE, workers_cache: true } });
  await site.advance(2 * WINDOW_S);
  await site.advance(WINDOW_S);
  calls.length = 0;

  const expected = [
    ["POST", "http://workers-cache.test/", null, { tags: ["posts"] }],
    ["POST", `https://api.cloudflare.com/client/v4/zones/${ZONE}/purge_cache`, `Bearer ${PURGE_TOKEN}`, { tags: ["posts"] }],
  ];
  await site.must("POST", "purge", { tags: ["posts"] });
  await site.settle();
  assert.deepEqual(calls.splice(0).sort(), expected);
  await site.advance(2 * WINDOW_S);
  assert.deepEqual(calls.splice(0).sort(), expected);
  assert.partialDeepStrictEqual(await site.must("GET", "status"), { healthy: true });
});
