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

test("a browser logs in through a real provider, and is turned away if it may not", NEEDS_BROWSER, async (t) => {
  const { default: Provider } = await import("oidc-provider");
  const site = await startWorker(t, { secrets });
  const { server, url } = await startOrigin(t, () => {});
  // Another host name than the site's makes the callback cross-site, as it really is.
  const issuer = `http://localhost:${url.port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "site", client_secret: SECRET, redirect_uris: [`${site.url.origin}/_newsstand/login/callback`] }],
    claims: { email: ["email", "email_verified"], groups: ["groups"] },
    pkce: { required: () => true },
    findAccount: (_, id) => ({
      accountId: id,
      claims: () => ({ sub: id, email: id, email_verified: !id.startsWith("new"), groups: ["staff"] }),
    }),
  });
  server.on("request", provider.callback());
  await site.must("PUT", "settings", settings(issuer));
  await site.publish({ "/members/a.html": "<h1>Secret</h1>" });

  const browser = await launchBrowser(t);
  const wanted = new URL("/members/a?b=1", site.url).href;
  async function logIn(address) {
    const page = await browser.newPage();
    await page.goto(wanted);
    if (!address) return page.getByRole("link", { name: "Cancel" }).click().then(() => page);
    await page.locator("[name=login]").fill(address);
    await page.locator("[name=password]").fill("any");
    await page.getByRole("button", { name: "Sign-in" }).click();
    await page.getByRole("button", { name: "Continue" }).click();
    return page;
  }
  const page = await logIn("Ada@example.com");
  await page.getByRole("heading", { name: "Secret" }).waitFor();
  assert.equal(page.url(), wanted);
  const { subject, claims } = await page.evaluate(async () => (await fetch("/_newsstand/session")).json());
  assert.deepEqual([subject, claims], ["ada@example.com", { groups: ["staff"], login: "oidc" }]);

  for (const [address, reason] of [["eve@badexample.com", /not allowed/], ["new@example.com", /no verified/], [null, /access_denied/]]) {
    assert.match(await (await logIn(address)).getByRole("alert").textContent(), reason);
  }
});
