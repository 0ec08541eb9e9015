// A Worker in TypeScript around newsstand: it puts the config's `price` into the pricing page, and hands on the rest.
import newsstand, { type Context, type Env, reader } from "newsstand";

export { Ledger, Writer } from "newsstand";

export default {
  async fetch(request: Request, env: Env, ctx: Context): Promise<Response> {
    if (new URL(request.url).pathname !== "/pricing") return newsstand.fetch(request, env, ctx);

    const site = reader(request, env, ctx);
    const [page, price] = await Promise.all([site.decoded(), site.flag("price", "")]);
    if (page.status !== 200) return page;

    // The page's own validators and lifetime would keep an old price in browsers.
    const headers = new Headers(page.headers);
    for (const name of ["accept-ranges", "content-length", "etag", "last-modified"]) headers.delete(name);
    if (!headers.get("cache-control")?.includes("no-store")) headers.set("cache-control", "private, no-cache");

    const version = page.headers.get("etag")?.replace(/^W\/|"/g, "");
    if (version) {
      const etag = `"${version}-${encodeURIComponent(price)}"`;
      headers.set("etag", `W/${etag}`);
      if (request.headers.get("if-none-match")?.includes(etag)) {
        await page.body?.cancel();
        return new Response(null, { status: 304, headers });
      }
    }

    const rewriter = new HTMLRewriter().on("[data-price]", {
      element(element) {
        // Without a price in the config, the page keeps the one that it was published with.
        if (price) element.setInnerContent(price);
      },
    });
    return rewriter.transform(new Response(page.body, { headers }));
  },
};
