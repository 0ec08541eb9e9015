// The console under stale views, other editors, failures and a small screen. It must never claim what is not so.
import assert from "node:assert/strict";
import { PHONE, answer, browserTest, button, goTo, notice, press, sees, unlock } from "./console-browsers.mjs";
import { SECRETS, startWorker } from "./harness.mjs";
import { startRig, startShield } from "./rig.mjs";

const BETA = { state: "ENABLED", variants: { on: true, off: false }, defaultVariant: "off" };
const toggle = (page, name) => page.getByRole("switch", { name, exact: true });

async function withConfig(t, config) {
  const site = await startWorker(t);
  await site.must("PUT", "config", config);
  return site;
}

browserTest("arrow keys in a flag's menu save nothing, and Save saves once and moves nothing", async (t, open) => {
  const theme = { state: "ENABLED", variants: { a: 1, b: 2, c: 3, d: 4 }, defaultVariant: "a" };
  const site = await withConfig(t, { flags: { theme, other: theme } });
  const page = await open(site, "flags");
  const [menu, other] = ["theme", "other"].map((key) => page.getByLabel(`Default variant of ${key}`, { exact: true }));
  await other.selectOption("d");
  const [element, box] = [await menu.elementHandle(), await menu.boundingBox()];
  await menu.focus();
  await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab", "Enter", "Enter");
  await notice(page, "success", "The default variant of theme is now c.");
  const { flags } = await site.must("GET", "config");
  assert.deepEqual(flags, { theme: { ...theme, defaultVariant: "c" }, other: theme });
  assert.equal((await site.must("GET", "config/history")).configs.length, 2);
  assert.deepEqual([await element.boundingBox(), await other.inputValue()], [box, "d"]);
  assert.equal(await page.evaluate("document.activeElement.ariaLabel"), "Save the default variant of theme");
});

browserTest("two editors switch flags at once, and an error outlasts a later success", async (t, open) => {
  const site = await withConfig(t, { flags: { one: BETA, two: BETA, gone: BETA } });
  const pages = [await open(site, "flags"), await open(site, "flags")];
  for (const page of pages) await toggle(page, "one").waitFor();
  await site.must("DELETE", "flags/gone");
  await toggle(pages[0], "gone").click();
  await notice(pages[0], "error", "Flag gone: Someone has removed or redefined it.");

  await Promise.all([toggle(pages[0], "one").click(), toggle(pages[1], "two").click()]);
  await notice(pages[0], "success", "Switched one off.");
  await notice(pages[1], "success", "Switched two off.");
  const off = { ...BETA, state: "DISABLED" };
  assert.deepEqual((await site.must("GET", "config")).flags, { one: off, two: off });
  await pages[0].evaluate("longTimers.forEach((wake) => wake())");
  await pages[0].locator("#notices .success").waitFor({ state: "detached" });
  await button(pages[0], "Dismiss").click();
  await pages[0].locator("#notices .error").waitFor({ state: "detached" });
});

browserTest("a switch acts on the flag as it is now, in a browser without JSON.rawJSON too", async (t, open) => {
  const expiring = (expires) => ({ ...BETA, metadata: { expires } });
  const flags = { renewed: expiring(1000), lapsed: expiring(1000), limit: BETA, banner: false };
  const site = await withConfig(t, { flags });
  const page = await open(site, "");
  await sees(page, "Nothing has been published yet.");
  await page.evaluate("delete JSON.rawJSON");
  await goTo(page, "Flags");
  await sees(page, "expired");
  const newer = { ...flags, renewed: expiring(4e9), limit: 25 };
  const numbers = '"account":12345678901234567890,"rate":1.0';
  await site.must("PUT", "config", `{"flags":${JSON.stringify(newer)},${numbers}}`);

  for (const key of Object.keys(flags)) await toggle(page, key).press("Space");
  for (const key of ["renewed", "lapsed", "banner"]) await notice(page, "success", `Switched ${key} on.`);
  await notice(page, "error", "Flag limit: Someone has removed or redefined it.");
  const saved = await site.api("GET", "config");
  assert.deepEqual(saved.json().flags, { ...newer, lapsed: { ...BETA, metadata: {} }, banner: true });
  assert.ok(saved.text.includes(numbers), saved.text);

  await site.must("PUT", "config", { metadata: { expires: 1000 }, flags: { heir: BETA } });
  await button(page, "Refresh").click();
  assert.equal(await toggle(page, "heir").isChecked(), false);
  await toggle(page, "heir").click();
  await notice(page, "error", "Flag heir: It is still off, because it inherits an expiry");
  assert.equal(await toggle(page, "heir").isChecked(), false);
});

