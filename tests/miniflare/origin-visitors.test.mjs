// The origin cache among real visitors: their cookies, campaign links, forms and validators.
import assert from "node:assert/strict";
import test from "node:test";
import { CACHED, detail } from "./origin.mjs";
import { startShield } from "./rig.mjs";

const echoCookie = ({ headers }) => ({ body: headers.cookie ?? "guest" });
const withRoute = (route) => ({ routes: [...CACHED.routes, route] });

test("trackers' cookies and ad clicks are hits by default, and @defaults adds to the lists", async (t) => {
  const { site, origin } = await startShield(t, CACHED, echoCookie);
  for (const name of ["gad_source", "srsltid", "msclkid", "utm_id"]) await site.get(`/shoes?${name}=1`);
  for (const name of ["_ga_X1", "_fbp", "OptanonConsent", "cf_clearance"]) await site.get("/shoes", { cookie: `${name}=1` });
  assert.equal(origin.requests.length, 1);
  for (const cookie of ["_gallery_session=1", "chat=1"]) assert.equal((await site.get("/shoes", { cookie })).text, cookie);

  const lists = { ignore_cookies: ["@defaults", "chat"], ignore_query: ["@defaults", "ref"] };
  await site.must("PUT", "settings", { origin: origin.origin, ...CACHED, ...lists });
  assert.equal(detail(await site.get("/shoes?ref=1&gclid=2", { cookie: "chat=1; _fbp=2" })), "memory");
});

test("bypass_cookies names the only cookies that bypass, and a route's ignore_cookies wins", async (t) => {
  const settings = { bypass_cookies: ["member_*", "_ga"], ...withRoute({ path: "/assets/*", ignore_cookies: ["*"] }) };
  const { site } = await startShield(t, settings, echoCookie);
  for (const [path, cookie, expected] of [
    ["/page", "anything=1", "guest"],
    ["/page", "a=1; member_7=1", "a=1; member_7=1"],
    ["/page", "_ga=1", "_ga=1"],
    ["/assets/a.css", "member_7=1", "guest"],
  ]) {
    assert.equal((await site.get(path, { cookie })).text, expected, `${path} ${cookie}`);
  }
});

test("an ignored Set-Cookie reaches only the visitor who fetched the page, and any other stops caching", async (t) => {
  const settings = { ...CACHED, ignore_cookies: ["LB"], bypass_cookies: ["member"] };
  const respond = ({ url }) => ({ body: "page", headers: { "set-cookie": `${url.slice(1)}=1; Path=/` } });
  const { site, fetches } = await startShield(t, settings, respond, { others: 1 });
  const { headers } = await site.get("/LB");
  assert.deepEqual([headers["set-cookie"], headers["cloudflare-cdn-cache-control"]], [["LB=1; Path=/"], "no-store"]);
  await site.settle();
  for (const isolate of [site, ...site.others]) {
    assert.equal((await isolate.get("/LB")).headers["set-cookie"], undefined);
    assert.equal(detail(await isolate.get("/csrf")), "set-cookie");
  }
  assert.deepEqual([fetches("/LB"), fetches("/csrf")], [1, 2]);
});

test("a route's headers are set on its responses, but cannot make a personal one or an error public", async (t) => {
  const lasting = "public, max-age=86400";
  const route = { path: "/*", headers: { "Cache-Control": lasting, "x-frame-options": "DENY" } };
  const replies = { "/private": { headers: { "cache-control": "private" } }, "/missing": { status: 404 } };
  const { site } = await startShield(t, withRoute(route), ({ url }) => replies[url] ?? {});
  await site.must("PUT", "files/a.txt", "a");
  for (const [path, sent, expected] of [
    ["/page", {}, lasting],
    ["/a.txt", {}, lasting],
    ["/page", { cookie: "member=1" }, "private, no-cache"],
    ["/private", {}, "private"],
    ["/missing", {}, "public, max-age=0, must-revalidate"],
  ]) {
    const { headers } = await site.get(path, sent);
    assert.deepEqual([headers["cache-control"], headers["x-frame-options"]], [expected, "DENY"], path);
  }
});

