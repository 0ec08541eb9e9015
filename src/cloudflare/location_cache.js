// The Cache API as a store of values with metadata, for location_cache.rs.

const METADATA = "newsstand-metadata";

const open = () => caches.open("newsstand");

/**
 * @param {string} url
 * @param {string} [range] a Range header
 */
async function get(url, range) {
  const response = await (await open()).match(new Request(url, { headers: range ? { range } : {} }));
  if (response?.status !== (range ? 206 : 200)) return void response?.body?.cancel();
  return { metadata: decodeURIComponent(response.headers.get(METADATA) ?? ""), value: response.body };
}

/**
 * @param {string} url
 * @param {BodyInit} body
 * @param {string} metadata
 * @param {number} lifeS
 */
async function put(url, body, metadata, lifeS) {
  const headers = { "cache-control": `max-age=${lifeS}`, [METADATA]: encodeURIComponent(metadata) };
  const response = new Response(body, { headers });
  await (await open()).put(url, response);
  // Where the Cache API stores nothing, it may not read the body, whose source would then wait for ever.
  if (response.body && !response.body.locked) await response.body.cancel();
}

export const locationCache = { get, put };
