// The console's flags, purges, settings, tokens and usage, and the page itself: its policy, its notices and a phone.
import assert from "node:assert/strict";
import { PHONE, act, answer, button, changedLines, consoleTests, dialog, expand, goTo } from "./console-browsers.mjs";
import { notice, press, refusal, runTimers, sees, served, unlock } from "./console-browsers.mjs";
import { SECRETS } from "./harness.mjs";
import { startShield } from "./rig.mjs";

const BETA = { state: "ENABLED", variants: { on: true, off: false }, defaultVariant: "off" };

const consoleTest = consoleTests(async (file) => {
  const page = { headers: { "cache-control": "max-age=9999" }, body: "x" };
  const { site, fetches } = await startShield(file, {}, ({ url }) => (url === "/missing" ? { status: 404 } : page));
  return Object.assign(site, { fetches });
});

const toggle = (page, name) => page.getByRole("switch", { name, exact: true });
const flagsOf = async (site) => (await site.must("GET", "config")).flags;

async function panelsOf(page) {
  await page.locator("#panel").waitFor();
  return page.locator("nav a").allTextContents();
}

async function purge(page, by, typed) {
  await page.getByLabel("Purge by").selectOption(by);
  if (typed) await page.getByLabel("What to purge").fill(typed);
  await act(button(page, "Purge"));
}

consoleTest("the token stays in memory, out of a published page's reach, and only the name is kept", async (open, site) => {
  const { headers } = await site.get("/_newsstand/");
  for (const rule of ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"])
    assert.ok(headers["content-security-policy"].includes(rule), rule);
  assert.equal((await site.get("/_newsstand")).headers.location, "/_newsstand/");

  await site.publish({ "/index.html": "<h1>A page</h1>", "/_headers": "/*\n  Cross-Origin-Opener-Policy: same-origin\n" });
  const page = await open("", { token: "wrong" });
  await sees(page.locator("#refusal"), /token/);
  await unlock(page, `“${SECRETS.ADMIN_TOKEN}”`);
  await sees(page, "The token has a curly quote");
  assert.ok(await page.locator("#panel").isHidden());
  await unlock(page, ` ${SECRETS.ADMIN_TOKEN} `);
  await sees(page, "Release 1");
  const stored = "[{ ...localStorage }, { ...sessionStorage }, document.cookie, token.value]";
  assert.deepEqual(await page.evaluate(stored), [{ "newsstand-author": "Grace" }, {}, "", ""]);
  assert.deepEqual(await page.evaluate("indexedDB.databases()"), []);
  assert.ok(!(page.url() + (await page.content())).includes(SECRETS.ADMIN_TOKEN));

  await page.goto(site.url.href);
  await page.evaluate("void (window.opened = open('/_newsstand/'))");
  await page.waitForFunction("opened.closed", null, { polling: 50 });
  await page.goBack();
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.getByLabel("Your name").inputValue(), "Grace");
});

consoleTest("a menu saves only on Save, and a save that no visitor will see says so", async (open, site) => {
  const theme = { state: "ENABLED", variants: { a: 1, b: 2, c: 3, d: 4 }, defaultVariant: "a" };
  const split = { ...theme, targeting: { fractional: [["a", 50], ["b", 50]] } };
  await site.must("PUT", "config", { flags: { theme, split, paused: { ...theme, state: "DISABLED" }, old: 1 } });
  const page = await open("flags");
  const menu = (key) => page.getByLabel(`Default variant of ${key}`, { exact: true });
  await menu("split").selectOption("d");
  await menu("paused").selectOption("b");
  await menu("theme").focus();
  await site.advance(2);
  await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab", "Enter", "Enter");
  await notice(page, "success", "The default variant of theme is now c.");
  await page.locator('[aria-label$="of theme"][aria-disabled=true]:focus').waitFor();
  const [saved, before] = (await site.must("GET", "config/history")).configs;
  assert.deepEqual([saved.author, before.author], ["Grace", null]);

  await act(button(page, "Save the default variant of split"));
  await notice(page, "warning", "The default variant of split is now d. Its targeting rule still decides");
  await act(button(page, "Save the default variant of paused"));
  await notice(page, "warning", "No visitor gets it while the flag is off.");
  await button(page, "End split of split").click();
  await page.getByLabel("The variant for everyone").selectOption("b");
  await answer(page, "End split");
  await notice(page, "success", "Ended the split of split, in favour of b.");
  await button(page, "Remove old").click();
  await answer(page, "Remove");
  await button(page, "Remove old").waitFor({ state: "detached" });
  const chosen = { ...theme, defaultVariant: "b" };
  const paused = { ...chosen, state: "DISABLED" };
  assert.deepEqual(await flagsOf(site), { theme: { ...theme, defaultVariant: "c" }, split: chosen, paused });
});

