// Runs a test of the console in Chromium and in Firefox. A browser that is not installed is skipped.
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
const NEEDS_FIREFOX = { skip: !FIREFOX && "needs Firefox: put `firefox-esr` on PATH, or set FIREFOX to its path" };

/** Starts an unmodified Firefox, driven by WebDriver BiDi, that can look up no host. */
async function launchFirefox(t) {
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

/** Runs in the page. A success stays until the test calls `longTimers`, however slow the machine is. */
function holdLongTimers() {
  const { setTimeout } = window;
  window.longTimers = [];
  window.setTimeout = (wake, ms) => (ms > 5000 ? window.longTimers.push(wake) : setTimeout(wake, ms));
}

const cleanups = [];
after(() => Promise.all(cleanups.map((cleanup) => cleanup())));
const BROWSERS = [
  { name: "Chromium", needs: NEEDS_BROWSER, launch: launchBrowser },
  { name: "Firefox", needs: NEEDS_FIREFOX, launch: launchFirefox },
];

/**
 * `body` is given the test and `open(site, panel, options)`, which unlocks the console by keyboard and gives its page.
 * The test fails on any script error or breach of the page's policy.
 */
export function browserTest(name, body) {
  for (const browser of BROWSERS) {
    test(`${name} (${browser.name})`, browser.needs, async (t) => {
      const running = await (browser.running ??= browser.launch({ after: (cleanup) => cleanups.push(cleanup) }));
      const errors = [];
      await body(t, async (site, panel, { token = SECRETS.ADMIN_TOKEN, ...options } = {}) => {
        const context = await running.newContext(options);
        t.after(() => context.close());
        const page = await context.newPage();
        page.on("pageerror", (error) => errors.push(error.message));
        page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && errors.push(message.text()));
        await page.goto(new URL(`/_newsstand/#${panel}`, site.url).href);
        await page.evaluate(holdLongTimers);
        await unlock(page, token);
        return page;
      });
      assert.deepEqual(errors, []);
    });
  }
}

export async function unlock(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
}

export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const button = (scope, name) => scope.getByRole("button", { name, exact: true });
export const goTo = (page, name) => page.getByRole("link", { name, exact: true }).click();

/** Presses a button of the open dialog. */
export const answer = (page, name) => button(page.getByRole("dialog"), name).click();

/** Waits for a notice of one kind: `success`, `warning` or `error`. */
export const notice = (page, kind, text) => sees(page.locator(`#notices .${kind}`), text);

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The added and removed lines of the diff that is showing. */
export async function changedLines(scope) {
  await scope.locator(".diff").waitFor();
  return scope.locator("ins, del").allTextContents();
}
