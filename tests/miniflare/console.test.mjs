// The console in Chromium, against the real Worker.
import assert from "node:assert/strict";
import test, { after } from "node:test";
import { NEEDS_BROWSER, SECRETS, launchBrowser, startWorker } from "./harness.mjs";
import { WINDOW_S, startRig } from "./rig.mjs";

const BETA = { state: "ENABLED", variants: { on: true, off: false }, defaultVariant: "off" };

const browser = NEEDS_BROWSER.skip ? null : await launchBrowser({ after });

/** Opens the console by keyboard. The test fails on any script error or breach of the page's policy. */
async function open(t, site, { token = SECRETS.ADMIN_TOKEN, ...options } = {}) {
  const page = await browser.newPage(options);
  t.after(() => page.close());
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()));
  t.after(() => assert.deepEqual(errors, []));
  await page.goto(new URL("/_newsstand/", site.url).href);
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  return page;
}

const sees = (page, text) => page.getByText(text).first().waitFor();

test("the page has a strict policy, cannot be framed, and is found without its slash", async (t) => {
  const site = await startWorker(t);
  const { headers } = await site.get("/_newsstand/");
  for (const rule of ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"])
    assert.ok(headers["content-security-policy"].includes(rule), rule);
  assert.equal(
    new URL((await site.get("/_newsstand")).headers.location, new URL("/_newsstand", site.url)).pathname,
    "/_newsstand/",
  );
});

test("the token is kept in memory only, out of the reach of a published page", NEEDS_BROWSER, async (t) => {
  const site = await startWorker(t);
  await site.publish({
    "/index.html": "<h1>A published page</h1>",
    "/_headers": "/*\n  Cross-Origin-Opener-Policy: same-origin\n",
  });
  const page = await open(t, site, { token: "wrong" });
  await page.locator("#notice.failed").waitFor();
  assert.ok(await page.locator("#desk").isHidden());
  await page.getByLabel("Token").fill(` ${SECRETS.ADMIN_TOKEN} `);
  await page.keyboard.press("Enter");
  await sees(page, "Release 1");
  const kept = [
    await page.context().storageState({ indexedDB: true }),
    page.url(),
    await page.content(),
    await page.evaluate("[{ ...sessionStorage }, token.value]"),
  ];
  assert.ok(!JSON.stringify(kept).includes(SECRETS.ADMIN_TOKEN));

  await page.goto(site.url.href);
  await page.evaluate("void (window.opened = open('/_newsstand/'))");
  await page.waitForFunction("opened.closed", null, { polling: 50 });
  await page.goBack();
  await page.getByLabel("Token").waitFor();
});

test("a rollback asks first, and works by keyboard", NEEDS_BROWSER, async (t) => {
  const site = await startWorker(t);
  await site.publish({ "/a.txt": "one" });
  await site.publish({ "/a.txt": "two", "/b.txt": "new" });
  const page = await open(t, site);
  await sees(page, /holds everywhere in \d+ s/);
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "Enter");
  assert.deepEqual((await page.locator("details[open] li").allTextContents()).sort(), ["added/b.txt", "changed/a.txt"]);

  await press("Tab", "Tab");
  for (const refusal of ["Escape", "Enter"]) {
    await press("Enter");
    await sees(page, "Roll back to release 1?");
    await press(refusal);
  }
  assert.equal((await site.must("GET", "status")).release, 2);
  await press("Enter", "Tab", "Enter");
  await page.getByText("Release 3", { exact: true }).waitFor();
  assert.equal((await site.get("/a.txt")).text, "one");
  assert.equal(await page.evaluate("document.activeElement.ariaLabel"), "Roll back to release 1");
});

