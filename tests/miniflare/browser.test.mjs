// What only a browser can show of sessions and flag routes: its cookies, and its back/forward cache.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, launchBrowser, startWorker, until } from "./harness.mjs";

const SPLIT = {
  state: "ENABLED",
  variants: { a: "a", b: "b" },
  defaultVariant: "a",
  targeting: { fractional: [["a", 50], ["b", 50]] },
  metadata: { public: true },
};
const ROUTES = [
  { path: "/members/*", private: true },
  { path: "/", flag: "home", variants: { b: { rewrite: "/home-b" } } },
  { path: "/*", flag: "closed", variants: { true: { rewrite: "/down", status: 503 } } },
];
const FILES = {
  "/index.html": "a",
  "/home-b.html": "b",
  "/down.html": "soon",
  "/account.html": "<title>Account</title>",
  "/members/index.html": "<h1>Members only</h1>",
  "/members/back.html": "<script>onpageshow = (event) => (document.title = event.persisted ? 'Restored' : 'Members')</script>",
};

test("in a browser", NEEDS_BROWSER, async (t) => {
  const [site, browser] = await Promise.all([startWorker(t), launchBrowser(t, { backForwardCache: true })]);
  await site.must("PUT", "settings", { routes: ROUTES });
  await Promise.all([site.must("PUT", "config", { flags: { home: SPLIT } }), site.publish(FILES)]);
  const loginLink = async (next) => `${(await site.must("POST", "sessions", { subject: "ada" })).login_url}&next=${next}`;

  await t.test("a browser logs in by link, reads, logs out and is refused", async () => {
    const page = await browser.newPage();
    await page.goto(await loginLink("/members/"));
    assert.equal(await page.textContent("h1"), "Members only");
    assert.equal(await page.evaluate("document.cookie"), "");
    const [{ value: token }] = await page.context().cookies();

    assert.ok(await page.evaluate(async () => (await fetch("/_newsstand/session", { method: "DELETE" })).ok));
    assert.deepEqual(await page.context().cookies(), []);
    assert.equal((await page.reload()).status(), 401);
    assert.equal((await site.get("/members/", { authorization: `Bearer ${token}` })).status, 401, "a copy of the cookie is dead too");
  });

  await t.test("after a logout, Back shows nothing private, with the back/forward cache on", async () => {
    const page = await browser.newPage();
    const cdp = await page.context().newCDPSession(page);
    // Playwright does not follow a page that is restored, so this asks the browser itself.
    const evaluate = async (expression) =>
      (await cdp.send("Runtime.evaluate", { expression, userGesture: true, awaitPromise: true }).catch(() => null))?.result.value;
    async function titleAfter(expression) {
      const before = await evaluate("document.title");
      await evaluate(expression);
      return until(() => evaluate("document.title").then((title) => ![before, "Members"].includes(title) && title));
    }
    await page.goto(await loginLink("/members/back"));
    await titleAfter("location = '/account'");
    assert.equal(await titleAfter("history.back()"), "Restored", "the cache is on, and holds the private page");
    await titleAfter("location = '/account'");
    assert.equal(await evaluate("fetch('/_newsstand/session', { method: 'DELETE' }).then((reply) => reply.status)"), 200);
    assert.equal(await titleAfter("history.back()"), "You need to log in");
  });

  await t.test("a browser keeps its variant over reloads, and sees the switch at once", async () => {
    const page = await browser.newPage();
    await page.goto(site.url.href);
    const first = await page.textContent("body");
    for (let n = 0; n < 8; n++) assert.equal(await page.reload().then(() => page.textContent("body")), first);
    const evaluate = () => fetch("/_newsstand/ofrep/v1/evaluate/flags/home", { method: "POST" }).then((reply) => reply.json());
    assert.equal((await page.evaluate(evaluate)).variant, first);
    await site.must("PUT", "config", { closed: true });
    assert.deepEqual([(await page.goto(site.url.href)).status(), await page.textContent("body")], [503, "soon"]);
  });
});
