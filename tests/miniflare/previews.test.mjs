// A preview's bar, in a real browser on a phone's screen. tests/rules/previews.rs has the rules of previews.
import assert from "node:assert/strict";
import test from "node:test";
import { gzipSync } from "node:zlib";
import { NEEDS_BROWSER, launchBrowser, startOrigin } from "./harness.mjs";
import { startRig } from "./rig.mjs";

const PHONE = { viewport: { width: 360, height: 640 } };
const page = (body) => `<!doctype html><meta name="viewport" content="width=device-width"><title>Page</title>${body}`;
const FILES = {
  "/index.html": page("<h1>Draft</h1>"),
  "/self.html": page('<link rel="stylesheet" href="/site.css"><h1>Self</h1><footer><a href="/">Terms of use</a></footer>'),
  "/site.css": "aside, details, p, mark { display: none } footer { position: fixed; bottom: 0; left: 0; padding: 12px }",
  "/inline.html": page("<h1>Inline</h1>"),
  "/none.html": page("<h1>None</h1>"),
  "/large.html": page(`<!--${"x".repeat(2 << 20)}--><h1>Large</h1>`),
  "/_headers": [
    "/self\n  Content-Security-Policy: default-src 'self'",
    "/inline\n  Content-Security-Policy: default-src 'none'; style-src 'unsafe-inline'",
    "/none\n  Content-Security-Policy: default-src 'none'",
  ].join("\n"),
};

const bar = (tab) => tab.getByRole("complementary", { name: "Preview" });
const look = (tab) => bar(tab).evaluate((element) => [getComputedStyle(element).position, getComputedStyle(element).backgroundColor]);
const STYLED = ["fixed", "rgb(255, 221, 85)"];

test("a reviewer can always tell a preview from the live site", NEEDS_BROWSER, async (t) => {
  const site = await startRig(t);
  await site.publish({ "/index.html": page("<h1>Live</h1>"), "/self.html": page("<h1>Live self</h1>") });
  const link = async (name) => (await site.must("POST", `drafts/${await site.draft(FILES, { name })}/preview`)).url;
  const first = await link("pr-1");
  const context = await (await launchBrowser(t)).newContext(PHONE);
  const tab = await context.newPage();
  const errors = [];
  tab.on("pageerror", (error) => errors.push(error.message));
  const open = (path) => tab.goto(new URL(path, site.url).href);

  await t.test("the link leads to its page, where the bar is styled under default-src 'self'", async () => {
    await tab.goto(`${first}?next=/self`);
    assert.equal(await tab.locator("h1").textContent(), "Self");
    await tab.getByText("Preview of pr-1").waitFor();
    assert.deepEqual(await look(tab), STYLED);
  });

  await t.test("folded, it clears the footer, and stays folded on the next page", async () => {
    const footer = await tab.locator("footer").boundingBox();
    const bottom = () => bar(tab).evaluate((element) => element.getBoundingClientRect().bottom);
    assert.ok((await bottom()) > footer.y);
    await tab.getByText("Preview of pr-1").click();
    assert.ok((await bottom()) < footer.y);
    await tab.getByRole("link", { name: "Terms of use" }).click();
    await tab.locator("details:not([open])").waitFor();
    await tab.getByText("Preview of pr-1").click();
  });

  await t.test("it outlives the body, and a page that is loaded into this one adds no second", async () => {
    const replacements = [
      () => document.body.replaceChildren("New"),
      () => document.documentElement.replaceChildren(document.createElement("body")),
      async () => void (document.body.innerHTML = await (await fetch("/")).text()),
    ];
    for (const replace of replacements) {
      await tab.evaluate(replace);
      await tab.getByText("Preview of pr-1").waitFor();
      assert.equal(await bar(tab).count(), 1);
    }
  });

  await t.test("it is on a large page, and shows under stricter policies", async () => {
    await open("/large");
    assert.deepEqual(await look(tab), STYLED);
    await open("/inline");
    assert.deepEqual(await look(tab), ["fixed", "rgb(255, 255, 0)"]);
    await open("/none");
    assert.ok(await tab.getByText("Preview of pr-1").isVisible());
  });

  await t.test("it is on a page that the origin compresses, whether or not that is cached", async () => {
    const { origin } = await startOrigin(t, ({ url }, response) => {
      const lifetime = url === "/cached" ? "max-age=60" : "no-store";
      response.writeHead(200, { "content-type": "text/html", "content-encoding": "gzip", "cache-control": lifetime });
      response.end(gzipSync(page("<h1>Origin</h1>")));
    });
    await site.must("PUT", "settings", { origin, routes: [{ path: "/passed", bypass: true }] });
    for (const path of ["/cached", "/uncached", "/passed"]) {
      await open(path);
      assert.deepEqual([await tab.locator("h1").textContent(), await bar(tab).count()], ["Origin", 1], path);
    }
  });

  await t.test("a tab says when another has switched the preview, and leaving keeps the page", async () => {
    await open("/");
    const other = await context.newPage();
    await other.goto(await link("pr-2"));
    await tab.getByText("the browser now gets the preview pr-2").waitFor();
    await other.evaluate(() => history.pushState(null, "", "/self?a=1#b"));
    await other.getByRole("link", { name: "Leave the preview" }).click();
    await other.getByText("Live self").waitFor();
    assert.equal(other.url(), new URL("/self?a=1#b", site.url).href);
    assert.equal(await bar(other).count(), 0);
    await tab.getByText("the browser now gets the live site").waitFor();
  });

  await t.test("the first page after its end says so, and the next is the plain live site", async () => {
    await tab.goto(first);
    await site.must("DELETE", "drafts/pr-1");
    await open("/index.html");
    await tab.getByText("The preview has ended").waitFor();
    await tab.reload();
    assert.equal(await tab.locator("html").innerText(), "Live");
  });
  assert.deepEqual(errors, []);
});
