// Routes whose page is chosen by a flag.
import assert from "node:assert/strict";
import test from "node:test";
import { NEEDS_BROWSER, eachOf, launchBrowser, startWorker } from "./harness.mjs";
import { WINDOW_S, startRig, startShield } from "./rig.mjs";

const flag = (targeting) => ({
  state: "ENABLED",
  variants: { a: "a", b: "b" },
  defaultVariant: "a",
  targeting,
  metadata: { public: true },
});
const SPLIT = flag({ fractional: [["a", 50], ["b", 50]] });
const HOME = { path: "/", flag: "home", variants: { b: { rewrite: "/home-b" } } };
const CLOSED = { path: "/*", except: ["/assets/*"], flag: "closed", variants: { true: { rewrite: "/down", status: 503 } } };
const FILES = { "/index.html": "a", "/home-b.html": "b", "/about.html": "about", "/down.html": "soon", "/assets/a.css": "css" };

const visitor = (n) => ({ cookie: `newsstand-visitor=${n.toString(16).padStart(32, "0")}` });
const answer = async (site, path, headers) => {
  const { status, text, headers: sent } = await site.get(path, headers);
  return `${status} ${sent.location ?? text}`;
};

async function start(t, routes, config, { files, ...options } = {}) {
  const site = await startRig(t, options);
  await Promise.all([site.must("PUT", "settings", { routes }), site.must("PUT", "config", config)]);
  await site.publish({ ...FILES, ...files });
  await site.advance(WINDOW_S);
  return site;
}

test("a split is even, and a visitor keeps their variant in every isolate and in OFREP", async (t) => {
  const files = { "/_headers": "/*\n  Cache-Control: public, max-age=600\n  CDN-Cache-Control: max-age=600" };
  const site = await start(t, [HOME], { flags: { home: SPLIT } }, { others: 1, files });
  const seen = [];
  for (let n = 0; n < 100; n++) {
    const { text, headers } = await site.get("/", visitor(n));
    const sent = ["newsstand-variant", "cache-control", "cdn-cache-control", "cloudflare-cdn-cache-control", "set-cookie"];
    assert.deepEqual(sent.map((name) => headers[name]), [`home=${text}`, "private, no-cache", undefined, undefined, undefined]);
    assert.equal((await site.others[0].get("/", visitor(n))).text, text);
    assert.equal((await site.send("POST", "/_newsstand/ofrep/v1/evaluate/flags/home", { headers: visitor(n) })).json().variant, text);
    seen.push(text);
  }
  assert.ok(Math.abs(seen.filter((text) => text === "b").length - 50) <= 15, seen.join(""));

  const cookies = new Set();
  for (let n = 0; n < 10; n++) {
    const { text, headers } = await site.get("/", { cookie: "newsstand-visitor=ada" });
    const [cookie] = /^newsstand-visitor=[0-9a-f]{32}(?=; Path=\/; Max-Age=31536000; HttpOnly)/.exec(headers["set-cookie"][0]);
    assert.equal((await site.others[0].get("/", { cookie })).text, text);
    cookies.add(cookie);
  }
  assert.equal(cookies.size, 10, "no two visitors are given one id");
  const direct = (await site.get("/home-b")).headers;
  assert.deepEqual([direct["cache-control"], direct["newsstand-variant"]], ["public, max-age=600", undefined]);
});

test("a warm request reads nothing, a stale isolate reads config beside the index, and other paths never read it", async (t) => {
  const site = await start(t, [HOME], { flags: { home: SPLIT } });
  const configReads = await site.kvCalls(/^get config/);
  assert.equal((await site.get("/about")).headers["set-cookie"], undefined);
  assert.equal(await site.kvCalls(/^get config/), configReads);
  await site.get("/", visitor(1));
  const reads = await site.kvCalls(/^get /);
  for (let n = 0; n < 20; n++) assert.equal((await site.get("/", visitor(1))).headers["server-timing"], "memory");
  assert.equal(await site.kvCalls(/^get /), reads);
  await site.advance(30);
  assert.match((await site.get("/", visitor(1))).headers["server-timing"], /"2 reads", join/);
});

