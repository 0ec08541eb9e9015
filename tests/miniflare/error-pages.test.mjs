// Errors for people: a page for a browser, and the problem's JSON for a program.
import assert from "node:assert/strict";
import test from "node:test";
import { startOrigin, startWorker } from "./harness.mjs";

const BROWSER = { accept: "text/html,*/*" };
const routes = [{ path: "/members/*", require: { tier: "gold" } }];

test("each error is a short page, then the site's own, and always JSON for a program", async (t) => {
  const site = await startWorker(t);
  const { origin, close } = await startOrigin(t, () => {});
  close();
  const { token } = await site.must("POST", "sessions", { subject: "ada" });
  const cases = [
    [401, { routes }, "GET", "/members/a", {}, { "www-authenticate": "Bearer" }],
    [403, { routes }, "GET", "/members/a", { cookie: `newsstand=${token}` }, {}],
    [405, {}, "POST", "/a.txt", {}, { allow: "GET, HEAD" }],
    [502, { origin }, "GET", "/news", {}, {}],
  ];
  await site.publish({ "/a.txt": "a", "/_headers": "/*\n  Cache-Control: public, max-age=600\n" });
  for (const [status, settings, method, path, headers, expected] of cases) {
    await site.must("PUT", "settings", settings);
    const ask = async (more) => {
      const reply = await site.send(method, path, { headers: { ...headers, ...more } });
      assert.equal(reply.status, status);
      assert.match(reply.headers["cache-control"], /no-store/);
      assert.deepEqual(reply.headers, { ...reply.headers, ...expected });
      return reply;
    };
    const page = await ask(BROWSER);
    assert.match(page.headers["content-type"], /^text\/html/);
    assert.match(page.text, new RegExp(`<h1>.+</h1>[^]*error ${status}`));
    await site.must("PUT", `files/${status}.html`, `own ${status}`);
    assert.equal((await ask({ ...BROWSER, "if-none-match": "*", range: "bytes=0-1" })).text, `own ${status}`);
    assert.equal((await ask({})).json().status, status);
  }
});

test("an error page that is private is not shown", async (t) => {
  const site = await startWorker(t);
  await site.publish({ "/401.html": "secret" });
  for (const path of ["/*", "/401", "/401.html"]) {
    await site.must("PUT", "settings", { routes: [...routes, { path, private: true }] });
    const { status, text } = await site.get("/members/a", BROWSER);
    assert.deepEqual([status, /<h1>(.*)</.exec(text)?.[1]], [401, "You need to log in"], path);
  }
});
