// The least that newsstand does for a page that its location has: one read of KV, and one of the Cache API.
export default {
  /** @type {(request: Request, env: any) => Promise<Response>} */
  async fetch(_, env) {
    const key = `page-${await env.KV.get("page-version")}`;
    const url = `https://peer.invalid/${key}`;
    const cache = await caches.open("peer");
    const cached = await cache.match(url);
    if (cached) return cached;
    const page = await env.KV.get(key);
    await cache.put(url, new Response(page, { headers: { "cache-control": "max-age=86400" } }));
    return new Response(page);
  },
};
