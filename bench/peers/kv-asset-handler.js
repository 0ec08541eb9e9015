// Workers Sites: a manifest fixed at deploy, the Cache API, then KV.
import { getAssetFromKV } from "@cloudflare/kv-asset-handler";

export default {
  /** @type {(request: Request, env: any, ctx: any) => Promise<Response>} */
  fetch: (request, env, ctx) =>
    getAssetFromKV(
      { request, waitUntil: (promise) => ctx.waitUntil(promise) },
      { ASSET_NAMESPACE: env.KV, ASSET_MANIFEST: { "index.html": "page-v1" } },
    ),
};
