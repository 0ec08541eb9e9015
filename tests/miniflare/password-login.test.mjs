// The shared password: the form, the limits on guessing, and what ends its sessions.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, launchBrowser } from "./harness.mjs";
import { startRig } from "./rig.mjs";

const PASSWORD = "crème & brûlée+1";
const BROWSER = { accept: "text/html" };
const PERIOD_S = 15 * 60;
const routes = [{ path: "/members/*", require: { login: "password" } }];

async function start(t, options) {
  const site = await startRig(t, { secrets: { SITE_PASSWORD: `${PASSWORD}\n`, NEW_PASSWORD: "another" }, ...options });
  await site.must("PUT", "settings", { login: { password: "SITE_PASSWORD" }, routes });
  await site.publish({ "/members/a.html": "<h1>Secret</h1>" });
  return site;
}

function submit(site, password, { next = "/members/a", from = "192.0.2.1", ...headers } = {}) {
  const form = { "content-type": "application/x-www-form-urlencoded", "cf-connecting-ip": from, ...headers };
  return site.send("POST", "/_newsstand/login", { headers: form, body: `${new URLSearchParams({ password, next })}` });
}

const cookie = ({ headers }, name) => headers["set-cookie"].find((line) => line.startsWith(`${name}=`)).split(";")[0];
const askedWriter = ({ headers }) => /writer/.test(headers["server-timing"]);

test("the password begins an ordinary session, which a logout or another password ends", async (t) => {
  const site = await start(t, { others: 1 });
  const login = async (password) => ({ cookie: cookie(await submit(site, password), "newsstand") });
  const [first, second] = [await login(PASSWORD), await login(` ${PASSWORD.normalize("NFD")}`)];
  assert.equal((await site.others[0].get("/members/a", first)).text, "<h1>Secret</h1>");
  const [one, two] = await Promise.all([first, second].map(async (own) => (await site.get("/_newsstand/session", own)).json()));
  assert.deepEqual(one.claims, { login: "password" });
  assert.notEqual(one.subject, two.subject);

  await site.send("DELETE", "/_newsstand/session", { headers: first });
  const statuses = (...all) => Promise.all(all.map(async (headers) => (await site.get("/members/a", headers)).status));
  assert.deepEqual(await statuses(first, second), [401, 200]);
  const { token } = await site.must("POST", "sessions", { subject: "ada", claims: { login: "password" } });
  await site.must("PUT", "settings", { login: { password: "NEW_PASSWORD" }, routes });
  assert.deepEqual(await statuses(second, await login("another"), { cookie: `newsstand=${token}` }), [401, 200, 200]);
});

test("`next` never leaves the site, and stays text in the form", async (t) => {
  const site = await start(t);
  for (const next of ["https://other.test/", "//other.test", "/\\other.test", "/\t/other.test", "/a\r\nx-added: 1", ""]) {
    const { status, headers } = await submit(site, PASSWORD, { next });
    assert.deepEqual([status, headers.location], [303, "/"], JSON.stringify(next));
  }
  const { text } = await site.get(`/_newsstand/login?${new URLSearchParams({ next: '/"><b>{content}' })}`, BROWSER);
  assert.match(text, /name="next" value="\/&quot;&gt;&lt;b&gt;\{content\}">/);
});

test("a form from another origin is refused", async (t) => {
  const site = await start(t);
  for (const [headers, status] of [
    [{ origin: "https://other.test" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: "null", "sec-fetch-site": "same-site" }, 403],
    [{ origin: "null", "sec-fetch-site": "same-origin" }, 303],
    [{ origin: site.url.origin }, 303],
  ]) {
    const reply = await submit(site, PASSWORD, headers);
    assert.deepEqual([reply.status, "set-cookie" in reply.headers], [status, status === 303], JSON.stringify(headers));
  }
});

test("an address has ten guesses across isolates, which write nothing and soon stop reaching the Writer", async (t) => {
  const site = await start(t, { others: 2 });
  const [writes, isolates, replies] = [await site.kvCalls(/^put /), [site, ...site.others], []];
  for (let n = 0; n < 30; n++) replies.push(await submit(isolates[n % 3], `guess ${n}`));
  assert.deepEqual(replies.map(({ status }) => status), [...Array(10).fill(401), ...Array(20).fill(429)]);
  assert.equal(replies.slice(10).filter(askedWriter).length, 3, "each isolate is refused once");
  const refused = await submit(site, PASSWORD, BROWSER);
  assert.match(`${refused.status} ${refused.text}`, /^429 [^]*role="alert".*too many/);
  assert.ok(refused.headers["retry-after"] > PERIOD_S - 120 && refused.headers["retry-after"] <= PERIOD_S);
  assert.equal(await site.kvCalls(/^put /), writes);

  assert.equal((await submit(site, PASSWORD, { from: "192.0.2.2" })).status, 303);
  await site.advance(PERIOD_S);
  assert.equal((await submit(site, PASSWORD)).status, 303);
});

test("guesses from many addresses are limited too, and a browser that has logged in before still can", async (t) => {
  const site = await start(t, { others: 1 });
  const known = { cookie: cookie(await submit(site, PASSWORD), "newsstand-known") };
  const replies = [];
  for (let n = 0; n < 170; n++) replies.push(await submit(n % 2 ? site : site.others[0], "wrong", { from: `198.51.100.${n}` }));
  assert.deepEqual(replies.map(({ status }) => status), [...Array(150).fill(401), ...Array(20).fill(429)]);
  assert.equal(replies.slice(150).filter(askedWriter).length, 2);
  assert.equal((await submit(site, PASSWORD, { cookie: `${known.cookie}x` })).status, 429);
  assert.equal((await submit(site, PASSWORD, known)).status, 303);
});

test("a login that cannot work says why", async (t) => {
  const site = await start(t);
  assert.match((await site.send("POST", "/_newsstand/login", { body: "{}" })).json().detail, /field password/);
  await site.must("PUT", "settings", { login: { password: "UNSET" } });
  assert.match((await submit(site, "")).json().detail, /UNSET is not set/);
  await site.must("PUT", "settings", {});
  assert.equal((await submit(site, PASSWORD)).status, 404);
  for (const [login, reason] of [[{}, /password or oidc/], [{ password: "hunter2" }, /name of a Worker secret/], [{ password: "ADMIN_TOKEN" }, /of its own/]]) {
    const { status, text } = await site.api("PUT", "settings", { login });
    assert.deepEqual([status, reason.test(text), text.includes("hunter2")], [400, true, false], text);
  }
});

test("a browser is asked, told of a wrong password, and returned to the page it wanted", NEEDS_BROWSER, async (t) => {
  const site = await start(t);
  const page = await (await launchBrowser(t)).newPage();
  const wanted = new URL("/members/a?b=1&c=%20", site.url).href;
  await page.goto(wanted);
  await page.getByLabel("Password").fill("wrong");
  await page.keyboard.press("Enter");
  assert.match(await page.getByRole("alert").textContent(), /not the password/);
  await page.getByLabel("Password").fill(PASSWORD);
  await page.getByRole("button", { name: "Log in" }).click();
  await page.getByRole("heading", { name: "Secret" }).waitFor();
  assert.equal(page.url(), wanted);
});
