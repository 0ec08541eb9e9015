// A stand-in for as much of Cloudflare's API as `wrangler deploy` and `wrangler secret` call, for one Worker.
import { startOrigin } from "./harness.mjs";

/** Variables that keep wrangler from asking the network for anything of its own. */
export const QUIET_WRANGLER = {
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

/** Gives the `variables` that point wrangler at it, its `requests`, and the Worker's `secrets`, which they change. */
export async function startCloudflareApi(t, secrets) {
  /** The start of each uploaded Worker, which holds its metadata. */
  const uploads = [];
  const routes = [
    [/^GET .*\/secrets$/, () => Object.keys(secrets).map((name) => ({ name, type: "secret_text" }))],
    [/^GET .*\/workers\/subdomain$/, () => ({ subdomain: "example" })],
    [/^GET .*\/(kv\/namespaces|workers\/scripts)$/, () => []],
    [/^POST .*\/kv\/namespaces$/, () => ({ id: "0".repeat(32) })],
    [/^(GET|POST) .*\/subdomain$/, () => ({ enabled: true, previews_enabled: true })],
    [/^PUT .*\/scripts\/[^/]+$/, (body) => uploads.push(body.toString("utf8", 0, 4096)) && { deployment_id: "0".repeat(32) }],
    [
      /^PATCH .*\/secrets-bulk$/,
      (body) => Object.entries(JSON.parse(body).secrets).map(([name, { text }]) => (secrets[name] = text) && name),
    ],
  ];
  const { origin, requests } = await startOrigin(t, async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const call = `${request.method} ${request.url.split("?")[0]}`;
    const [, answer] = routes.find(([pattern]) => pattern.test(call)) ?? [];
    // 10007 is Cloudflare's code for a Worker that does not exist yet.
    const errors = answer ? [] : [{ code: 10007, message: `The stand-in has no ${call}.` }];
    response.writeHead(answer ? 200 : 404, { "content-type": "application/json" });
    response.end(JSON.stringify({ success: Boolean(answer), errors, messages: [], result: answer?.(body) ?? null }));
  });
  const variables = { CLOUDFLARE_API_BASE_URL: origin, CLOUDFLARE_API_TOKEN: "test", CLOUDFLARE_ACCOUNT_ID: "0".repeat(32) };
  return { variables, secrets, requests, uploads };
}