test("a maintenance switch answers 503 with the site's page, to any method, and is never cached", async (t) => {
  const site = await start(t, [HOME, CLOSED], { closed: false, flags: { home: flag() } });
  const open = await site.get("/");
  assert.deepEqual([open.text, open.headers["newsstand-variant"], open.headers["set-cookie"]], ["a", "closed=false, home=a", undefined]);
  assert.match(open.headers["cache-control"], /^public/);
  assert.equal(open.headers["cloudflare-cdn-cache-control"], "no-store");

  await site.must("PUT", "config", { closed: true, flags: { home: SPLIT } });
  const conditions = { "if-none-match": "*", range: "bytes=0-1" };
  for (const [method, path] of [["GET", "/"], ["GET", "/down"], ["GET", "/nowhere"], ["POST", "/about"]]) {
    const { status, text, headers } = await site.send(method, path, { headers: conditions });
    const sent = ["retry-after", "cache-control", "newsstand-variant", "set-cookie"].map((name) => headers[name]);
    assert.deepEqual([status, text, ...sent], [503, "soon", "120", "private, no-store", "closed=true", undefined], path);
  }
  assert.equal(await answer(site, "/assets/a.css"), "200 css");
  await site.must("DELETE", "files/down.html");
  assert.equal(await answer(site, "/"), "503 Not available\n");
});

test("a flag sees the session, the host and the path", async (t) => {
  const when = (name, value) => flag({ if: [{ "==": [{ var: name }, value] }, "b", null] });
  const flags = { tier: when("tier", "gold"), ada: when("targetingKey", "ada"), host: when("host", "b.test"), path: when("path", "/path/b") };
  const routes = Object.keys(flags).map((name) => ({ ...HOME, path: `/${name}*`, flag: name }));
  const site = await start(t, routes, { flags });
  const session = await site.must("POST", "sessions", { subject: "ada", claims: { tier: "gold" } });
  const member = { cookie: `newsstand=${session.token}` };
  const statuses = (...visits) => Promise.all(visits.map(async (visit) => (await site.get(...visit)).status));
  assert.deepEqual(await statuses(["/tier", member], ["/ada", member], ["/host", { host: "b.test:81" }], ["/path/b"]), [200, 200, 200, 200]);
  assert.deepEqual(await statuses(["/tier"], ["/ada"], ["/host"], ["/path/a"]), [404, 404, 404, 404]);
  assert.equal((await site.get("/tier")).headers["set-cookie"], undefined, "this rule needs no id");
  assert.equal((await site.get("/ada", member)).headers["set-cookie"], undefined, "the session is the id");
  await site.must("DELETE", `sessions/${session.id}`);
  assert.deepEqual(await statuses(["/tier", member]), [404]);
});

/** The Worker, with the country that Cloudflare would give taken from a header. */
const WITH_COUNTRY = `
  import inner from "./index.js";
  export * from "./index.js";
  export default {
    fetch: (request, ...rest) => inner.fetch(new Request(request, { cf: { country: request.headers.get("x-country") } }), ...rest),
  };`;

test("a flag sees the country, on a route and in OFREP", async (t) => {
  const site = await startWorker(t, { entry: WITH_COUNTRY });
  const home = flag({ if: [{ in: [{ var: "country" }, ["FR", "BE"]] }, "b", { fractional: [["a", 1]] }] });
  await Promise.all([site.must("PUT", "settings", { routes: [HOME] }), site.must("PUT", "config", { flags: { home } }), site.publish(FILES)]);
  for (const [country, variant] of [["FR", "b"], ["GB", "a"]]) {
    const headers = { "x-country": country };
    assert.equal((await site.get("/", headers)).text, variant);
    assert.equal((await site.send("POST", "/_newsstand/ofrep/v1/evaluate/flags/home", { headers })).json().variant, variant);
  }
});