test(
  "switches change their own flags, and lose neither another's edit nor a number's digits",
  NEEDS_BROWSER,
  async (t) => {
    const site = await startWorker(t);
    const flags = { beta: BETA, sale: { ...BETA, metadata: { expires: 1000 } }, banner: false };
    await site.must("PUT", "config", { flags, maintenance: true });
    const page = await open(t, site);
    await sees(page, "expired");
    const numbers = '"account":12345678901234567890,"rate":1.0';
    await site.must("PUT", "config", JSON.stringify({ flags, maintenance: true }).replace(/}$/, `,${numbers}}`));

    for (const name of ["beta", "sale", "banner", "maintenance"])
      await page.getByRole("switch", { name }).press("Space");
    await sees(page, "Saved maintenance.");
    await page.getByLabel("Default variant of beta").selectOption("on");
    await sees(page, "Saved beta.");
    const saved = await site.api("GET", "config");
    assert.deepEqual(saved.json().flags, {
      beta: { ...BETA, state: "DISABLED", defaultVariant: "on" },
      sale: { ...BETA, metadata: {} },
      banner: true,
    });
    assert.equal(saved.json().maintenance, false);
    assert.ok(saved.text.includes(numbers), saved.text);
  },
);

test("the purge form purges, and shows a refusal", NEEDS_BROWSER, async (t) => {
  const page = await open(t, await startWorker(t));
  const purge = async (by, lines) => {
    await page.getByLabel("Purge by").selectOption(by);
    if (lines) await page.getByLabel("What to purge").fill(lines);
    const sent = page.waitForResponse("**/purge");
    await page.locator("#purge button").click();
    if (!lines) await page.getByRole("dialog").getByRole("button", { name: "Purge" }).click();
    return sent;
  };
  assert.deepEqual((await purge("paths", " /a b\n\n/c\n")).request().postDataJSON(), {
    paths: ["/a b", "/c"],
    soft: false,
  });
  await sees(page, "Purged /a b, /c.");
  await page.getByLabel("Soft").check();
  assert.deepEqual((await purge("everything")).request().postDataJSON(), { everything: true, soft: true });
  await sees(page, (await (await purge("prefixes", "no-slash")).json()).detail);
});

test("a write that is being retried shows, until it lands", NEEDS_BROWSER, async (t) => {
  const site = await startRig(t);
  await site.failKv(/^put index/);
  await site.must("PUT", "files/a.txt", "a");
  const page = await open(t, site);
  await sees(page, "not yet in KV");
  await sees(page, /Writing index to KV has failed.*500/);
  await site.failKv(null);
  for (let n = 0; n < 3; n++) await site.advance(WINDOW_S);
  await sees(page, "Every change holds everywhere");
  assert.equal(await page.locator("#pending li").count(), 0);
});

test("PUBLISH_TOKEN sees the releases, and is told why not the rest", NEEDS_BROWSER, async (t) => {
  const site = await startWorker(t);
  await site.publish({ "/a.txt": "a" });
  const page = await open(t, site, { token: SECRETS.PUBLISH_TOKEN });
  await sees(page, "Release 1");
  for (const panel of ["#flags", "#usage"]) assert.match(await page.textContent(panel), /ADMIN_TOKEN/);
});

test("names and values stay text, and fit a phone in light and dark", NEEDS_BROWSER, async (t) => {
  const site = await startWorker(t);
  const markup = `<img src=x onerror=alert(1)>${"long".repeat(20)}`;
  await site.publish({ [`/${markup}`]: "a" });
  await site.must("PUT", "config", {
    flags: { [markup]: { ...BETA, variants: { [markup]: 1, off: 0 } } },
    note: markup,
  });
  const page = await open(t, site, { viewport: { width: 320, height: 640 } });
  await page.getByText("Release 1").click();
  assert.equal(await page.getByText(markup).count(), 4);
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 320);

  const { today, quota } = await site.must("GET", "usage");
  const heights = await page
    .locator(".plot")
    .first()
    .locator(".day:has(+ .quota) i")
    .evaluateAll((parts) => parts.map(({ style }) => parseFloat(style.height)));
  assert.equal(
    Math.round((heights.reduce((a, b) => a + b) / 100) * quota.writes),
    today.writes,
    "today's bar is to the quota's scale",
  );

  const paper = async (colorScheme) =>
    page.emulateMedia({ colorScheme }).then(() => page.evaluate("getComputedStyle(document.body).backgroundColor"));
  assert.notEqual(await paper("light"), await paper("dark"));
});
