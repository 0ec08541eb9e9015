// Logging in and out: the link, the cookie, the limits, and what each costs in KV.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, eachOf, launchBrowser, startWorker, until } from "./harness.mjs";
import { DAY_S, WINDOW_S, startRig } from "./rig.mjs";

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const login = (site, more) => site.must("POST", "sessions", { subject: "ada", ttl: 3600, ...more });
const read = async (site, { token }, path = "/members/a.txt") => (await site.get(path, bearer(token))).status;

function follow(site, { login_url }, next, headers) {
  const link = new URL(login_url, site.url);
  if (next !== undefined) link.searchParams.set("next", next);
  return site.get(link.pathname + link.search, headers);
}

async function members(t, options) {
  const site = await startRig(t, options);
  await site.must("PUT", "settings", {
    routes: [
      { path: "/members/*", private: true },
      { path: "/members/vault/*", strict: true },
    ],
  });
  await site.advance(2);
  await site.publish({
    "/members/a.txt": "secret",
    "/members/vault/b.txt": "secret",
    "/members/index.html": "<h1>Members only</h1>",
  });
  await site.advance(WINDOW_S);
  return site;
}

test("a login is one write, holds no token in KV, and ends on time", async (t) => {
  const site = await members(t, { others: 1 });
  const writes = await site.kvCalls(/^put /);
  const session = await login(site, { claims: { tier: "gold" } });
  await follow(site, session);
  for (const seconds of [0, WINDOW_S, 3000]) {
    await site.advance(seconds);
    assert.equal(await read(site.others[0], session), 200);
  }
  const own = await site.must("GET", "session", undefined, bearer(session.token));
  assert.deepEqual(own, { ...own, subject: "ada", claims: { tier: "gold" }, expires: session.expires });
  assert.equal(await site.kvCalls(/^put /), writes + 1);

  const kv = await site.kv();
  const [key] = (await kv.list({ prefix: "session:" })).keys;
  assert.ok(key.expiration, "the key expires");
  assert.ok(!JSON.stringify([key, await kv.get(key.name)]).includes(session.token));
  await site.advance(600);
  assert.equal(await read(site, session), 401);
});

test("a token that is altered or expired costs no read", async (t) => {
  const site = await members(t);
  const { token } = await login(site);
  const reads = await site.kvCalls(/^get session:/);
  const altered = [...token].map((letter, n) => token.slice(0, n) + (letter === "A" ? "Q" : "A") + token.slice(n + 1));
  await eachOf([...altered, token.slice(0, -1), `${token}A`, ".", "x".repeat(8000)], async (wrong) => {
    assert.equal(await read(site, { token: wrong }), 401, wrong);
  });
  await site.advance(3601);
  assert.equal(await read(site, { token }), 401);
  assert.equal(await site.kvCalls(/^get session:/), reads);
});

test("a signed token that KV does not show is trusted for the window, and then only if the Writer knows it", async (t) => {
  const [site, elsewhere] = await Promise.all([members(t), startRig(t)]);
  await elsewhere.advance((site.now() - elsewhere.now()) / 1000);
  const [lagging, unknown] = [await login(site), await login(elsewhere)];
  const kv = await site.kv();
  await kv.delete((await kv.list({ prefix: "session:" })).keys[0].name);
  assert.deepEqual([await read(site, lagging), await read(site, unknown)], [200, 200]);
  await site.advance(WINDOW_S);
  assert.deepEqual([await read(site, lagging), await read(site, unknown)], [200, 401]);
});

test("the link works once, for two minutes, and is not itself a token", async (t) => {
  const site = await members(t, { others: 1 });
  const [raced, late] = [await login(site), await login(site)];
  assert.ok(!raced.login_url.includes(raced.token));
  assert.equal(await read(site, { token: new URL(raced.login_url, site.url).searchParams.get("code") }), 401);
  const replies = await Promise.all(
    [site, site, ...site.others, ...site.others].map((isolate) => follow(isolate, raced)),
  );
  assert.deepEqual(replies.map(({ status, headers }) => [status, "set-cookie" in headers]).sort(), [
    [303, true],
    ...Array(3).fill([401, false]),
  ]);
  await site.advance(121);
  assert.equal((await follow(site, late)).status, 401);
});

test("a browser with a used or expired link goes to the login page, or straight on if it is logged in", async (t) => {
  const site = await members(t);
  const [used, late] = [await login(site), await login(site)];
  const cookie = (await follow(site, used)).headers["set-cookie"][0].split(";")[0];
  const landing = async (link, more) => {
    const { status, headers } = await follow(site, link, "/members/", { accept: "text/html", ...more });
    return `${status} ${headers.location ?? headers["content-type"]}`;
  };
  assert.deepEqual([await landing(used), await landing(used, { cookie })], ["401 text/html; charset=utf-8", "303 /members/"]);
  await site.must("PUT", "settings", { login_page: "/login" });
  await site.advance(121);
  assert.deepEqual([await landing(late), await landing(late, { cookie })], ["303 /login?next=%2Fmembers%2F", "303 /members/"]);
});

