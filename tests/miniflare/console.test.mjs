// The console's panels in a browser, against the real Worker.
import assert from "node:assert/strict";
import test from "node:test";
import { PHONE, answer, browserTest, button, changedLines, goTo, notice, press, sees, unlock } from "./console-browsers.mjs";
import { SECRETS, startWorker } from "./harness.mjs";
import { WINDOW_S, startRig } from "./rig.mjs";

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

browserTest("the token is kept in memory only, out of the reach of a published page", async (t, open) => {
  const site = await startWorker(t);
  await site.publish({
    "/index.html": "<h1>A published page</h1>",
    "/_headers": "/*\n  Cross-Origin-Opener-Policy: same-origin\n",
  });
  const page = await open(site, "", { token: "wrong" });
  await sees(page, "The token is not this Worker's");
  assert.ok(await page.locator("#panel").isHidden());
  await unlock(page, ` ${SECRETS.ADMIN_TOKEN} `);
  await sees(page, "Release 1");
  const stored = "[{ ...localStorage }, { ...sessionStorage }, document.cookie, token.value]";
  assert.deepEqual(await page.evaluate(stored), [{}, {}, "", ""]);
  assert.deepEqual(await page.evaluate("indexedDB.databases()"), []);
  assert.ok(!(page.url() + (await page.content())).includes(SECRETS.ADMIN_TOKEN));

  await page.goto(site.url.href);
  await page.evaluate("void (window.opened = open('/_newsstand/'))");
  await page.waitForFunction("opened.closed", null, { polling: 50 });
  await page.goBack();
  await page.getByLabel("Token").waitFor();
});

browserTest("a release shows its diff, and is restored by keyboard after a question", async (t, open) => {
  const site = await startWorker(t);
  await site.publish({ "/a.txt": "same\none\n" });
  await site.publish({ "/a.txt": "same\ntwo\n", "/b.bin": Buffer.of(0, 1) }, { message: "Say two", author: "Ada" });
  const page = await open(site, "usage");
  await sees(page, /holds everywhere in \d+ s/);
  await press(page, ...Array(6).fill("Shift+Tab"), "Enter");
  await sees(page, "Say two");
  await press(page, ...Array(7).fill("Tab"), "Enter");
  await sees(page, "/a.txt");
  await press(page, "Tab", "Enter");
  assert.deepEqual(await changedLines(page), ["- one", "+ two"]);
  await press(page, "Enter");
  await page.locator(".diff").waitFor({ state: "detached" });
  await press(page, "Tab", "Enter");
  await sees(page, "Only UTF-8 text");

  await press(page, "Tab", "Tab");
  for (const refusal of ["Escape", "Enter"]) {
    await press(page, "Enter");
    await sees(page, "Restore release 1?");
    await press(page, refusal);
    await page.locator("dialog").waitFor({ state: "detached" });
  }
  assert.equal((await site.must("GET", "status")).release, 2);
  await press(page, "Enter");
  await sees(page, "Restore release 1?");
  await press(page, "Tab", "Enter");
  await sees(page, "restored from 1");
  assert.equal((await site.get("/a.txt")).text, "same\none\n");
  assert.ok(await page.evaluate("panel.contains(document.activeElement)"));
});

browserTest("a draft is previewed and promoted, and another is discarded", async (t, open) => {
  const site = await startWorker(t);
  await site.publish({ "/index.html": "<h1>Old</h1>" });
  await site.draft({ "/index.html": "<h1>New</h1>" }, { name: "pr-12" });
  await site.draft({ "/index.html": "<h1>Never</h1>" }, { name: "pr-13" });
  const page = await open(site, "drafts");
  await button(page, "Preview pr-12").click();
  const url = await page.getByRole("link", { name: "Open the preview of pr-12" }).getAttribute("href");
  const reviewer = await page.context().newPage();
  await reviewer.goto(url);
  assert.equal(await reviewer.textContent("h1"), "New");
  await reviewer.close();
  assert.equal((await site.get("/")).text, "<h1>Old</h1>");

  await button(page, "Discard pr-13").click();
  await answer(page, "Discard");
  await button(page, "Discard pr-13").waitFor({ state: "detached" });
  await button(page, "Promote pr-12").click();
  await answer(page, "Promote");
  await notice(page, "success", "Promoted pr-12, as release 2.");
  await sees(page, "There are no drafts.");
  assert.equal((await site.get("/")).text, "<h1>New</h1>");
});

browserTest("a draft is scheduled in local time, and goes live at that second", async (t, open) => {
  const site = await startRig(t);
  await site.publish({ "/a.txt": "old" });
  await site.draft({ "/a.txt": "launched" }, { name: "launch" });
  await site.advance(2);
  await site.publish({ "/a.txt": "old", "/fix.txt": "made after the draft" });
  const page = await open(site, "drafts", { timezoneId: "Asia/Tokyo", locale: "en-GB" });
  const day = new Date(site.now()).toISOString().slice(0, 10);
  await button(page, "Schedule launch").click();
  await sees(page, "That source has had 1 release since the draft");
  await page.getByLabel("Goes live at").fill("2020-01-01T00:00");
  await answer(page, "Schedule");
  assert.equal(await page.getByLabel("Goes live at").evaluate((input) => input.validity.customError), true);
  await page.getByLabel("Goes live at").fill(`${day}T12:00:30`);
  await sees(page, /12:00:30 .*\(.*0?3:00:30 UTC\)/);
  await answer(page, "Schedule");
  await button(page, "Reschedule launch").waitFor();

  const at = Date.parse(`${day}T03:00:30Z`) / 1000;
  assert.equal((await site.must("GET", "status")).scheduled[0].at, at);
  assert.equal((await site.get("/a.txt")).text, "old");
  await site.advance(at - site.now() / 1000);
  assert.equal((await site.get("/a.txt")).text, "launched");
});

