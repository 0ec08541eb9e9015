// Workers Sites: a manifest fixed at deploy, the Cache API, then KV.
import { getAssetFromKV } from "@cloudflare/kv-asset-handler";
import { PATHS } from "./pages.js";

const ASSET_MANIFEST = Object.fromEntries(["/", ...PATHS].map((path) => [`${path.slice(1)}index.html`, "page-v1"]));

export default {
  /** @type {(request: Request, env: any, ctx: any) => Promise<Response>} */
  fetch: (request, env, ctx) =>
    getAssetFromKV({ request, waitUntil: (promise) => ctx.waitUntil(promise) }, { ASSET_NAMESPACE: env.KV, ASSET_MANIFEST }),
};
