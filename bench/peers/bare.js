// The runtime's limit: the same page and as many headers, from memory, with no logic at all.
const body = new Uint8Array(30_000).fill(120);
const init = {
  headers: {
    "accept-ranges": "bytes",
    "cache-control": "public, max-age=0, must-revalidate",
    "cache-status": "bare; hit; detail=memory",
    "content-type": "text/html; charset=utf-8",
    etag: '"v1-0123456789abcdef01234567"',
    "last-modified": "Fri, 25 Dec 2026 10:00:00 GMT",
    "newsstand-version": "v1",
    "server-timing": "memory",
  },
};

export default { fetch: () => new Response(body, init) };
