// An editor's jobs in the console, on an established site: 3,000 files, and more releases than the history keeps.
// The site's own source is shared, so a test that needs a history of its own publishes to another.
import assert from "node:assert/strict";
import { NEEDS_FIREFOX, PHONE, act, answer, button, changedLines, consoleTests, dialog } from "./console-browsers.mjs";
import { expand, goTo, launchFirefox, notice, press, refusal, runTimers, sees, served } from "./console-browsers.mjs";
import { withoutWaits } from "./console-browsers.mjs";
import { manifest } from "./harness.mjs";
import { WINDOW_S, startRig } from "./rig.mjs";

const PAGES = {
  "/about.html": "about",
  "/docs/Café #1.txt": "5",
  "/offer.html": "offer",
  "/old.js": "old script",
  "/pricing.html": "$10",
};

/** Uploads the files in packs, as the tool does. */
async function publishPacked(site, files) {
  const { draft, missing } = await site.must("POST", "drafts", { files: manifest(files) });
  for (let start = 0; start < missing.length; start += 500) {
    const paths = missing.slice(start, start + 500);
    const list = paths.map((path) => ({ path, length: files[path].length }));
    await site.must("POST", `drafts/${draft}/packs`, `${JSON.stringify(list)}\n${paths.map((path) => files[path]).join("")}`);
  }
  await site.must("POST", `drafts/${draft}/commit`);
}

/** Release 13 breaks one page and removes another, and then clean-up gives up the release that added them. */
async function startEstablished(file) {
  const site = withoutWaits(await startRig(file));
  const articles = Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [`/articles/${n}.txt`, `article ${n}`]));
  await publishPacked(site, { ...articles, ...PAGES });
  for (let n = 0; n < 11; n++) await site.must("PUT", `files/articles/${n}.txt`, "revised");
  const { files } = await site.must("GET", "files?prefix=/articles/");
  const revised = Object.fromEntries(files.filter(({ version }) => version !== "v1").map(({ path }) => [path, "revised"]));
  const broken = { "/about.html": "about", "/docs/Café #1.txt": "500", "/pricing.html": "$1" };
  await site.publish({ ...articles, ...revised, ...broken });
  for (const seconds of [3700, 700]) await site.advance(seconds);
  assert.equal((await site.must("GET", "releases")).releases.at(-1).release, 4);
  return site;
}

const consoleTest = consoleTests(startEstablished);

async function search(page, query) {
  await page.getByRole("searchbox").fill(query);
  await press(page, "Enter");
}

/** Searches, and opens the row of one file. */
async function openFile(page, query, path) {
  await search(page, query);
  await page.getByText("/articles/0.txt").waitFor({ state: "detached" });
  return expand(page.locator("#panel"), path);
}

/** Publishes a source, drafts a redesign of it, and then corrects a price. */
async function draftBeforeHotfix(site, source, hotfix = {}) {
  const under = (files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`/${source}/${name}`, text]));
  const base = { "about.txt": "about", "price.txt": "$10" };
  await site.publish(under(base), { source });
  await site.draft(under({ ...base, "about.txt": "redesigned" }), { source, name: source });
  const note = { source, author: "Ada", message: "Correct the price" };
  const { release } = await site.publish(under({ ...base, "price.txt": "$12", ...hotfix }), note);
  return { release, live: () => served(site, `/${source}/about.txt`, `/${source}/price.txt`) };
}

consoleTest("a page that was just broken has a true diff and a Restore, and so has a removed one", async (open, site) => {
  const page = await open("files");
  await sees(await openFile(page, "about.HTML", "/about.html"), "Unchanged in every kept release");

  const pricing = await openFile(page, `${site.url}pricing/?utm=1`, "/pricing.html");
  assert.deepEqual(await changedLines(await expand(pricing, "Release 13")), ["- $10", "+ $1"]);
  await button(page, "Restore /pricing.html from release 12").click();
  assert.deepEqual(await changedLines(dialog(page)), ["- $1", "+ $10"]);
  await page.getByLabel("Why").fill("A typo");
  await site.must("PUT", "files/elsewhere.txt", "a release of another source");
  await answer(page, "Restore");
  await notice(page, "success", "Restored /pricing.html");
  for (const text of ["A typo", "Grace, with ADMIN_TOKEN"]) await sees(pricing, text);

  const offer = await openFile(page, "offer", "/offer.html");
  for (const text of ["removed in release 13", "404 · not found"]) await sees(offer, text);
  assert.deepEqual(await changedLines(await expand(offer.locator(".content"), "Release 13")), ["- offer"]);
  await button(page, "Restore /offer.html from release 12").click();
  await answer(page, "Restore");
  await sees(offer, "200 · a published file");
  assert.deepEqual(await served(site, "/pricing", "/offer", "/docs/Caf%C3%A9%20%231.txt"), ["$10", "offer", "500"]);

  await openFile(page, "/docs/Caf%C3%A9%20%231.txt", "/docs/Café #1.txt");
  await openFile(page, "/999.t", "/articles/999.txt");
});

