// The shared password's form, in a real browser. tests/rules/password_login.rs has the rules.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, launchBrowser } from "./harness.mjs";
import { startRig } from "./rig.mjs";

const PASSWORD = "crème & brûlée+1";

test("a browser is asked, told of a wrong password, and returned to the page it wanted", NEEDS_BROWSER, async (t) => {
  const site = await startRig(t, { secrets: { SITE_PASSWORD: PASSWORD } });
  const routes = [{ path: "/members/*", require: { login: "password" } }];
  await site.must("PUT", "settings", { login: { password: "SITE_PASSWORD" }, routes });
  await site.publish({ "/members/a.html": "<h1>Secret</h1>" });
  const page = await (await launchBrowser(t)).newPage();
  const wanted = new URL("/members/a?b=1&c=%20", site.url).href;
  await page.goto(wanted);
  await page.getByLabel("Password").fill("wrong");
  await page.keyboard.press("Enter");
  assert.match(await page.getByRole("alert").textContent(), /not the password/);
  // Some keyboards send an accent apart from its letter.
  await page.getByLabel("Password").fill(PASSWORD.normalize("NFD"));
  await page.getByRole("button", { name: "Log in" }).click();
  await page.getByRole("heading", { name: "Secret" }).waitFor();
  assert.equal(page.url(), wanted);
});
