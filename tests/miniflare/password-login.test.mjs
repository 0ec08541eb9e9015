// The shared password's form, in a real browser. tests/rules/password_login.rs has the rules.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, launchBrowser } from "./harness.mjs";
import { DAY_S, startRig } from "./rig.mjs";

const PASSWORD = "crème & brûlée+1";

const MEMBERS_PAGE = '<h1>Secret</h1><form method="post" action="/members/save"><button>Save</button></form>';

test("a browser and the shared password", NEEDS_BROWSER, async (t) => {
  const [site, browser] = await Promise.all([startRig(t, { secrets: { SITE_PASSWORD: PASSWORD } }), launchBrowser(t)]);
  const routes = [{ path: "/members/*", require: { login: "password" } }];
  await site.must("PUT", "settings", { login: { password: "SITE_PASSWORD" }, routes });
  await site.publish({ "/members/a.html": MEMBERS_PAGE });
  const page = await browser.newPage();
  const wanted = new URL("/members/a?b=1&c=%20", site.url).href;
  async function logIn(password) {
    await page.getByLabel("Password").fill(password);
    await page.getByRole("button", { name: "Log in" }).click();
  }
  async function landing() {
    await page.getByRole("heading", { name: "Secret" }).waitFor();
    return page.url();
  }

  await t.test("it is asked, told of a wrong password, and returned to the page and the fragment that it wanted", async () => {
    await page.goto(`${wanted}#café\\2`);
    await logIn("wrong");
    assert.match(await page.getByRole("alert").textContent(), /not the password/);
    // Some keyboards send an accent apart from its letter.
    await logIn(PASSWORD.normalize("NFD"));
    assert.equal(await landing(), `${wanted}#caf%C3%A9%5C2`);
  });

  await t.test("once it is logged in, the login page leads straight on", async () => {
    await page.goto(new URL(`/_newsstand/login?next=${encodeURIComponent("/members/a?b=1&c=%20")}`, site.url).href);
    assert.equal(await landing(), wanted);
  });

  await t.test("a form that is sent too late leads to the login, and back to the form", async () => {
    await site.advance(DAY_S + 1);
    await page.getByRole("button", { name: "Save" }).click();
    await page.getByRole("link", { name: "Log in, and then send the form again" }).click();
    await logIn(PASSWORD);
    assert.equal(await landing(), wanted);
  });
});