consoleTest("a dropped asset is withdrawn, and a page is taken down until that is ended", async (open, site) => {
  await site.must("PUT", "versioned/homepage-html", "home");
  const page = await open("files");
  await search(page, "/");
  await sees(page, "200 · a versioned value");
  await search(page, "/old.js");
  await sees(page, "200 · a dropped asset");
  await button(page, "Withdraw /old.js").click();
  await answer(page, "Withdraw");
  await sees(page, "404 · not found");

  await search(page, "/about/");
  await button(page, "Take down /about.html").click();
  await page.getByLabel("Why").fill("A court order");
  await answer(page, "Take down");
  await sees(page, "410 · taken down");
  await page.getByRole("link", { name: "See the takedowns" }).click();
  await sees(page, "A court order");
  await page.getByLabel("What to take down").fill(`${site.url}articles/20*`);
  await press(page, "Enter");
  await answer(page, "Take down");
  await button(page, "End the takedown of /articles/20*").waitFor();
  assert.deepEqual(await served(site, "/old.js", "/about", "/articles/200.txt"), [404, 410, 410]);
  await button(page, "End the takedown of /about.html").click();
  await answer(page, "End");
  await notice(page, "success", "Ended the takedown of /about.html.");
  assert.deepEqual(await served(site, "/about", "/articles/200.txt"), ["about", 410]);
});

consoleTest("an expired version has no Restore, and a broken value is undone", async (open, site) => {
  for (const route of ["files/sale.txt", "versioned/banner"]) {
    await site.must("PUT", `${route}?ttl=60`, "sale");
    for (const text of ["good", "broken"]) await site.must("PUT", route, text);
  }
  await site.advance(WINDOW_S);
  const page = await open("files");
  const restorable = async (scope) => {
    await sees(scope, /^Expired$/);
    assert.equal(await scope.getByRole("button", { name: "Restore" }).count(), 1);
  };
  await restorable(await openFile(page, "sale", "/sale.txt"));
  await goTo(page, "Values");
  const banner = await expand(page, "banner");
  await restorable(banner);
  await button(page, "Restore version v2 of banner").click();
  assert.deepEqual(await changedLines(dialog(page)), ["- broken", "+ good"]);
  await answer(page, "Restore");
  await notice(page, "success", "Restored version v2 of banner.");
  assert.equal((await site.must("GET", "versioned/banner")).version, "v2");
});

consoleTest("a draft shows what it changes and would undo, and Promote keeps the hotfix", async (open, site) => {
  const { release, live } = await draftBeforeHotfix(site, "spring");
  const page = await open("drafts");
  const draft = await expand(page, "spring");
  const own = await expand(draft.getByRole("region", { name: "Its own changes" }), "about.txt");
  assert.deepEqual(await changedLines(own), ["- about", "+ redesigned"]);
  const newer = await expand(draft.getByRole("region", { name: "Newer work" }), "price.txt");
  assert.deepEqual(await changedLines(newer), ["- $12", "+ $10"]);
  await sees(newer, `Last changed in release ${release} · Ada, with ADMIN_TOKEN · Correct the price`);

  await button(page, "Preview spring").click();
  const url = await page.getByRole("link", { name: "Open the preview of spring" }).getAttribute("href");
  const cookie = (await site.get(new URL(url).pathname)).headers["set-cookie"][0].split(";")[0];
  assert.equal((await site.get("/spring/about.txt", { cookie })).text, "redesigned");

  await button(page, "Promote spring").click();
  await sees(page, "This keeps the newer work in 1 file.");
  await page.getByLabel("Keep newer work").uncheck();
  await sees(page, "This undoes the newer work in 1 file.");
  await page.getByLabel("Keep newer work").check();
  await answer(page, "Promote");
  await notice(page, "success", `Promoted spring, as release ${release + 1}.`);
  assert.deepEqual(await live(), ["redesigned", "$12"]);
  assert.equal((await site.must("GET", "releases")).releases[0].author, "Grace");
});

