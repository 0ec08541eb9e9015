// OpenID Connect: in Chromium against the `oidc-provider` package. tests/rules/oidc_login.rs has the rest.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, launchBrowser, startOrigin, startWorker } from "./harness.mjs";

const SECRET = "s3cret: with+marks%";
const secrets = { OIDC_SECRET: SECRET };

const settings = (issuer) => ({
  login: { oidc: { issuer, client_id: "site", secret: "OIDC_SECRET", allow: ["*@example.com"], claims: ["groups"] } },
  routes: [{ path: "/members/*", require: { groups: "staff" } }],
});

/** The provider's account at an address. Ada is in more groups than a cookie holds. */
function account(address) {
  const others = Array.from({ length: 80 }, (_, n) => `${n}`.padStart(36, "0"));
  const groups = address.startsWith("guest") ? [] : ["staff", ...others];
  return { accountId: address, claims: () => ({ sub: address, email: address, email_verified: !address.startsWith("new"), groups }) };
}

/** Fills in the provider's own pages. */
async function signIn(page, address) {
  await page.locator("[name=login]").fill(address);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
}

async function memberAt(page) {
  await page.getByRole("heading", { name: "Secret" }).waitFor();
  return page.evaluate(async () => (await fetch("/_newsstand/session")).json());
}

test("a browser and a real provider", NEEDS_BROWSER, async (t) => {
  const { default: Provider } = await import("oidc-provider");
  const [site, browser] = await Promise.all([startWorker(t, { secrets }), launchBrowser(t)]);
  const { server, url, requests } = await startOrigin(t, () => {});
  // Another host name than the site's makes the callback cross-site, as it really is.
  const issuer = `http://localhost:${url.port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "site", client_secret: SECRET, redirect_uris: [`${site.url.origin}/_newsstand/login/callback`] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_, address) => account(address),
  });
  server.on("request", provider.callback());
  await site.must("PUT", "settings", settings(issuer));
  await site.publish({ "/members/a.html": "<h1>Secret</h1>" });
  const wanted = new URL("/members/a?b=1#part-2", site.url).href;
  const page = await browser.newPage();
  const toProvider = page.getByRole("link", { name: "Log in with localhost" });

  await t.test("a member of 80 groups logs in, and lands on the fragment that they wanted", async () => {
    await page.goto(wanted);
    await signIn(page, "Ada@example.com");
    const { subject, claims } = await memberAt(page);
    assert.deepEqual([page.url(), subject, claims], [wanted, "ada@example.com", { groups: ["staff"], login: "oidc" }]);
  });

  await t.test("a session that has only lapsed is renewed with no question", async () => {
    await page.context().clearCookies({ name: "newsstand" });
    await page.reload({ waitUntil: "commit" });
    assert.equal((await memberAt(page)).subject, "ada@example.com");
  });

  await t.test("a logout holds, and the provider then asks who is there", async () => {
    const before = requests.length;
    await page.evaluate(() => void fetch("/_newsstand/session", { method: "DELETE" }).then(() => location.reload()));
    await page.getByText("You are logged out.").waitFor();
    assert.equal(requests.length, before);
    await toProvider.click();
    await page.getByRole("link", { name: "Cancel" }).click();
    assert.match(await page.getByRole("alert").textContent(), /access_denied/);
  });

  await t.test("after each wrong account, another can be chosen", async () => {
    for (const [address, reason] of [["eve@badexample.com", /not allowed/], ["new@example.com", /no verified/]]) {
      await toProvider.click();
      await signIn(page, address);
      assert.match(await page.getByRole("alert").textContent(), reason);
    }
    await toProvider.click();
    await signIn(page, "guest@example.com");
    await page.getByRole("link", { name: "Log in with another account" }).click();
    await signIn(page, "bob@example.com");
    assert.equal((await memberAt(page)).subject, "bob@example.com");
  });

  await t.test("a browser that runs no script follows the link itself", async () => {
    const plain = await browser.newPage({ javaScriptEnabled: false });
    await plain.goto(wanted);
    await plain.getByRole("link", { name: "Log in with localhost" }).click();
    await signIn(plain, "ada@example.com");
    await plain.getByRole("heading", { name: "Secret" }).waitFor();
  });
});