browserTest("a purge takes a list as people type it, and shows refusals and warnings", async (t, open) => {
  const respond = () => ({ headers: { "cache-control": "max-age=9999" }, body: "x" });
  const { site, fetches } = await startShield(t, {}, respond);
  const paths = ["/a", "/b", "/c%20d", "/e,f", "/news/1", "/kept"];
  const visit = async () => {
    for (const path of paths) await site.get(path);
    await site.settle();
  };
  await visit();
  const page = await open(site, "purge");
  const purge = async (by, typed) => {
    await page.getByLabel("Purge by").selectOption(by);
    if (typed) await page.getByLabel("What to purge").fill(typed);
    await button(page, "Purge").click();
  };
  await purge("paths", " /a, /b,\n\n/c d /e,f\n/news/*\n");
  await notice(page, "success", "Purged /a, /b, /c d, /e,f, /news/*.");
  await visit();
  assert.deepEqual(paths.map(fetches), [2, 2, 2, 2, 2, 1]);

  await purge("prefixes", "no-slash");
  const { detail } = (await site.api("POST", "purge", { prefixes: ["no-slash"] })).json();
  await notice(page, "error", `Purge no-slash: ${detail}`);
  await purge("everything");
  await answer(page, "Purge");
  await notice(page, "success", "Purged everything.");
  await visit();
  assert.equal(fetches("/kept"), 2);

  await purge("tags", "red blue");
  await notice(page, "warning", "Purge red, blue: No stored page has tags");
  assert.equal(await page.getByText("Purged red").count(), 0);
  await site.must("PUT", "settings", {});
  await purge("paths", "/a");
  await notice(page, "error", "Purge /a: There is nothing to purge");
});

browserTest("a notice has room of its own, takes its own taps, and a success leaves", async (t, open) => {
  const site = await withConfig(t, Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`flag${n}`, false])));
  const page = await open(site, "flags", PHONE);
  const before = await toggle(page, "flag0").boundingBox();
  // A click on a locator may scroll, and the mouse does not.
  await page.mouse.click(before.x + before.width / 2, before.y + before.height / 2);
  await notice(page, "success", "Switched flag0 on.");
  const [content, box] = await Promise.all(["#page", "#notices > div"].map((part) => page.locator(part).boundingBox()));
  assert.ok(content.y + content.height <= box.y);
  assert.deepEqual(await toggle(page, "flag0").boundingBox(), before);
  await page.mouse.click(before.x + before.width / 2, box.y + box.height / 2);
  await page.evaluate("longTimers.forEach((wake) => wake())");
  await page.locator("#notices > div").waitFor({ state: "detached" });
  assert.equal((await site.must("GET", "config/history")).configs.length, 2);
});

browserTest("a restore lists what it undoes, refuses to undo more, and says when it is not live", async (t, open) => {
  const site = await startRig(t);
  await site.publish({ "/a.txt": "one" });
  await site.publish({ "/a.txt": "two" });
  const page = await open(site, "releases");
  const dialog = page.getByRole("dialog");
  await sees(page, "Release 2");
  await site.publish({ "/a.txt": "two", "/leak.js": "secret" }, { message: "Not on the screen" });
  await button(page, "Restore release 1").click();
  for (const text of ["undoes 2 releases", "Not on the screen", "stay public for a day"]) await sees(dialog, text);
  assert.deepEqual(await dialog.locator("summary").allTextContents(), ["changed /a.txt", "removed /leak.js"]);

  await site.publish({ "/a.txt": "four", "/leak.js": "secret" });
  await answer(page, "Restore");
  await notice(page, "error", "Restore release 1: The newest release is now 4.");
  assert.equal((await site.get("/a.txt")).text, "four");

  await site.failKv(/^put index/);
  await button(page, "Restore release 1").click();
  await page.getByLabel("Withdraw them at once").check();
  await answer(page, "Restore");
  await notice(page, "warning", "Restore release 1: saved, but not live");
  assert.equal(await page.locator("#notices .success").count(), 0);
  await site.failKv(null);
  await site.advance(300);
  assert.deepEqual([(await site.get("/a.txt")).text, (await site.get("/leak.js")).status], ["one", 404]);
});