test("a redirect keeps the query, and nothing loops", async (t) => {
  const on = (path, variant) => ({ path, flag: "on", variants: { true: variant } });
  const routes = [
    on("/old/*", { redirect: "/old/new#top" }),
    on("/away", { redirect: "https://other.test/?from=site" }),
    on("/about", { rewrite: "/home-b.html" }),
    on("/home-b*", { rewrite: "/about" }),
    on("/", { rewrite: "/unpublished" }),
    { path: "/down", flag: "unknown", variants: { true: { rewrite: "/about" } } },
  ];
  const files = { "/old/new.html": "new", "/_redirects": "/about /x\nhttps://www.site.test/* https://site.test/:splat" };
  const site = await start(t, routes, { on: true }, { files });
  const paths = ["/old/a?b=1", "/old/new", "/away?b=1", "/about", "/home-b", "/", "/down"];
  assert.deepEqual(await Promise.all(paths.map((path) => answer(site, path))), [
    "302 /old/new?b=1#top",
    "200 new",
    "302 https://other.test/?from=site",
    "200 b",
    "200 about",
    "200 a",
    "200 soon",
  ]);
  assert.equal(await answer(site, "/home-b", { host: "www.site.test" }), "302 https://site.test/home-b");
});

test("the date of one variant does not validate another", async (t) => {
  const site = await start(t, [HOME], { home: "a" });
  const since = { "if-modified-since": (await site.get("/")).headers["last-modified"] };
  assert.equal((await site.get("/", since)).status, 304);
  await site.must("PUT", "config", { home: "b" });
  const { status, text, headers } = await site.get("/", since);
  assert.deepEqual([status, text, headers["last-modified"]], [200, "b", undefined]);
  assert.equal((await site.get("/", { "if-none-match": headers.etag })).status, 304);
});

test("a rewrite opens no private file, and makes no private path public", async (t) => {
  const on = (path, rewrite, status) => ({ path, flag: "on", variants: { true: { rewrite, status } } });
  const routes = [on("/peek", "/members/a.txt"), on("/peek-503", "/members/a.txt", 503), on("/members/b", "/about")];
  const site = await start(t, [...routes, { path: "/members/*", private: true }], { on: true }, { files: { "/members/a.txt": "secret" } });
  const cookie = `newsstand=${(await site.must("POST", "sessions", { subject: "ada" })).token}`;
  for (const path of ["/peek", "/peek-503", "/members/b"]) assert.equal((await site.get(path)).status, 401, path);
  const { text, headers } = await site.get("/peek", { cookie });
  assert.deepEqual([text, headers["cache-control"]], ["secret", "private, no-store"]);
});

test("if the config cannot be read, the last good copy decides, and with none the path is routed as usual", async (t) => {
  const site = await start(t, [HOME], { home: "b" }, { others: 1 });
  assert.equal((await site.get("/")).text, "b");
  await site.failKv(/^get config/);
  await site.advance(WINDOW_S);
  assert.deepEqual([await answer(site, "/"), await answer(site.others[0], "/")], ["200 b", "200 a"]);
});

test("each variant of an origin's page is cached once, and the origin never sees our cookie", async (t) => {
  const respond = ({ url, method }) => ({ body: `${method} ${url}`, headers: { "cache-control": "public, max-age=600" } });
  const { site, origin } = await startShield(t, { routes: [HOME, CLOSED] }, respond);
  await site.must("PUT", "config", { flags: { home: SPLIT } });
  const pages = new Set();
  for (let n = 0; n < 20; n++) {
    const { text, headers } = await site.get("/", visitor(n));
    assert.match(headers["cache-control"], /^private, no-cache/);
    pages.add(`${headers["newsstand-variant"]} ${text}`);
  }
  assert.deepEqual([...pages].sort(), ["home=a GET /", "home=b GET /home-b"]);
  assert.deepEqual(origin.requests.map(({ headers }) => headers.cookie), [undefined, undefined]);

  await Promise.all([site.must("PUT", "config", { home: "b" }), site.publish({ "/home-b.html": "b" })]);
  assert.deepEqual([(await site.get("/")).text, (await site.send("POST", "/")).text], ["b", "POST /"]);
  await site.must("PUT", "config", { closed: true });
  assert.equal(await answer(site, "/news"), "503 GET /down");
  await site.must("PUT", "files/down.html", "soon");
  assert.equal((await site.send("POST", "/checkout")).text, "soon");
});

test("usage counts the visits of each variant", async (t) => {
  const site = await start(t, [HOME], { home: "b" });
  await eachOf(Array(1600).fill("/"), (path) => site.get(path));
  await site.settle();
  const [{ variants }] = (await site.must("GET", "usage")).days.filter((day) => day.variants?.home);
  assert.deepEqual(Object.keys(variants.home), ["b"]);
  assert.ok(Math.abs(variants.home.b - 1600) < 1000, `${variants.home.b} visits`);
});