consoleTest("a release during the review refuses Promote, and a conflict needs consent", async (open, site) => {
  const { live } = await draftBeforeHotfix(site, "summer");
  const page = await open("drafts");
  await button(page, "Promote summer").click();
  await page.getByLabel("Why").fill("The launch");
  await site.must("PUT", "files/summer/about.txt", "corrected");
  await answer(page, "Promote");
  await refusal(page, /release/);
  await sees(dialog(page).getByRole("region", { name: "Conflicts" }), "/summer/about.txt");
  await answer(page, "Promote");
  assert.deepEqual(await live(), ["corrected", "$12"]);
  await page.getByLabel("Let the draft win 1 conflict").check();
  await answer(page, "Promote");
  await notice(page, "warning", /Promoted summer.*undid work.*\/summer\/about\.txt/);
  assert.deepEqual(await live(), ["redesigned", "$12"]);
  assert.equal((await site.must("GET", "releases")).releases[0].message, "The launch");
});

/** Schedules a draft in New York's time, ten minutes from now, after two times that must be refused. */
async function scheduleInNewYork(open, site, source) {
  const { live } = await draftBeforeHotfix(site, source);
  const page = await open("drafts", { timezoneId: "America/New_York", locale: "en-GB" });
  await button(page, `Schedule ${source}`).click();
  const field = page.getByLabel("Goes live at");
  const objections = { "2020-01-01T00:00": "Choose a time in the future", "2099-03-08T02:30": "The clocks skip that time" };
  for (const [time, objection] of Object.entries(objections)) {
    await field.fill(time);
    await sees(page, objection);
    assert.equal(await field.evaluate((input) => input.form.checkValidity()), false);
  }
  const at = (Math.floor(site.now() / 60_000) + 10) * 60 + 30;
  await field.fill(new Date(at * 1000).toLocaleString("sv", { timeZone: "America/New_York" }).replace(" ", "T"));
  await answer(page, "Schedule");
  await sees(page.locator("#panel"), "keeping newer work");
  const { scheduled } = await site.must("GET", "status");
  assert.equal(scheduled.find(({ name }) => name === source).at, at);
  return { page, at, live };
}

consoleTest("a schedule keeps newer work, and a Promote that comes too late says when it went live", async (open, site) => {
  const { page, at, live } = await scheduleInNewYork(open, site, "autumn");
  await button(page, "Promote autumn").click();
  await sees(dialog(page), "Promoting it now ends that schedule.");
  await page.getByLabel("Why").fill("Early");
  await site.advance(at - site.now() / 1000);
  await answer(page, "Promote");
  await refusal(page, /The draft autumn went live on .*:30 (E[SD]T|GMT-[45]) \(.* UTC\), as release \d+/);
  assert.equal(await page.getByLabel("Why").inputValue(), "Early");
  assert.deepEqual(await live(), ["redesigned", "$12"]);
  await answer(page, "Cancel");
  await button(page, "Promote autumn").waitFor({ state: "detached" });
});

consoleTest("the lists follow other people's changes, and leave what is open as it is", async (open, site) => {
  const page = await open("releases");
  const opened = await expand(page, "Release");
  await opened.locator(".kind").first().waitFor();
  const element = await opened.elementHandle();
  await site.publish({ "/timer.txt": "a" }, { source: "timer", message: "Seen by the timer" });
  await runTimers(page, 60);
  await sees(page, "Seen by the timer");
  await site.publish({ "/tab.txt": "a" }, { source: "tab", message: "Seen on return" });
  await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
  await sees(page, "Seen on return");
  assert.ok(await element.evaluate((details) => details.isConnected && details.contains(document.activeElement)));
  assert.equal(await page.locator("#panel .entry").count(), 10);
  await button(page, "Show more").press("Enter");
  await page.locator("#panel .entry").nth(10).waitFor();

  const draft = await site.draft({ "/other.txt": "b" }, { source: "tab", name: "later" });
  await site.must("POST", `drafts/${draft}/commit`, { at: Math.floor(site.now() / 1000) + 3600, keep_assets: false });
  await goTo(page, "Drafts");
  await page.locator("#details").getByText("The draft later goes live").waitFor({ state: "attached" });
  await button(page, "Reschedule later").click();
  assert.ok(await page.getByLabel("Withdraw removed").isChecked());
  await press(page, "Escape");
  await button(page, "Discard later").click();
  await sees(dialog(page), "it will not go live");
  await answer(page, "Discard");
  await page.locator("#details").getByText("The draft later goes live").waitFor({ state: "detached" });
});