browserTest("usage shows the writes that publishing has left, not those of the whole quota", async (t, open) => {
  const { site } = await startShield(t, { budget: { cache: 900, sessions: 0 } }, () => ({}));
  await site.hasten(1000);
  const puts = Array.from({ length: 100 }, (_, n) => `files/${n}.txt`);
  while ((await site.api("PUT", puts.pop(), `${puts.length}`)).status !== 429) await site.advance(2);
  const [{ writes_left }, { today, quota }] = [await site.must("GET", "status"), await site.must("GET", "usage")];
  const page = await open(site, "usage");
  await sees(page, "Publishing is refused until 00:00 UTC");
  const figure = (term) => page.locator(`dt:text-is("${term}") + dd`).textContent();
  assert.match(await figure("Writes for publishing"), new RegExp(`^${writes_left} left`));
  assert.match(await figure("All KV writes"), new RegExp(`^${1000 - today.writes} left${today.writes} of 1,000 used`));

  const bar = page.locator(".plot").first().locator(".day:has(+ .quota) i");
  const heights = await bar.evaluateAll((parts) => parts.map(({ style }) => parseFloat(style.height)));
  assert.equal(Math.round((heights.reduce((a, b) => a + b) / 100) * quota.writes), today.writes);
});

browserTest("a curly quote in the token is explained, and a hung request blocks nothing", async (t, open) => {
  const site = await withConfig(t, { stuck: false, free: false });
  const page = await open(site, "flags", { token: `“${SECRETS.ADMIN_TOKEN}”` });
  await sees(page, "The token has a curly quote");
  await unlock(page, SECRETS.ADMIN_TOKEN);
  await page.route("**/flags/stuck", () => {});
  // The test ends the console's deadlines, instead of waiting for them.
  await page.evaluate("void (window.deadline = new AbortController(), AbortSignal.timeout = () => deadline.signal)");
  await toggle(page, "stuck").click();
  await toggle(page, "free").click();
  await notice(page, "success", "Switched free on.");
  await page.evaluate("deadline.abort()");
  await notice(page, "error", "Flag stuck: The Worker did not answer within 30 s. Refresh to see whether");
  assert.equal(await toggle(page, "stuck").isChecked(), false);
});

browserTest("on a phone, 75 releases leave Flags in reach, and a long value opens on request", async (t, open) => {
  const site = await startRig(t);
  await site.hasten(1000);
  const long = `${"word ".repeat(400)}end`;
  await site.must("PUT", "config", { long });
  for (let n = 0; n < 75; n++) await site.publish({ [`/${n % 5}.txt`]: `${n}` }, { source: `s${n % 5}` });
  const page = await open(site, "releases", PHONE);
  await sees(page, "Release 75");
  assert.equal(await page.locator(".entry").count(), 10);
  assert.ok((await page.getByRole("link", { name: "Flags" }).boundingBox()).y < 320);
  await button(page, "Show more").press("Enter");
  await sees(page, "Release 56");
  assert.match(await page.evaluate("document.activeElement.textContent"), /^Release 65/);

  await page.getByRole("link", { name: "Releases" }).focus();
  await press(page, "Tab", "Tab", "Tab", "Tab", "Enter");
  await sees(page, "word word");
  assert.ok((await page.locator(".item").boundingBox()).height < 150);
  await press(page, "Tab", "Tab", "Tab", "Enter");
  assert.equal(await page.locator("pre").textContent(), JSON.stringify(long));
});