/** The Worker, with a count of the Writer's requests at `/calls`. */
const COUNTING = `
  import inner, { Writer as Inner } from "./index.js";
  export { Ledger } from "./index.js";
  let calls = 0;
  export class Writer extends Inner {
    fetch(request) { calls++; return super.fetch(request); }
  }
  export default { fetch: (request, ...rest) => request.url.endsWith("/calls") ? Response.json(calls) : inner.fetch(request, ...rest) };`;

test("repeats of a login link or a logout cost each isolate one call to the Writer", async (t) => {
  const site = await startWorker(t, { entry: COUNTING, others: 1 });
  const session = await login(site);
  async function repeat(send) {
    const [before, replies] = [(await site.get("/calls")).json(), []];
    for (const isolate of [site, site.others[0], site, site.others[0]])
      replies.push(...(await Promise.all(Array.from({ length: 10 }, () => send(isolate)))));
    assert.equal((await site.get("/calls")).json() - before, 2);
    return replies;
  }
  const links = await repeat((isolate) => follow(isolate, session));
  assert.deepEqual(links.map(({ status }) => status).sort(), [303, ...Array(39).fill(401)]);
  const logouts = await repeat((isolate) => isolate.must("DELETE", "session", undefined, bearer(session.token)));
  assert.deepEqual(logouts.map(({ revoked }) => revoked).sort(), [...Array(39).fill(0), 1]);
});

test("the cookie is HttpOnly and SameSite, ends with the session, and is Secure off localhost", async (t) => {
  const site = await startWorker(t);
  for (const [host, secure] of [
    ["site.test", true],
    ["localhost.site.test", true],
    ["localhost:8787", false],
    [site.url.host, false],
  ]) {
    const { headers } = await follow(site, await login(site), "/", { host });
    const [pair, ...attributes] = headers["set-cookie"][0].split("; ");
    assert.match(pair, /^newsstand=/);
    const maxAge = attributes.find((attribute) => /^Max-Age=3(600|5\d\d)$/.test(attribute));
    assert.deepEqual(
      new Set(attributes),
      new Set(["HttpOnly", "SameSite=Lax", "Path=/", maxAge, ...(secure ? ["Secure"] : [])]),
      host,
    );
    assert.match(headers["cache-control"], /no-store/);
    assert.equal((await site.get("/_newsstand/session", { cookie: `theme=dark; ${pair}; a=b` })).json().subject, "ada");
  }
});

test("`next` stays within the site", async (t) => {
  const site = await startWorker(t);
  const landing = async (next) => {
    const { status, headers } = await follow(site, await login(site), next);
    assert.deepEqual([status, headers["x-added"]], [303, undefined], JSON.stringify(next));
    return new URL(headers.location, site.url);
  };
  for (const next of ["/members/a?b=c%20d&e", "/café"])
    assert.equal((await landing(next)).href, new URL(next, site.url).href);
  assert.equal((await landing(undefined)).pathname, "/");
  const outside = [
    "https://other.test/",
    "//other.test",
    "/\\other.test",
    "\\\\other.test",
    "/\t/other.test",
    "/.//other.test",
    " //other.test",
    "javascript:1",
    "/a\r\nx-added: 1",
  ];
  for (const next of outside) assert.equal((await landing(next)).origin, site.url.origin, JSON.stringify(next));
});

test("a logout holds at once here and on strict routes, and everywhere within the window", async (t) => {
  const site = await members(t, { others: 1 });
  const [other] = site.others;
  const logouts = {
    "by id": ({ id }) => site.must("DELETE", `sessions/${id}`),
    "by subject": () => site.must("DELETE", "sessions?subject=ada"),
    "by the visitor": ({ token }) => site.must("DELETE", "session", undefined, bearer(token)),
  };
  for (const [how, logout] of Object.entries(logouts)) {
    const session = await login(site);
    assert.deepEqual([await read(site, session), await read(other, session)], [200, 200]);
    assert.equal((await logout(session)).revoked, 1, how);
    assert.deepEqual([await read(site, session), await read(other, session, "/members/vault/b.txt")], [401, 401], how);
    assert.equal((await follow(other, session)).status, 401, `${how}: its link is dead too`);
    await site.advance(3);
    await site.advance(WINDOW_S);
    assert.deepEqual([await read(site, session), await read(other, session)], [401, 401], how);
  }
});

test("a logout by subject ends all of that subject's sessions, and no others", async (t) => {
  const site = await members(t);
  const subject = "ada+1@example.com & 'co'";
  const sessions = [await login(site, { subject }), await login(site, { subject }), await login(site)];
  const revoke = async () => (await site.must("DELETE", `sessions?${new URLSearchParams({ subject })}`)).revoked;
  assert.deepEqual([await revoke(), await revoke()], [2, 0]);
  sessions.push(await login(site, { subject }));
  assert.deepEqual(await Promise.all(sessions.map((session) => read(site, session))), [401, 401, 200, 200]);
  assert.equal((await site.api("DELETE", "sessions")).status, 400);
});

