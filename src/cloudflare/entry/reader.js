// `reader()`, for a Worker that wraps newsstand. npm/index.d.ts has its types and its contract.
import { readShared } from "./instance.js";
import { serve } from "./serve.js";

/** With any of these, an answer may be a part of the page or none of it. */
const CONDITIONS = ["if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since", "range"];

/** @type {Map<string | null, string>} The `DecompressionStream` format for each `Content-Encoding`. */
const FORMATS = new Map([["gzip", "gzip"], ["br", "brotli"], ["deflate", "deflate"]]);

/**
 * A file that `_headers` gives a `Content-Encoding` is sent so, whatever the client accepts.
 * @param {Response} response
 */
function decompressed(response) {
  const format = /** @type {CompressionFormat | undefined} */ (FORMATS.get(response.headers.get("content-encoding")));
  if (!format) return response;
  const headers = new Headers(response.headers);
  for (const name of ["accept-ranges", "content-encoding", "content-length"]) headers.delete(name);
  return new Response(response.body?.pipeThrough(new DecompressionStream(format)), { status: response.status, headers });
}

/** @type {typeof import("../../../npm/index.js").reader} */
export const reader = (request, env, ctx) => ({
  async decoded() {
    const headers = new Headers(request.headers);
    headers.set("accept-encoding", "identity");
    // The conditions of a write protect it from another, and must reach the origin.
    if (request.method === "GET" || request.method === "HEAD") for (const name of CONDITIONS) headers.delete(name);
    return decompressed(await serve(new Request(request, { headers }), env, ctx));
  },

  /** @type {(key: string, fallback: unknown, context?: object) => Promise<any>} */
  async flag(key, fallback, context = {}) {
    const body = JSON.stringify({ context });
    try {
      const reply = await readShared((rust) => rust.readFlag(request, env, ctx, String(key), body));
      const { value, errorCode, errorDetails } = JSON.parse(reply);
      if (errorCode && errorCode !== "FLAG_NOT_FOUND") throw new Error(errorDetails);
      if (value === undefined) return fallback;
      if (fallback !== undefined && fallback !== null && typeof value !== typeof fallback) {
        throw new Error(`Its value is a ${typeof value}, and the fallback is a ${typeof fallback}.`);
      }
      return value;
    } catch (error) {
      console.warn(`newsstand: using the fallback of the flag ${key}: ${Object(error).message}`);
      return fallback;
    }
  },

  versioned: (name) => readShared((rust) => rust.readVersioned(request, env, ctx, String(name))),

  async session() {
    const session = JSON.parse(await readShared((rust) => rust.readSession(request, env, ctx)));
    return session && { subject: session.subject, claims: session.claims ?? {}, expires: session.expires };
  },
});
