// Private routes: access is decided on what will be served, however it was asked for.
import assert from "node:assert/strict";
import test from "node:test";
import { SECRETS, startWorker } from "./harness.mjs";
import { WINDOW_S, startRig, startShield } from "./rig.mjs";

const MEMBERS = { path: "/members/*", private: true };
const SECRET = "for members' eyes";

async function login(site, claims, subject = "ada") {
  return { cookie: `newsstand=${(await site.must("POST", "sessions", { subject, ttl: 3600, claims })).token}` };
}

async function assertHidden(site, path, headers, status = 401) {
  const reply = await site.get(path, headers);
  assert.deepEqual([reply.status, reply.text.includes(SECRET)], [status, false], path);
}

const spellings = (name) => [
  `/members/${name}`,
  `/members/${name}?a=1`,
  `/members/${name}/`,
  `/members//${name}`,
  `//members/${name}`,
  `/./members/${name}`,
  `/open/../members/${name}`,
  `/open/%2e%2e/members/${name}`,
  `/open/..%2fmembers/${name}`,
  `/%6dembers/${name}`,
  `/%256dembers/${name}`,
  `/members%2f${name}`,
  `/members\\${name}`,
  `/members%5c${name}`,
  `/members/${name}%00`,
];

test("no spelling, alias or rewrite of a private file is served without a session", async (t) => {
  const site = await startWorker(t);
  const exact = ["/by-file.html", "/by-url", "/by-folder/"].map((path) => ({ path, private: true }));
  await site.must("PUT", "settings", { routes: [MEMBERS, ...exact, { path: "/members/*", private: false }] });
  await site.publish({
    ...Object.fromEntries(
      ["/members/a.html", "/members/index.html", "/by-file.html", "/by-url.html", "/by-folder/index.html"].map(
        (path) => [path, SECRET],
      ),
    ),
    "/_redirects":
      "/door /members/a 200\n/file-door /members/a.html 200\n/doors/* /members/:splat 200\n/url-door /by-url.html 200\n",
  });
  const cookie = await login(site);
  const served = ["/members/a", "/members/", "/by-file", "/by-url", "/by-folder/", "/door", "/doors/a"];
  for (const path of served) assert.equal((await site.get(path, cookie)).text, SECRET, path);

  const aliases = [
    "/members",
    "/members/index",
    "/members/index.html",
    "/by-file.html",
    "/by-url.html",
    "/by-folder",
    "/by-folder/index.html",
  ];
  // These lead to no content: a redirect to an address that is private, or a path that is decoded only once.
  const redirected = ["/members", "/by-url.html", "/by-folder", "/by-folder/index.html", "/url-door"];
  const others = { ...Object.fromEntries(redirected.map((path) => [path, 307])), "/%256dembers/a": 404, "/%256dembers/a.html": 404 };
  for (const path of [...served, ...aliases, "/file-door", "/url-door", ...spellings("a"), ...spellings("a.html")])
    await assertHidden(site, path, {}, others[path]);

  const { etag } = (await site.get("/members/a", cookie)).headers;
  for (const headers of [
    { "if-none-match": etag },
    { range: "bytes=0-3" },
    { authorization: `Bearer ${SECRETS.APP_TOKEN}` },
  ]) {
    assert.equal((await site.get("/members/a", headers)).status, 401);
  }
  assert.equal((await site.send("HEAD", "/members/a")).status, 401);
  assert.equal((await site.get("/members/nothing")).status, 401, "nor is it told what exists");
});

test("a private page is not served as another path's fallback", async (t) => {
  const site = await startWorker(t);
  await site.publish({ "/index.html": SECRET, "/404.html": SECRET });
  for (const [handling, path] of [
    ["single-page-application", "/index.html"],
    ["single-page-application", "/"],
    ["404-page", "/404.html"],
  ]) {
    await site.must("PUT", "settings", { not_found_handling: handling, routes: [{ path, private: true }] });
    await assertHidden(site, "/nowhere", { "sec-fetch-mode": "navigate" });
    assert.equal((await site.get("/nowhere", { "sec-fetch-mode": "navigate", ...(await login(site)) })).text, SECRET);
  }
});

test("a private file or versioned value is `private, no-store`, whatever its own headers say", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "settings", {
    routes: [MEMBERS, { path: "/members/report", versioned: "report" }],
    edge: { workers_cache: true },
  });
  const open = "public, max-age=3600";
  await site.must("PUT", "versioned/report", SECRET, { "cache-control": open });
  await site.publish({
    "/members/a.txt": SECRET,
    "/_headers": `/*\n  Cache-Control: ${open}\n  CDN-Cache-Control: ${open}\n`,
  });
  const cookie = await login(site);
  for (const path of ["/members/report", "/members/a.txt"]) {
    const { text, headers } = await site.get(path, cookie);
    assert.deepEqual([text, headers["cache-control"]], [SECRET, "private, no-store"]);
    assert.doesNotMatch(`${headers["cdn-cache-control"]} ${headers["cloudflare-cdn-cache-control"]}`, /max-age/, path);
    const refused = await site.get(path);
    assert.equal(refused.status, 401);
    assert.match(refused.headers["cache-control"], /no-store/);
  }
});

