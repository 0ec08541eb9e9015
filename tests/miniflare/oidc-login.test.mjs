// OpenID Connect: in Chromium against the `oidc-provider` package, and against a provider that misbehaves.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import test from "node:test";
import { NEEDS_BROWSER, launchBrowser, startOrigin, startWorker } from "./harness.mjs";
import { startRig } from "./rig.mjs";

const SECRET = "s3cret: with+marks%";
const secrets = { OIDC_SECRET: SECRET };
const BROWSER = { accept: "text/html" };

const settings = (issuer, more) => ({
  login: { oidc: { issuer, client_id: "site", secret: "OIDC_SECRET", allow: ["*@example.com"], claims: ["groups"], ...more } },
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

/** A provider whose answers are laid over by `faults`: an object changes a reply, and a function sends it. */
async function startProvider(t, site) {
  const state = { faults: {}, asked: new URLSearchParams(), form: new URLSearchParams() };
  const { origin, requests } = await startOrigin(t, async (request, response) => {
    const name = request.url.includes("well-known") ? "discovery" : request.url.slice(1);
    if (name === "token") state.form = new URLSearchParams(Buffer.concat(await request.toArray()).toString());
    if (typeof state.faults[name] === "function") return state.faults[name](response);
    const user = { sub: "1", email: "ada@example.com", email_verified: true, groups: ["staff"], other: 1 };
    const claims = { iss: origin, aud: "site", exp: site.now() / 1000 + 60, nonce: state.asked.get("nonce"), ...user, ...state.faults.claims };
    const endpoints = { authorization_endpoint: `${origin}/auth?tenant=1`, token_endpoint: `${origin}/token`, userinfo_endpoint: `${origin}/userinfo` };
    const replies = {
      discovery: { issuer: origin, ...endpoints },
      token: { access_token: "a", id_token: `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.` },
      userinfo: { sub: "1" },
    };
    response.end(JSON.stringify({ ...replies[name], ...state.faults[name] }));
  });
  await site.must("PUT", "settings", settings(origin));

  const begin = async () => {
    const { headers } = await site.get("/_newsstand/login?next=/members/a");
    state.asked = new URL(headers.location).searchParams;
    return { cookie: headers["set-cookie"][0].split(";")[0], path: `/_newsstand/login/callback?code=c&state=${state.asked.get("state")}` };
  };
  const logIn = async (faults = {}, query = "") => {
    const { cookie, path } = await begin();
    state.faults = faults;
    return site.get(path + query, { cookie }).finally(() => (state.faults = {}));
  };
  return Object.assign(state, { origin, requests, begin, logIn });
}

const sessionOf = ({ headers }) => headers["set-cookie"]?.find((line) => line.startsWith("newsstand="))?.split(";")[0];

test("only a token for this site, this login and an allowed, verified address begins a session", async (t) => {
  const site = await startRig(t, { secrets });
  const provider = await startProvider(t, site);
  const writes = await site.kvCalls(/^put /);
  const refusal = (response) => response.writeHead(400).end('{"error": "invalid_grant", "error_description": "<b>"}');
  for (const [faults, status, reason, query] of [
    [{ claims: { iss: "https://other.test" } }, 502, /wrong issuer/],
    [{}, 502, /another issuer/, "&iss=https://other.test"],
    [{ claims: { aud: "other" } }, 502, /wrong audience/],
    [{ claims: { aud: ["site", "other"] } }, 502, /wrong audience/],
    [{ claims: { azp: "other" } }, 502, /wrong audience/],
    [{ claims: { exp: site.now() / 1000 - 61 } }, 502, /wrong expiry/],
    [{ claims: { nonce: undefined } }, 502, /wrong nonce/],
    [{ claims: { email_verified: false } }, 403, /no verified/],
    [{ claims: { email_verified: undefined }, userinfo: { email_verified: true } }, 403, /no verified/],
    [{ claims: { email: "ada@example.com.other.test" } }, 403, /not allowed/],
    [{ claims: { groups: undefined }, userinfo: { sub: "2" } }, 502, /another user/],
    [{ claims: { groups: ["x".repeat(3000)] } }, 400, /claims must be at most/],
    [{ token: { id_token: "nonsense" } }, 502, /no ID token/],
    [{ token: refusal }, 502, /status 400 \(invalid_grant\)\.$/],
    [{ token: (response) => response.writeHead(500).end("<html>") }, 502, /status 500/],
    [{ token: (response) => response.destroy() }, 502, /could not be reached/],
  ]) {
    const reply = await provider.logIn(faults, query);
    assert.deepEqual([reply.status, sessionOf(reply)], [status, undefined], `${reason}`);
    assert.match(reply.json().detail, reason);
  }
  assert.equal(await site.kvCalls(/^put /), writes);

  const reply = await provider.logIn({ claims: { aud: ["site", "other"], azp: "site", email_verified: undefined, xms_edov: true } });
  assert.deepEqual([reply.status, reply.headers.location], [303, "/members/a"]);
  assert.equal(createHash("sha256").update(provider.form.get("code_verifier")).digest("base64url"), provider.asked.get("code_challenge"));
  assert.equal(provider.requests.filter(({ url }) => url.includes("well-known")).length, 1);
  const session = () => site.get("/_newsstand/session", { cookie: sessionOf(reply) });
  assert.deepEqual((await session()).json().claims, { groups: ["staff"], login: "oidc" });
  await site.must("PUT", "settings", settings(provider.origin, { allow: ["bob@example.com"] }));
  assert.equal((await session()).status, 401, "an address that is no longer allowed is logged out");
});

test("a callback works only in the browser that began the login, and only for a while", async (t) => {
  const site = await startRig(t, { secrets });
  const provider = await startProvider(t, site);
  const [other, own] = [await provider.begin(), await provider.begin()];
  const renamed = `${own.cookie.split("=")[0]}=${other.cookie.split("=")[1]}`;
  for (const headers of [{}, { cookie: other.cookie }, { cookie: renamed }, { cookie: `${own.cookie}x` }]) {
    assert.equal((await site.get(own.path, headers)).status, 401);
  }
  assert.ok(!provider.requests.some(({ url }) => url === "/token"));
  const done = await site.get(own.path, { cookie: `${other.cookie}; ${own.cookie}` });
  assert.equal(done.status, 303);
  assert.equal((await site.get(own.path, { cookie: sessionOf(done) })).headers.location, "/", "Back leads on");
  await site.advance(15 * 60);
  const late = await site.get(other.path, { cookie: other.cookie, ...BROWSER });
  assert.match(`${late.status} ${late.text}`, /^401 [^]*has expired[^]*Log in with 127\.0\.0\.1/);
});

test("a provider that hangs, or whose discovery is wrong, gets a clear error", async (t) => {
  const site = await startRig(t, { secrets });
  const provider = await startProvider(t, site);
  const begin = async (discovery) => {
    provider.faults = { discovery };
    const { status, detail } = (await site.get("/_newsstand/login")).json();
    return `${status} ${detail}`;
  };
  assert.match(await begin({ issuer: "https://other.test" }), /^502 .*another issuer/);
  assert.match(await begin({ authorization_endpoint: "http://other.test/" }), /^502 .*no https authorization_endpoint/);
  await site.advance(3600);
  await site.hasten(10);
  assert.match(await begin(() => {}), /^504 .*no answer in 10 s/);
  provider.faults = {};
  assert.equal((await provider.logIn({ token: (response) => response.write("{") })).status, 504);
  assert.ok(!site.logs.join().includes(SECRET));
});

test("settings that would admit too many, or send the secret unencrypted, are refused", async (t) => {
  const site = await startWorker(t);
  for (const fields of [{ allow: undefined }, { allow: [] }, { allow: ["*example.com"] }, { issuer: "http://other.test" }, { secret: "ADMIN_TOKEN" }]) {
    const reply = await site.api("PUT", "settings", settings("https://id.test", fields));
    assert.deepEqual([reply.status, reply.json().detail.includes(Object.keys(fields)[0])], [400, true], reply.text);
  }
});
