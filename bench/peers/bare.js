// The runtime's limit: a gzipped page and as many headers for each path, from memory, with no logic but one look-up.
import { PATHS } from "./pages.js";

/** @param {number} n */
const initOf = (n) => ({
  encodeBody: "manual",
  headers: {
    "accept-ranges": "bytes",
    "cache-control": "public, max-age=0",
    "cache-status": "bare; hit",
    "content-encoding": "gzip",
    "content-type": "text/html",
    etag: `"${n}"`,
    "last-modified": "Fri, 25 Dec 2026 10:00:00 GMT",
    "newsstand-version": "v1",
    "server-timing": "memory",
    vary: "accept-encoding",
  },
});

const site = new Map(PATHS.map((path, n) => [path, initOf(n)]));
/** @type {Uint8Array<ArrayBuffer>} */
let body;

export default {
  /** @type {(request: Request) => Response | Promise<Response>} */
  fetch(request) {
    if (body) return new Response(body, site.get(new URL(request.url).pathname));
    // The benchmark's first request brings the page.
    return request.bytes().then((bytes) => {
      body = bytes;
      return new Response(null, { status: 204 });
    });
  },
};