test("a route's headers replace those of _headers, but cannot make a private page public", async (t) => {
  const headers = { "Cache-Control": "public, max-age=60", "x-a": "route", vary: "Origin" };
  const routes = [{ path: "/*", except: ["/about"], headers }, { path: "/down", private: true }];
  const site = await start(t, routes, {}, { files: { "/_headers": "/*\n  X-A: file" } });
  const cookie = `newsstand=${(await site.must("POST", "sessions", { subject: "ada" })).token}`;
  const sent = async (path) => site.get(path, { cookie }).then(({ headers }) => [headers["cache-control"], headers["x-a"]]);
  assert.deepEqual(await sent("/"), ["public, max-age=60", "route"]);
  assert.deepEqual(await sent("/about"), ["public, max-age=0, must-revalidate", "file"]);
  assert.deepEqual(await sent("/down"), ["private, no-store", "route"]);
  assert.deepEqual(await sent("/nowhere"), ["public, max-age=0, must-revalidate", "route"]);
  assert.equal((await site.get("/")).headers.vary.match(/Origin/g).length, 1);
});

test("status warns of a flag, a variant and a target that are missing, and of a login's secret", async (t) => {
  const site = await start(t, [HOME, CLOSED], { closed: false, flags: { home: SPLIT } });
  assert.deepEqual((await site.must("GET", "status")).warnings, []);
  const routes = [{ ...HOME, variants: { c: { rewrite: "/home-c" } } }, { ...CLOSED, flag: "typo" }];
  await site.must("PUT", "settings", { routes, login: { password: "SITE_PASSWORD" } });
  const { warnings } = await site.must("GET", "status");
  assert.equal(warnings.length, 4, warnings.join("\n"));
  for (const expected of [/variant "c", which the flag/, /\/home-c, which is not published/, /flag "typo"/, /SITE_PASSWORD/])
    assert.match(warnings.join("\n"), expected);
});

test("a route that cannot work is refused with the reason", async (t) => {
  const site = await startRig(t);
  const variant = (b) => ({ flag: "home", variants: { b } });
  for (const [fields, reason] of [
    [{ flag: "home" }, /both flag and/],
    [variant({}), /either rewrite/],
    [variant({ rewrite: "/a", redirect: "/b" }), /either rewrite/],
    [variant({ rewrite: "a" }), /starts with \//],
    [variant({ rewrite: "/_newsstand/status" }), /outside/],
    [variant({ rewrite: "/a", status: 204 }), /status must/],
    [variant({ redirect: "//other.test" }), /redirect must/],
    [variant({ rewrite: "/a", staus: 503 }), /staus/],
    [{ private: true, except: ["/a"] }, /except/],
    [{ require: {}, except: ["/a"] }, /except/],
    [{ except: ["assets/*"] }, /starts with \//],
    [{ headers: { "a b": "1" } }, /header name/],
    [{ headers: { "x-a": "1\r\nx-b: 2" } }, /x-a/],
    [{ headers: { "Content-Length": "1" } }, /content-length/],
    [{ headers: { "Basic-Auth": "a:b" } }, /private route/],
  ]) {
    const reply = await site.api("PUT", "settings", { routes: [{ path: "/*", ...fields }] });
    assert.equal(reply.status, 400, JSON.stringify(fields));
    assert.match(reply.json().detail, reason);
  }
});

test("a browser keeps its variant over reloads, and sees the switch at once", NEEDS_BROWSER, async (t) => {
  const site = await start(t, [HOME, CLOSED], { flags: { home: SPLIT } });
  const page = await (await launchBrowser(t)).newPage();
  await page.goto(site.url.href);
  const first = await page.textContent("body");
  for (let n = 0; n < 8; n++) assert.equal(await page.reload().then(() => page.textContent("body")), first);
  const evaluate = () => fetch("/_newsstand/ofrep/v1/evaluate/flags/home", { method: "POST" }).then((reply) => reply.json());
  assert.equal((await page.evaluate(evaluate)).variant, first);
  await site.must("PUT", "config", { closed: true });
  assert.deepEqual([(await page.goto(site.url.href)).status(), await page.textContent("body")], [503, "soon"]);
});
