// Workers Sites for a whole folder: each file is in KV under its own path.
import { getAssetFromKV } from "@cloudflare/kv-asset-handler";

export default {
  /** @type {(request: Request, env: any, ctx: any) => Promise<Response>} */
  async fetch(request, env, ctx) {
    // The benchmark stores the files through the Worker, which is much faster than Miniflare's proxy for KV.
    if (request.method === "PUT") {
      await env.KV.put(decodeURIComponent(new URL(request.url).pathname.slice(1)), await request.arrayBuffer());
      return new Response(null, { status: 204 });
    }
    const event = { request, waitUntil: (/** @type {Promise<unknown>} */ promise) => ctx.waitUntil(promise) };
    return getAssetFromKV(event, { ASSET_NAMESPACE: env.KV, ASSET_MANIFEST: {} });
  },
};