consoleTest("a switch acts on the flag as it is now, and leaves the rest of the config as written", async (open, site) => {
  const expiring = (expires) => ({ ...BETA, metadata: { expires } });
  const flags = { renewed: expiring(1000), lapsed: expiring(1000), limit: BETA, banner: false };
  await site.must("PUT", "config", { flags });
  const page = await open("flags");
  const numbers = '"account":12345678901234567890,"rate":1.0';
  const switchAfter = async (key, change) => {
    await toggle(page, key).waitFor();
    await page.locator("[aria-busy]").waitFor({ state: "detached" });
    await page.waitForLoadState("networkidle");
    Object.assign(flags, change);
    await site.must("PUT", "config", `{"flags":${JSON.stringify(flags)},${numbers}}`);
    await act(toggle(page, key));
  };
  await switchAfter("limit", { limit: 25 });
  await notice(page, "error", "Flag limit: Someone has removed or redefined it.");
  await toggle(page, "limit").waitFor({ state: "detached" });
  await switchAfter("renewed", { renewed: { ...expiring(4e9), state: "DISABLED" } });
  await notice(page, "success", "Switched renewed on.");
  for (const key of ["lapsed", "banner"]) {
    await act(toggle(page, key));
    await notice(page, "success", `Switched ${key} on.`);
  }
  const saved = await site.api("GET", "config");
  assert.deepEqual(saved.json().flags, { renewed: expiring(4e9), lapsed: { ...BETA, metadata: {} }, limit: 25, banner: true });
  assert.ok(saved.text.includes(numbers), saved.text);

  await site.must("PUT", "config", { metadata: { expires: 1000 }, flags: { heir: BETA } });
  await button(page, "Refresh").click();
  await act(toggle(page, "heir"));
  await notice(page, "error", "Flag heir: It is still off, because it inherits an expiry");
  await page.locator("[role=switch]:not(:checked)").waitFor();
});