consoleTest("a restore lists what it undoes, refuses to undo more, and says when it is not live", async (open, site) => {
  const source = "winter";
  const { release } = await site.publish({ "/winter/a.txt": "one" }, { source });
  await site.publish({ "/winter/a.txt": "two" }, { source });
  const page = await open("releases", PHONE);
  await sees(page, `Release ${release + 1}`);
  await site.publish({ "/winter/a.txt": "two", "/winter/leak.js": "secret" }, { source, message: "Not on the screen" });
  await button(page, `Restore release ${release}`).click();
  for (const text of ["undoes 2 releases", "Not on the screen"]) await sees(dialog(page), text);
  const listed = await dialog(page).locator("summary").allTextContents();
  assert.deepEqual(listed, ["changed /winter/a.txt", "removed /winter/leak.js"]);
  await page.getByLabel("Withdraw removed").check();

  await site.must("PUT", "files/winter/a.txt", "four");
  await answer(page, "Restore");
  await refusal(page, `${release + 3}`);
  await sees(dialog(page), "undoes 3 releases");
  assert.deepEqual(await served(site, "/winter/a.txt"), ["four"]);

  await site.failKv(/^put index/);
  await answer(page, "Restore");
  await notice(page, "warning", `Restore release ${release}: saved, but not live`);
  await sees(page, "not yet in KV");
  await page.locator("#status summary").click();
  await sees(page, /Writing index to KV has failed.*500/);
  assert.equal(await page.locator("#notices .success").count(), 0);
  await site.failKv(null);
  await site.advance(300);
  await runTimers(page, 5);
  await notice(page, "success", `Restored release ${release}, as release ${release + 4}.`);
  assert.equal(await page.locator("#notices .warning").count(), 0);
  assert.deepEqual(await served(site, "/winter/a.txt", "/winter/leak.js"), ["one", 404]);
});

/** Opens a release's diffs and restores the one before, with no pointer. */
async function restoreByKeyboard(open, site, source) {
  const { release } = await site.publish({ [`/${source}/a.txt`]: "same\none\n" }, { source });
  const files = { [`/${source}/a.txt`]: "same\ntwo\n", [`/${source}/b.bin`]: Buffer.of(0, 1) };
  await site.publish(files, { source });
  await site.advance(2);
  const page = await open("releases");
  await sees(page, `Release ${release + 1}`);
  await page.getByRole("link", { name: "Audit" }).focus();
  await press(page, "Tab", "Enter");
  await sees(page, "a.txt");
  await press(page, "Tab", "Enter");
  assert.deepEqual(await changedLines(page), ["- one", "+ two"]);
  await press(page, "Enter");
  await page.locator(".diff").waitFor({ state: "detached" });
  await press(page, "Tab", "Enter");
  await sees(page, "Only UTF-8 text");
  await press(page, "Tab", "Tab");
  for (const cancel of ["Escape", "Enter"]) {
    await press(page, "Enter");
    await sees(page, `Restore release ${release}?`);
    await press(page, cancel);
    await page.locator("dialog, [aria-busy]").first().waitFor({ state: "detached" });
  }
  assert.equal((await site.must("GET", "status")).release, release + 1);
  await press(page, "Enter");
  await sees(page, `Restore release ${release}?`);
  await press(page, "Tab", "Enter");
  await sees(page, `restored from ${release}`);
  assert.deepEqual(await served(site, `/${source}/a.txt`), ["same\none\n"]);
  assert.ok(await page.evaluate("panel.contains(document.activeElement)"));
}

consoleTest("a release shows its diffs, and is restored by keyboard", (open, site) => restoreByKeyboard(open, site, "keys"));

consoleTest("restoring a file that was only ever private asks a second time", async (open, site) => {
  await site.must("PUT", "settings", { routes: [{ path: "/staff/*", private: true }] });
  const { release } = await site.publish({ "/staff/pay.txt": "salaries" }, { source: "staff" });
  await site.publish({ "/staff/pay.txt": "withheld" }, { source: "staff" });
  await site.must("PUT", "settings", {});
  const page = await open("releases");
  await button(page, `Restore release ${release}`).click();
  await answer(page, "Restore");
  await sees(page.getByRole("dialog", { name: "Override" }), "/staff/pay.txt");
  assert.deepEqual(await served(site, "/staff/pay.txt"), ["withheld"]);
  await act(button(page, "Force it"));
  await notice(page, "success", `Restored release ${release}`);
  assert.deepEqual(await served(site, "/staff/pay.txt"), ["salaries"]);
});

// Engines differ in focus, dialogs and the field for a time.
consoleTest(
  "Firefox restores by keyboard, and schedules in local time",
  async (open, site) => {
    await restoreByKeyboard(open, site, "firefox-keys");
    await scheduleInNewYork(open, site, "firefox");
  },
  { needs: NEEDS_FIREFOX, launch: launchFirefox },
);