test("logins stop at their budget and say so; logouts and publishing go on", async (t) => {
  const site = await startRig(t);
  await site.must("PUT", "settings", { budget: { sessions: 5 } });
  const replies = await Promise.all(
    Array.from({ length: 8 }, () => site.api("POST", "sessions", { subject: "ada", ttl: 600 })),
  );
  const refused = replies.filter(({ status }) => status === 429);
  assert.equal(refused.length, 3);
  assert.match(refused[0].json().detail, /budget/);
  assert.ok(Number(refused[0].headers["retry-after"]) > DAY_S - 600);
  assert.equal((await site.must("DELETE", "sessions?subject=ada")).revoked, 5);
  await site.must("PUT", "files/a.txt", "a");
  await site.advance(DAY_S);
  await login(site);
});

test("a login past a limit is refused by the field's name, and writes nothing", async (t) => {
  const site = await startRig(t);
  const nested = (depth) => (depth ? { a: nested(depth - 1) } : 1);
  const padded = (bytes) => ({ a: "x".repeat(bytes - '{"a":""}'.length) });
  const wrong = [
    { subject: "" },
    { subject: "x".repeat(257) },
    { ttl: 0 },
    { ttl: 90 * DAY_S + 1 },
    { claims: padded(2049) },
    { claims: nested(5) },
    { claim: {} },
  ];
  for (const fields of wrong) {
    const reply = await site.api("POST", "sessions", { subject: "ada", ttl: 600, ...fields });
    assert.equal(reply.status, 400, JSON.stringify(fields).slice(0, 40));
    assert.ok(reply.json().detail.includes(Object.keys(fields)[0]), reply.text);
  }
  assert.equal(await site.kvCalls(/^put /), 0);
  await login(site, { claims: nested(4) });
  const largest = await login(site, { subject: '"'.repeat(256), ttl: 90 * DAY_S, claims: padded(2048) });
  assert.ok((await follow(site, largest)).headers["set-cookie"][0].length <= 4096, "the largest fits a cookie");
});

test("with no SESSION_SECRET a login is refused by that name", async (t) => {
  const site = await startWorker(t, { secrets: { SESSION_SECRET: undefined } });
  const { code, detail } = (await site.api("POST", "sessions", { subject: "ada", ttl: 600 })).json();
  assert.equal(code, "unconfigured");
  assert.match(detail, /SESSION_SECRET/);
});

test("a browser logs in by link, reads, logs out and is refused", NEEDS_BROWSER, async (t) => {
  const site = await members(t);
  const page = await (await launchBrowser(t)).newPage();
  const link = new URL((await login(site)).login_url, site.url);
  link.searchParams.set("next", "/members/");
  await page.goto(link.href);
  assert.equal(await page.textContent("h1"), "Members only");
  assert.equal(await page.evaluate("document.cookie"), "");
  const [{ value: token }] = await page.context().cookies();

  assert.ok(await page.evaluate(async () => (await fetch("/_newsstand/session", { method: "DELETE" })).ok));
  assert.deepEqual(await page.context().cookies(), []);
  assert.equal((await page.reload()).status(), 401);
  assert.equal(await read(site, { token }), 401, "a copy of the cookie is dead too");
});

test("after a logout, Back shows nothing private, with the back/forward cache on", NEEDS_BROWSER, async (t) => {
  const site = await members(t);
  const script = "<script>onpageshow = (event) => (document.title = event.persisted ? 'Restored' : 'Members')</script>";
  await site.publish({ "/members/index.html": script, "/account.html": "<title>Account</title>" });
  const { chromium } = await import("playwright-core");
  const launch = chromium.launch.bind(chromium);
  t.mock.method(chromium, "launch", (options) => launch({ ...options, ignoreDefaultArgs: ["--disable-back-forward-cache"] }));
  const page = await (await launchBrowser(t)).newPage();
  const cdp = await page.context().newCDPSession(page);
  // Playwright does not follow a page that is restored, so this asks the browser itself.
  const evaluate = async (expression) =>
    (await cdp.send("Runtime.evaluate", { expression, userGesture: true, awaitPromise: true }).catch(() => null))?.result.value;
  async function titleAfter(expression) {
    const before = await evaluate("document.title");
    await evaluate(expression);
    return until(() => evaluate("document.title").then((title) => ![before, "Members"].includes(title) && title));
  }
  await page.goto(`${(await login(site)).login_url}&next=/members/`);
  await titleAfter("location = '/account'");
  assert.equal(await titleAfter("history.back()"), "Restored", "the cache is on, and holds the private page");
  await titleAfter("location = '/account'");
  assert.equal(await evaluate("fetch('/_newsstand/session', { method: 'DELETE' }).then((reply) => reply.status)"), 200);
  assert.equal(await titleAfter("history.back()"), "You need to log in");
});