consoleTest("on a phone, errors take one notice's room, and leave when a retry succeeds", async (open, site) => {
  const keys = ["one", "two", "three"];
  await site.must("PUT", "config", Object.fromEntries([...keys, "free"].map((key) => [key, false])));
  const page = await open("flags", PHONE);
  // These requests hang, and the test ends their deadlines instead of waiting for them.
  await page.route(/flags\/(one|two|three)/, () => {});
  await toggle(page, "free").waitFor();
  await page.evaluate("void (window.deadline = new AbortController(), AbortSignal.timeout = () => deadline.signal)");
  for (const key of keys) await Promise.all([page.waitForRequest(/flags\//), toggle(page, key).click()]);
  await act(toggle(page, "free"));
  await notice(page, "success", "Switched free on.");
  await page.evaluate("deadline.abort(), void (AbortSignal.timeout = () => new AbortController().signal)");
  await button(page, "Next (2)").waitFor();
  await runTimers(page, 8);
  await page.locator("#notices .success").waitFor({ state: "detached" });
  const content = await page.locator("#page").boundingBox();
  const bar = await page.locator("#bar").boundingBox();
  assert.ok(content.y + content.height <= bar.y && bar.height <= PHONE.viewport.height / 4, `${bar.height}`);

  await page.unrouteAll();
  for (const key of ["one", "two"]) {
    await act(toggle(page, key));
    await notice(page, "success", `Switched ${key} on.`);
  }
  await notice(page, "error", "Flag three: The Worker did not answer within 30 s.");
  assert.equal(await toggle(page, "three").isChecked(), false);
  await button(page, "Dismiss").click();
  await page.locator("#notices .error").waitFor({ state: "detached" });
});

consoleTest("a purge takes a list as people type it, and never claims what it did not do", async (open, site) => {
  await site.must("PUT", "files/published.txt", "a");
  const paths = ["/news/a", "/news/b", "/c%20d", "/blog/1", "/kept"];
  const visit = async () => {
    await served(site, ...paths);
    await site.settle();
    return paths.map(site.fetches);
  };
  await visit();
  const page = await open("purge");
  await purge(page, "tags", "/news/a");
  await notice(page, "error", "“/news/a” is a path, but the menu says By tag.");
  await purge(page, "paths", "/published.txt");
  await notice(page, "error", "The origin does not serve /published.txt");
  assert.equal(await page.getByLabel("What to purge").inputValue(), "/published.txt");
  await purge(page, "paths", "/news/a, news/b\n/c d\n/blog/*");
  await notice(page, "success", "Purged /news/a, /news/b, /c d, /blog/*.");
  assert.equal(await page.locator("#notices .error").count(), 0);
  assert.deepEqual(await visit(), [2, 2, 2, 2, 1]);

  await purge(page, "paths", "/news/a /published.txt");
  await notice(page, "warning", "Purged /news/a. The origin does not serve /published.txt");
  await purge(page, "tags", "red blue");
  await notice(page, "warning", "Recorded a purge of the tags red, blue. No stored page has tags");
  await purge(page, "everything");
  await answer(page, "Purge");
  await notice(page, "success", "Purged everything.");
  assert.deepEqual(await visit(), [3, 3, 3, 3, 2]);
  await goTo(page, "Files");
  await page.getByRole("searchbox").fill("/kept");
  await press(page, "Enter");
  await sees(page, "the origin's page");
});

consoleTest("earlier settings show their diff, and are restored unless someone has changed them", async (open, site) => {
  const settings = await site.must("GET", "settings");
  await site.must("PUT", "files/team/plan.txt", "plan");
  const { revision } = await site.must("PUT", "settings", { ...settings, html_handling: "none" });
  const routes = [{ path: "/team/*", private: true }];
  await site.must("PUT", "settings?message=Hide+the+plan", { ...settings, html_handling: "drop-trailing-slash", routes });
  const page = await open("settings");
  const diff = await changedLines(await expand(page, "Hide the plan"));
  assert.deepEqual(diff.filter((line) => line.includes("html_handling")), [
    '-   "html_handling": "none"',
    '+   "html_handling": "drop-trailing-slash",',
  ]);
  await button(page, `Restore revision ${revision}`).click();
  await sees(dialog(page), /would lose their protection.*\/team\/plan\.txt/);
  await site.must("PUT", "settings", settings);
  await answer(page, "Restore");
  await refusal(page, "Someone has just changed it.");
  await answer(page, "Restore");
  await notice(page, "success", "Restored the settings");
  assert.deepEqual(await site.must("GET", "settings"), { ...settings, html_handling: "none" });
  await sees(page.locator(".entry").first(), "Grace, with ADMIN_TOKEN");
  await site.must("PUT", "settings", settings);
});

consoleTest("a token is made, shown once, seen in the audit log, and revoked", async (open, site) => {
  const page = await open("tokens");
  await button(page, "Create a token").click();
  await page.getByLabel("Name", { exact: true }).fill("blog-ci");
  await answer(page, "Create");
  await refusal(page, "Tick something");
  await page.getByLabel(/^publish/).check();
  await page.getByLabel("Only this source").fill("blog");
  await page.getByLabel("Only under this prefix").fill("/blog");
  await answer(page, "Create");
  const token = await page.getByLabel("The new token").inputValue();
  await button(page, "Done").click();
  await sees(page, "publish · source blog · under /blog");
  assert.equal(await page.locator("textarea").count(), 0);

  const headers = { authorization: `Bearer ${token}` };
  await site.must("PUT", "files/blog/a.txt?message=First+post", "a", headers);
  const blogger = await open("usage", { token });
  assert.deepEqual(await panelsOf(blogger), ["Releases", "Drafts", "Files", "Takedowns", "Purge"]);
  await sees(blogger, "First post");
  assert.equal(await blogger.locator(".entry").count(), 1);
  await showPanel(blogger, "Purge");
  assert.deepEqual(await blogger.locator("option").allTextContents(), ["By path", "By prefix"]);

  await button(page, "Revoke blog-ci").click();
  await answer(page, "Revoke");
  await sees(page, "There are no named tokens.");
  assert.equal((await site.api("PUT", "files/blog/a.txt", "b", headers)).status, 401);
  await goTo(page, "Audit");
  await sees(page, "First post");
  const [revoked, put] = await page.locator(".item").allTextContents();
  assert.match(revoked, /blog-ci.*ADMIN_TOKEN/);
  assert.match(put, /\/blog\/a\.txt.*First post.*blog-ci/);
});

consoleTest("a token is shown only what it may use, and none of that is refused", async (open, site) => {
  const issue = async (can) => (await site.must("POST", "tokens", { name: can, can: [can] })).token;
  const preview = await issue("preview");
  const { draft } = await site.must("POST", "drafts", { files: {}, name: "pr-1" }, { authorization: `Bearer ${preview}` });
  const cases = [
    [SECRETS.PUBLISH_TOKEN, ["Releases", "Drafts", "Files", "Takedowns", "Values", "Purge"]],
    [await issue("flags"), ["Flags"]],
    [await issue("app"), []],
    [preview, ["Drafts"]],
  ];
  const page = await open("", { token: "none" });
  const refused = [];
  page.on("response", (response) => response.status() === 403 && refused.push(response.url()));
  for (const [token, panels] of cases) {
    await page.reload();
    await unlock(page, token);
    assert.deepEqual(await panelsOf(page), panels);
    for (const panel of panels) await showPanel(page, panel);
  }
  await sees(await expand(page, "pr-1"), "Its own changes");
  assert.deepEqual(await page.locator("#panel button:visible").allTextContents(), ["Preview", "Discard"]);
  assert.deepEqual([await page.locator("#panel details details").count(), refused], [0, []]);
  await site.must("DELETE", `drafts/${draft}`);
});

/** Goes to a panel, and waits until it has loaded. */
async function showPanel(page, name) {
  await goTo(page, name);
  await page.locator("nav [aria-current]", { hasText: name }).waitFor();
  await page.getByText("Loading…").waitFor({ state: "detached" });
}

consoleTest("names and values stay text, and every panel fits a phone and a finger", async (open, site) => {
  const markup = `<img src=x onerror=alert(1)>${"long".repeat(20)}`;
  const note = { source: "markup", message: markup, author: markup };
  await site.publish({ [`/${markup}`]: markup }, note);
  await site.draft({ "/a": "a" }, note);
  await site.must("POST", "takedowns", { path: `/${markup}/*` });
  const flag = { state: "ENABLED", variants: { [markup]: 1, off: 0 }, defaultVariant: "off", targeting: { if: [true, "off"] } };
  const long = `${"word ".repeat(400)}end`;
  await site.must("PUT", "config", { flags: { [markup]: flag }, long });
  const page = await open("", PHONE);
  const smallTargets = () =>
    [...document.querySelectorAll("a, button, summary, select, input, textarea")]
      .map((control) => control.closest("label") ?? control)
      .filter((target) => target.checkVisibility() && Math.min(target.offsetWidth, target.offsetHeight) < 44)
      .map((target) => target.outerHTML);
  const check = async (panel) => {
    const overflow = await page.evaluate("page.scrollWidth - page.clientWidth");
    const found = { images: await page.locator("img").count(), overflow, small: await page.evaluate(smallTargets) };
    assert.deepEqual(found, { images: 0, overflow: 0, small: [] }, panel);
  };
  await changedLines(await expand(await expand(page, markup), `/${markup}`));
  await check("a diff");
  const withMarkup = [];
  for (const panel of await panelsOf(page)) {
    await showPanel(page, panel);
    await check(panel);
    if (await page.getByText(markup).count()) withMarkup.push(panel);
  }
  assert.deepEqual(withMarkup, ["Releases", "Drafts", "Files", "Takedowns", "Flags", "Audit"]);
  await goTo(page, "Flags");
  assert.equal(await (await expand(page, "word word")).locator("pre").textContent(), JSON.stringify(long));

  const paper = async (colorScheme) => {
    await page.emulateMedia({ colorScheme });
    return page.evaluate("getComputedStyle(document.body).backgroundColor");
  };
  assert.notEqual(await paper("light"), await paper("dark"));
});

consoleTest("usage shows the traffic, and the writes that publishing has left", async (open, site) => {
  const missing = async () => (await site.must("GET", "usage")).today.not_found.find(({ path }) => path === "/missing");
  // Requests are sampled, and a sample is reported later.
  while (!(await missing())) {
    await served(site, ...Array(32).fill("/missing"));
    await site.advance(600);
    await served(site, "/missing");
    await site.settle();
  }
  const page = await open("flags", { locale: "en-GB", timezoneId: "UTC" });
  // Any request may be sampled, the console's own included, so it is given the very report that it is compared with.
  const usage = await site.must("GET", "usage");
  await page.route(/usage$/, (route) => route.fulfill({ json: usage }));
  await goTo(page, "Usage");
  const { today, quota } = usage;
  const { writes_left } = await site.must("GET", "status");
  const figure = (term) => page.locator(`dt:text-is("${term}") + dd`).textContent();
  const number = (n) => n.toLocaleString("en");
  assert.match(await figure("Writes for publishing"), new RegExp(`^${writes_left} left`));
  assert.match(await figure("All KV writes"), new RegExp(`^${1000 - today.writes} left${today.writes} of 1,000 used`));
  assert.match(await figure("Worker requests, estimated"), new RegExp(`left${number(today.requests)} of 100,000 used`));
  const cells = (table, name) => page.getByRole("table", { name: table }).locator("tr", { hasText: name }).locator("td");
  assert.deepEqual(await cells("Statuses", /^404/).allTextContents(), ["404", number(today.statuses[404])]);
  const { count } = today.not_found.find(({ path }) => path === "/missing");
  assert.deepEqual(await cells("Not found", "/missing").allTextContents(), ["/missing", number(count)]);

  const bar = page.getByRole("img", { name: "Writes a day" }).locator(".day:has(+ .quota) i");
  const heights = await bar.evaluateAll((parts) => parts.map(({ style }) => parseFloat(style.height)));
  assert.equal(Math.round((heights.reduce((a, b) => a + b) / 100) * quota.writes), today.writes);

  const settings = await site.must("GET", "settings");
  await site.must("PUT", "settings", { ...settings, budget: { cache: 900, sessions: 0 } });
  for (let n = 0; (await site.api("PUT", `files/${n}.txt`, `${n}`)).status !== 429; n++) assert.ok(n < 50);
  // A real forecast would take thousands of requests.
  const forecast = { runs_out: { requests: Date.UTC(2030, 0, 1, 17, 30) / 1000 } };
  await page.route(/usage$/, async (route) => route.fulfill({ json: { ...(await site.must("GET", "usage")), ...forecast } }));
  await button(page, "Refresh").click();
  await sees(page, "of 100,000 used, gone by 1 Jan 2030, 17:30");
  await sees(page, "Publishing is refused until 00:00 UTC");
});
