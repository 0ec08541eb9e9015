// Previews and scheduled releases: a draft is seen by its link's holder, or by everyone from its second, and no sooner.
import assert from "node:assert/strict";
import test from "node:test";
import { assertProblem } from "./problem.mjs";
import { DAY_S, WINDOW_S, startRig } from "./rig.mjs";

const edition = (n) => ({
  "/index.html": `<h1>edition ${n}</h1>`,
  [`/app.${n}.js`]: `// ${n}`,
  "/members/a.txt": `secret ${n}`,
  "/_headers": "/*\n  Cache-Control: public, max-age=3600\n",
});
const shown = async (isolate, headers) => Number(/edition (\d)/.exec((await isolate.get("/", headers)).text)?.[1]);

async function startLive(t, settings) {
  const site = await startRig(t, { others: 1 });
  await site.must("PUT", "settings", { routes: [{ path: "/members/*", private: true }], ...settings });
  await site.publish(edition(1));
  await site.advance(WINDOW_S);
  return [site, site.others[0]];
}

/** Makes a draft's link, follows it, and gives the link and the headers of a browser that has done so. */
async function enter(site, draft, headers) {
  const link = new URL((await site.must("POST", `drafts/${draft}/preview`)).url);
  const entered = await site.get(link.pathname, headers);
  assert.deepEqual([entered.status, entered.headers.location], [303, "/"]);
  return [link, { ...headers, cookie: entered.headers["set-cookie"][0].split(";")[0] }];
}

test("a preview is shown, labelled and uncached, to the link's holder alone", async (t) => {
  const [site, other] = await startLive(t);
  const [, reviewer] = await enter(site, await site.draft(edition(2), { name: "pr-12" }));
  for (let round = 0; round < 2; round++) {
    const { text, headers } = await other.get("/", reviewer);
    assert.match(text, /^<h1>edition 2<\/h1>.*Preview of <b>pr-12<\/b>.*href="\/_newsstand\/preview"/s);
    assert.deepEqual(
      [headers["cache-control"], headers["cdn-cache-control"], headers["x-robots-tag"]],
      ["private, no-store", "no-store", "noindex"],
    );
    assert.equal((await other.get("/app.2.js", reviewer)).text, "// 2");

    const live = await other.get("/");
    assert.deepEqual([live.text, live.headers["cache-control"]], ["<h1>edition 1</h1>", "public, max-age=3600"]);
    assert.equal((await other.get("/app.2.js", { "sec-fetch-site": "same-origin" })).status, 404);
  }
  assert.equal((await other.get("/members/a.txt", reviewer)).status, 401);

  const forged = await other.get("/", { cookie: `${reviewer.cookie}A` });
  assert.deepEqual([forged.text, forged.headers["server-timing"]], ["<h1>edition 1</h1>", "memory"]);
  assert.match((await other.get("/_newsstand/preview")).headers["set-cookie"][0], /^newsstand-preview=;.*Max-Age=0/);
});

test("a strict flag route follows the newest config in a preview too", async (t) => {
  const route = { path: "/", strict: true, flag: "closed", variants: { true: { redirect: "/closed" } } };
  const [site, other] = await startLive(t, { routes: [route] });
  await site.must("PUT", "config", { flags: { closed: false } });
  const [, reviewer] = await enter(site, await site.draft(edition(2)));
  assert.equal(await shown(other, reviewer), 2);
  await site.must("PUT", "config", { flags: { closed: true } });
  assert.equal((await other.get("/", reviewer)).headers.location, "/closed");
});

test("a name keeps its link, and the link ends with its draft", async (t) => {
  const [site, other] = await startLive(t);
  const [link, reviewer] = await enter(site, await site.draft(edition(2), { name: "pr-12" }));
  assert.equal(await shown(other, reviewer), 2);
  const [again] = await enter(site, await site.draft(edition(3), { name: "pr-12" }));
  assert.deepEqual([again.href, await shown(other, reviewer)], [link.href, 3]);

  await site.must("DELETE", "drafts/pr-12");
  const ended = await other.get("/", reviewer);
  assert.equal(ended.text, "<h1>edition 1</h1>");
  assert.match(ended.headers["set-cookie"][0], /^newsstand-preview=;/);
  assert.equal((await other.get(link.pathname)).status, 404);
});

test("with preview_url, a preview is served on that host only", async (t) => {
  const [site] = await startLive(t, { preview_url: "https://preview.example.com" });
  const [link, reviewer] = await enter(site, await site.draft(edition(2)), { host: "preview.example.com" });
  assert.equal(link.origin, "https://preview.example.com");
  assert.deepEqual([await shown(site, reviewer), await shown(site, { cookie: reviewer.cookie })], [2, 1]);
});

test("a scheduled release appears at its time, although KV takes no write then", async (t) => {
  const [site, other] = await startLive(t);
  const [at, draft] = [Math.floor(site.now() / 1000) + 10 * DAY_S, await site.draft(edition(2))];
  for (const wrong of [at * 1000, at - 11 * DAY_S]) {
    assertProblem(await site.api("POST", `drafts/${draft}/commit`, { at: wrong }), 400, "invalid");
  }
  await site.must("POST", `drafts/${draft}/commit`, { at });
  assert.deepEqual((await site.must("GET", "status")).scheduled, [{ draft, name: null, source: "site", at }]);

  await site.advance(at - 60 - site.now() / 1000);
  await site.failKv(/^put/);
  assert.deepEqual([await shown(other), (await other.get("/app.2.js")).status], [1, 404]);
  await site.advance(at - site.now() / 1000);
  assert.deepEqual([await shown(other), (await other.get("/app.1.js")).text], [2, "// 1"]);
});

test("a schedule that is cancelled never appears", async (t) => {
  const [site, other] = await startLive(t);
  const draft = await site.draft(edition(2));
  await site.must("POST", `drafts/${draft}/commit`, { at: Math.floor(site.now() / 1000) + 3600 });
  await site.must("DELETE", `drafts/${draft}`);
  await site.advance(7200);
  assert.deepEqual([await shown(site), await shown(other)], [1, 1]);
});
