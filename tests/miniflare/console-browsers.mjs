// Drives the console in a browser. A file's tests share one Worker and one Chromium, and each has a page of its own.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import test, { after } from "node:test";
import { NEEDS_BROWSER, SECRETS, launchBrowser } from "./harness.mjs";

export const PHONE = { viewport: { width: 320, height: 640 } };

const FIREFOX =
  process.env.FIREFOX ??
  (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => join(folder, "firefox-esr"))
    .find((path) => existsSync(path));
export const NEEDS_FIREFOX = { skip: !FIREFOX && "needs Firefox: put `firefox-esr` on PATH, or set FIREFOX to its path" };

/** Starts an unmodified Firefox, driven by WebDriver BiDi, that can look up no host. */
export async function launchFirefox(t) {
  const { firefox } = await import("playwright-core");
  // Playwright sets a colour scheme in every context, with a command that Firefox ESR 153 lacks. No test needs it.
  const { prototype } = createRequire(import.meta.url)("playwright-core/lib/utilsBundle").ws;
  const { send } = prototype;
  prototype.send = function (message, ...rest) {
    return send.call(this, message.replace('"emulation.setMediaFeaturesOverride"', '"session.status"'), ...rest);
  };
  const firefoxUserPrefs = { "network.dns.disabled": true };
  const browser = await firefox.launch({ channel: "moz-firefox", executablePath: FIREFOX, firefoxUserPrefs });
  t.after(() => browser.close());
  return browser;
}

/** Runs in the page. It shares the Worker's clock, and a timer of 5 s or more waits for `runTimers`. */
function controlTime(offset) {
  const { now } = Date;
  Date.now = () => now() + offset;
  const { setTimeout, clearTimeout } = window;
  const held = new Map();
  window.heldTimers = held;
  window.setTimeout = (wake, ms) => {
    const id = setTimeout(ms < 5000 ? wake : () => {}, ms);
    if (ms >= 5000) held.set(id, { wake, ms });
    return id;
  };
  window.clearTimeout = (id) => {
    held.delete(id);
    clearTimeout(id);
  };
}

/** Runs the page's waiting timers of up to `seconds`. */
export const runTimers = (page, seconds) =>
  page.evaluate((limit) => {
    for (const [id, { wake, ms }] of [...window.heldTimers]) {
      if (ms > limit) continue;
      clearTimeout(id);
      wake();
    }
  }, seconds * 1000);

const sharedWindows = new WeakMap();

/** A window costs Chromium several times what a tab does, so pages that need no context of their own share one. */
async function newPage(browser, { viewport, ...options }) {
  if (Object.keys(options).length) return browser.newPage({ viewport, ...options });
  if (!sharedWindows.has(browser)) {
    const context = await browser.newContext();
    // This blank tab keeps the window open.
    await context.newPage();
    sharedWindows.set(browser, context);
  }
  const page = await sharedWindows.get(browser).newPage();
  if (viewport) await page.setViewportSize(viewport);
  return page;
}

/**
 * Gives `consoleTest(name, body, options)`, on the rig that `start` gives. `body` is given `open(panel, options)`, which
 * unlocks the console and gives its page, and the rig. A test fails on any script error or breach of the page's policy.
 */
export function consoleTests(start) {
  const cleanups = [];
  const file = { after: (cleanup) => cleanups.push(cleanup) };
  after(() => Promise.all(cleanups.map((cleanup) => cleanup())));
  let starting;
  const browsers = new Map();

  return (name, body, { needs = NEEDS_BROWSER, launch = launchBrowser } = {}) =>
    test(name, needs, async (t) => {
      starting ??= start(file).then(withoutWaits);
      if (!browsers.has(launch)) browsers.set(launch, launch(file));
      const [site, browser] = await Promise.all([starting, browsers.get(launch)]);
      const errors = [];
      const open = async (panel, { token = SECRETS.ADMIN_TOKEN, author = "Grace", ...options } = {}) => {
        const page = Object.assign(await newPage(browser, options), { site });
        t.after(() => page.close());
        page.on("pageerror", (error) => errors.push(error.message));
        page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()));
        await page.goto(new URL(`/_newsstand/#${panel}`, site.url).href);
        await page.evaluate(controlTime, site.now() - Date.now());
        await page.getByLabel("Your name").fill(author);
        await unlock(page, token);
        return page;
      };
      await body(open, site);
      assert.deepEqual(errors, []);
    });
}

/** KV takes one write to a key in a second, so the clock is moved past that before each of a test's own changes. */
export function withoutWaits(site) {
  site.api = async (method, route, ...rest) => {
    const isUpload = route === "drafts" || /^drafts\/\w+\/(files|packs)/.test(route);
    if (method !== "GET" && !isUpload) await site.advance(2);
    return Object.getPrototypeOf(site).api.call(site, method, route, ...rest);
  };
  return site;
}

export async function unlock(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const goTo = (page, name) => page.locator("nav").getByRole("link", { name, exact: true }).click();
export const dialog = (page) => page.locator("dialog").last();

/** Presses a control that makes a change, once KV is ready for another write. */
export async function act(control) {
  await control.page().site.advance(2);
  await control.click();
}

/** Presses a button of the open dialog. */
export const answer = (page, name) => act(button(dialog(page), name));

/** Waits for a notice of one kind: `success`, `warning` or `error`. */
export const notice = (page, kind, text) => sees(page.locator(`#notices .${kind}`), text);

/** Waits for the open dialog to say why it was refused. */
export const refusal = (page, text) => sees(dialog(page).locator(".refusal"), text);

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** Opens the disclosure whose summary has some text, and gives it. */
export async function expand(scope, text) {
  const summary = scope.locator("summary", { hasText: text }).first();
  await summary.click();
  return summary.locator("..");
}

/** The added and removed lines of the diff that is showing. */
export async function changedLines(scope) {
  await scope.locator(".diff").waitFor();
  return scope.locator("ins, del").allTextContents();
}

/** What a visitor gets at each path: its text, or its status if that is not 200. */
export async function served(site, ...paths) {
  const replies = await Promise.all(paths.map((path) => site.get(path)));
  return replies.map(({ status, text }) => (status === 200 ? text : status));
}
