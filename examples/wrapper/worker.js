// A Worker of your own around newsstand: it adds two routes, and hands on every other request.
import newsstand, { reader } from "newsstand";

export { Ledger, Writer } from "newsstand";

export default {
  /**
   * @param {Request} request
   * @param {import("newsstand").Env} env
   * @param {import("newsstand").Context} ctx
   */
  async fetch(request, env, ctx) {
    const site = reader(request, env, ctx);
    const { pathname } = new URL(request.url);
    const personal = { "cache-control": "private, no-store" };

    if (pathname === "/api/me") {
      const [session, discount] = await Promise.all([site.session(), site.flag("discount", 0)]);
      return Response.json({ name: session?.subject ?? null, discount }, { headers: personal });
    }

    if (pathname === "/api/report") {
      if (!(await site.session())) return new Response("Log in first.", { status: 401, headers: personal });
      const report = await site.versioned("hourly-report");
      if (!report) return new Response("There is no report yet.", { status: 404, headers: personal });
      return Response.json({ html: await report.text() }, { headers: personal });
    }

    return newsstand.fetch(request, env, ctx);
  },
};
