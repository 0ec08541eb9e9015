// Versioned keys as they are first written: two reads in a row, on every request.
export default {
  /** @type {(request: Request, env: any) => Promise<Response>} */
  async fetch(_request, env) {
    const { value, metadata } = await env.KV.getWithMetadata(`page-${await env.KV.get("page-version")}`, "stream");
    return new Response(value, { headers: metadata });
  },
};