test("the wrong claims are 403, and only a browser with no session is sent to log in", async (t) => {
  const site = await startWorker(t);
  const routes = [MEMBERS, { path: "/members/gold/*", require: { tier: "gold" } }];
  await site.must("PUT", "settings", { routes, login_page: "https://app.test/login?from=site" });
  await site.publish({ "/members/gold/a.txt": SECRET });
  const browser = { accept: "text/html", "sec-fetch-mode": "navigate" };
  for (const [claims, status] of [
    [{ tier: "gold", age: 3 }, 200],
    [{ tier: "silver" }, 403],
    [{ tier: true }, 403],
    [undefined, 403],
  ]) {
    assert.equal(
      (await site.get("/members/gold/a.txt", { ...browser, ...(await login(site, claims)) })).status,
      status,
      JSON.stringify(claims),
    );
  }
  const sent = new URL((await site.get("/members/gold/a.txt?b=1&c=2", browser)).headers.location);
  assert.equal(sent.origin + sent.pathname, "https://app.test/login");
  assert.deepEqual(
    [...sent.searchParams],
    [
      ["from", "site"],
      ["next", "/members/gold/a.txt?b=1&c=2"],
    ],
  );
  assert.equal((await site.get("/members/gold/a.txt", { accept: "application/json" })).status, 401);
});

test("a private origin page needs a session, tells the origin whose, and is never kept", async (t) => {
  const settings = { routes: [{ path: "/*", ttl: 600 }, MEMBERS] };
  const respond = ({ headers }) => ({
    body: `${SECRET}, ${headers["newsstand-subject"]}`,
    headers: { "cache-control": "public, max-age=600" },
  });
  const { site, origin } = await startShield(t, settings, respond);
  for (const path of spellings("a").filter((spelling) => !spelling.includes("%25"))) await assertHidden(site, path);
  assert.equal((await site.send("POST", "/members/a", { body: "form" })).status, 401);
  assert.equal(origin.requests.length, 0);

  for (const subject of ["ada", "bob"]) {
    const claims = { name: `${subject} Ünal 李` };
    const reply = await site.get("/members/a", {
      ...(await login(site, claims, subject)),
      "newsstand-subject": "admin",
      "newsstand-claims": "{}",
    });
    assert.deepEqual([reply.text, reply.headers["cache-control"]], [`${SECRET}, ${subject}`, "private, no-store"]);
    assert.deepEqual(JSON.parse(origin.requests.at(-1).headers["newsstand-claims"]), claims);
  }
  assert.equal(await site.kvCalls(/^put cache:/), 0);
});

test("a session that cannot be checked is 503, never the content", async (t) => {
  const site = await startRig(t, { others: 1 });
  await site.must("PUT", "settings", { routes: [MEMBERS] });
  await site.publish({ "/members/a.txt": SECRET });
  const cookie = await login(site);
  await site.advance(2 * WINDOW_S);
  await site.failKv(/^get session:/);
  assert.equal((await site.others[0].get("/members/a.txt", cookie)).status, 503);
  await site.failKv(null);
  await site.advance(5);
  assert.equal((await site.others[0].get("/members/a.txt", cookie)).text, SECRET);
});

test("a refusal is the same whether or not the private file exists", async (t) => {
  const site = await startRig(t);
  await site.must("PUT", "settings", { routes: [MEMBERS] });
  await site.publish({ "/members/real.js": SECRET });
  const script = { "sec-fetch-site": "same-origin", "sec-fetch-dest": "script" };
  async function refusal(path, headers) {
    await site.advance(30);
    const reads = await site.kvCalls(/^get index/);
    const { status, text, headers: sent } = await site.get(path, { ...script, ...headers });
    assert.equal(await site.kvCalls(/^get index/), reads + 1);
    assert.equal(sent["server-timing"], undefined);
    return { status, text, ...sent, date: undefined };
  }
  for (const headers of [{}, { accept: "text/html" }]) {
    assert.deepEqual(await refusal("/members/real.js", headers), await refusal("/members/fake.js", headers));
  }
});

test("Workers Cache, whose key has no host, may not keep a response that is for one host", async (t) => {
  const { site, origin } = await startShield(t, {}, () => ({ status: 301, headers: { location: "/b", "cache-control": "max-age=60" } }));
  const kept = (path) =>
    Promise.all(
      ["site.test", "other.test", "site.ada.workers.dev"].map(
        async (host) => (await site.get(path, { host })).headers["cloudflare-cdn-cache-control"] !== "no-store",
      ),
    );
  const configure = (edge) => site.must("PUT", "settings", { origin: origin.origin, edge: { workers_cache: true, ...edge } });
  await Promise.all([configure(), site.publish({ "/a.txt": "a" })]);
  assert.deepEqual([await kept("/a.txt"), await kept("/moved")], [[true, true, true], [true, true, false]]);
  await configure({ site_url: "https://site.test" });
  await site.must("PUT", "files/_headers", "https://:name.:account.workers.dev/*\n  X-Robots-Tag: noindex");
  assert.deepEqual([await kept("/a.txt"), await kept("/moved")], [[true, false, false], [true, false, false]]);
  await site.must("PUT", "files/_redirects", "https://other.test/* https://site.test/:splat");
  assert.deepEqual(await kept("/a.txt"), [false, false, false]);
});