browserTest("a file is found and restored alone, and so is one that was removed", async (t, open) => {
  const site = await startWorker(t);
  await site.publish({ "/docs/Prices #1.txt": "5", "/other.txt": "old", "/gone.txt": "back" });
  await site.publish({ "/docs/Prices #1.txt": "500", "/other.txt": "new" });
  const page = await open(site, "files");
  const find = async (query, path) => {
    await page.getByRole("searchbox").fill(query);
    await press(page, "Enter");
    await page.getByText("/other.txt").waitFor({ state: "detached" });
    await page.getByText(path, { exact: true }).click();
    await button(page, `Restore ${path} from release 1`).click();
    return changedLines(page.getByRole("dialog"));
  };
  assert.deepEqual(await find("prices", "/docs/Prices #1.txt"), ["- 500", "+ 5"]);
  await page.getByLabel("Why").fill("A typo");
  await press(page, "Enter");
  await sees(page.locator("#panel"), "A typo");
  assert.deepEqual(await find("/gone.txt", "/gone.txt"), ["+ back"]);
  await answer(page, "Restore");
  await notice(page, "success", "Restored /gone.txt, as release 4.");
  const served = await Promise.all(["/docs/Prices%20%231.txt", "/other.txt", "/gone.txt"].map((path) => site.get(path)));
  assert.deepEqual(
    served.map(({ text }) => text),
    ["5", "new", "back"],
  );
});

browserTest("restoring a file that was only ever private asks a second time", async (t, open) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", { routes: [{ path: "/staff/*", private: true }] });
  await site.publish({ "/staff/pay.txt": "salaries" });
  await site.publish({ "/staff/pay.txt": "withheld" });
  await site.must("PUT", "settings", {});
  const page = await open(site, "releases");
  await button(page, "Restore release 1").click();
  await answer(page, "Restore");
  await sees(page.getByRole("dialog"), '"/staff/pay.txt" was private in release 1');
  assert.equal((await site.get("/staff/pay.txt")).text, "withheld");
  await answer(page, "Publish it");
  await notice(page, "success", "Restored release 1, as release 3.");
  assert.equal((await site.get("/staff/pay.txt")).text, "salaries");
});

browserTest("a broken versioned value is seen and undone", async (t, open) => {
  const site = await startWorker(t);
  for (const body of ["<h1>Home</h1>", "<h1>Broken"]) await site.must("PUT", "versioned/homepage", body);
  const page = await open(site, "values");
  await page.getByText("homepage").click();
  await page.getByText("Version v2").click();
  assert.deepEqual(await changedLines(page), ["- <h1>Home</h1>", "+ <h1>Broken"]);
  await button(page, "Restore version v1 of homepage").click();
  await answer(page, "Restore");
  await notice(page, "success", "Restored version v1 of homepage.");
  const { version } = await site.must("GET", "versioned/homepage");
  assert.equal((await site.api("GET", `versioned/homepage/${version}`)).text, "<h1>Home</h1>");
});

browserTest("a write that is being retried shows, until it lands", async (t, open) => {
  const site = await startRig(t);
  await site.failKv(/^put index/);
  await site.must("PUT", "files/a.txt", "a");
  const page = await open(site, "");
  await sees(page, "not yet in KV");
  await sees(page, /Writing index to KV has failed.*500/);
  await site.failKv(null);
  for (let n = 0; n < 3; n++) await site.advance(WINDOW_S);
  await sees(page, "Every change holds everywhere");
  assert.equal(await page.locator("#details .failed").count(), 0);
});

browserTest("PUBLISH_TOKEN sees the releases, and is told why not flags and usage", async (t, open) => {
  const site = await startWorker(t);
  await site.publish({ "/a.txt": "a" });
  const page = await open(site, "", { token: SECRETS.PUBLISH_TOKEN });
  await sees(page, "Release 1");
  for (const [link, title] of [
    ["Flags", "Flags"],
    ["Usage", "Usage today"],
  ]) {
    await goTo(page, link);
    await sees(page.locator("#panel h2"), title);
    await sees(page, "This token may not do that. Use ADMIN_TOKEN.");
  }
});

browserTest("names and values stay text, and fit a phone in light and dark", async (t, open) => {
  const site = await startWorker(t);
  const markup = `<img src=x onerror=alert(1)>${"long".repeat(20)}`;
  await site.publish({ [`/${markup}`]: markup }, { message: markup, author: markup });
  await site.draft({ "/a": "a" }, { message: markup, author: markup });
  const flag = { state: "ENABLED", variants: { [markup]: 1, off: 0 }, defaultVariant: "off" };
  await site.must("PUT", "config", { flags: { [markup]: flag }, note: markup });
  const page = await open(site, "", PHONE);
  const check = async (count) => {
    await page.getByText(markup).nth(count - 1).waitFor({ state: "attached" });
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate("page.scrollWidth - page.clientWidth"), 0);
  };
  await page.getByText("Release 1").click();
  await page.getByText(`/${markup}`).click();
  await check(4);
  for (const [panel, count] of Object.entries({ Drafts: 2, Flags: 3, Files: 1 })) {
    await goTo(page, panel);
    await sees(page.locator("#panel h2"), panel);
    await check(count);
  }

  // Firefox cannot be told to prefer a scheme, so the page's own choice is set.
  const paper = (scheme) =>
    page.evaluate(`document.documentElement.style.colorScheme = "${scheme}", getComputedStyle(document.body).background`);
  assert.notEqual(await paper("light"), await paper("dark"));
});