test("a redirect keeps each visitor's campaign, and one that adds a campaign ends", async (t) => {
  const { site, fetches } = await startShield(t, CACHED, ({ url }) => {
    const { pathname, search } = new URL(url, "http://origin.test");
    if (pathname === "/sale") return { status: 301, headers: { location: `/sale/${search}` } };
    if (pathname === "/once") return { status: 302, headers: { location: `/account${search}#top` } };
    if (pathname === "/away") return { status: 302, headers: { location: "https://elsewhere.test/" } };
    const status = pathname === "/poster" ? 302 : 301;
    return search ? { body: "page" } : { status, headers: { location: "?utm_source=street" } };
  });
  const location = async (path) => (await site.get(path)).headers.location;
  for (const query of ["?utm_source=letter", "?utm_source=radio", ""]) {
    assert.equal(await location(`/sale${query}`), `/sale/${query}`);
  }
  for (const path of ["/poster", "/flyer"]) {
    assert.equal((await site.get(`${path}?utm_source=street`)).text, "page", path);
    assert.equal((await site.get(path + (await location(path)))).text, "page", path);
  }
  assert.equal(await location("/once?token=1&utm_source=mail"), "/account?token=1&utm_source=mail#top");
  assert.deepEqual([fetches("/once?token=1"), fetches("/once?token=1&utm_source=mail")], [1, 0], "it is not repeated");
  assert.equal(await location("/away?gclid=1"), "https://elsewhere.test/");
});

test("after a form's redirect its sender sees the change in any isolate, for five minutes", async (t) => {
  let notes = 0;
  const respond = ({ method }) =>
    method === "POST" ? (notes++, { status: 303, headers: { location: "../guestbook" } }) : { body: `${notes}` };
  const settings = { routes: [{ path: "/*", ttl: 3600 }] };
  const { site, origin } = await startShield(t, settings, respond, { others: 1 });
  const [other] = site.others;
  for (const path of ["/guestbook", "/about"]) for (const isolate of [site, other]) await isolate.get(path);
  await site.advance(10);
  const [cookie] = (await site.send("POST", "/forms/sign", { body: "hello" })).headers["set-cookie"][0].split(";");
  await site.advance(3);

  assert.equal((await other.get("/guestbook")).text, "0", "other visitors still get the stored page");
  assert.equal((await other.get("/guestbook", { cookie })).text, "1");
  assert.equal(origin.requests.at(-1).headers.cookie, undefined);
  assert.equal(detail(await other.get("/guestbook", { cookie })), "memory", "a page from after the form is a hit");
  assert.equal((await site.get("/guestbook")).text, "1", "the relative Location was invalidated");

  assert.equal((await site.get("/about", { cookie: `newsstand_wrote=${site.now() + 60_000}` })).text, "0");
  await site.advance(300);
  assert.equal((await site.get("/about", { cookie })).text, "0");
});

test("no validator of a member's own copy gets a 304 from the guests' page", async (t) => {
  const modified = "Mon, 01 Jan 2024 00:00:00 GMT";
  const { site } = await startShield(t, CACHED, ({ headers }) => ({
    status: headers["if-none-match"] === '"v1"' ? 304 : 200,
    headers: { etag: '"v1"', "last-modified": modified },
    body: headers.cookie ? "member" : "guest",
  }));
  const member = { cookie: "sid=1" };
  await site.get("/article");
  const { etag, "last-modified": ownDate } = (await site.get("/article", member)).headers;
  assert.equal(ownDate, undefined);
  assert.equal((await site.get("/article", { ...member, "if-none-match": etag })).status, 304);
  for (const condition of [{ "if-none-match": etag }, { "if-modified-since": new Date(site.now()).toUTCString() }]) {
    assert.equal((await site.get("/article", condition)).text, "guest");
  }
  assert.equal((await site.get("/article", { "if-modified-since": modified })).status, 304);
});

test("a cross-origin request is not answered from a copy that was fetched without Origin", async (t) => {
  const respond = ({ url, headers: { origin } }) => {
    const allowed = url === "/open" ? "*" : origin;
    return { headers: allowed && { "access-control-allow-origin": allowed } };
  };
  const { site, fetches } = await startShield(t, CACHED, respond);
  const allowed = async (path, origin) => (await site.get(path, { origin })).headers["access-control-allow-origin"];
  for (const origin of [undefined, "https://a.test", "https://b.test", "https://a.test", undefined]) {
    assert.deepEqual([await allowed("/font", origin), await allowed("/open", origin)], [origin, "*"]);
  }
  assert.equal(await allowed("/font", site.url.origin), undefined);
  assert.deepEqual([fetches("/font"), fetches("/open")], [3, 1]);
});
