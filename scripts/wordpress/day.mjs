// Replays a day of a real WordPress behind the built Worker, with examples/wordpress.json and the plugin, on a clock
// that it moves. Prints the results beside their targets, and exits with 1 if one is missed.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, eachOf } from "../../tests/miniflare/harness.mjs";
import { Browser } from "./browser.mjs";
import { startWordPress } from "./server.mjs";

/** @typedef {import("../client.mjs").Client} Client */

// The tests' helpers have no types, so they are imported where the type checker does not follow.
const helper = (/** @type {string} */ name) => import(new URL(`../../tests/miniflare/${name}`, import.meta.url).href);
const { WINDOW_S, startRig } = await helper("rig.mjs");
const { emptyLocation } = await helper("origin.mjs");

const HOURS = 23;
const VISITS_AN_HOUR = 120;
const EDITS = 20;
const OUTAGE_HOUR = 21;
const TRACKERS = ["_ga", "_ga_X1", "_fbp", "_gcl_au", "OptanonConsent", "cf_clearance", "_hjSession_1", "chat_widget"];
const CAMPAIGNS = ["utm_source", "gad_source", "srsltid", "msclkid", "fbclid"];
/** Text that only the editor, the reader with a password, or a remembered commenter may see. */
const PERSONAL = /id="wpadminbar"|The locked text|value="reader\d+@example\.com"/;

let seed = 1;
const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
/** @type {<T>(items: T[], skew?: number) => T} A larger `skew` favours the first items. */
const pick = (items, skew = 1) => items[Math.floor(random() ** skew * items.length)];

/** @param {import("../../tests/miniflare/harness.mjs").Scope} scope */
async function replay(scope) {
  const [originSecret, hookSecret, password] = [0, 1, 2].map(() => randomBytes(16).toString("hex"));
  const secrets = { ORIGIN_SECRET: originSecret, WORDPRESS_SECRET: hookSecret };
  const site = await startRig(scope, { secrets, others: 4 });
  /** @type {Client[]} One isolate stays cold until the outage. */
  const [cold, ...isolates] = [site, ...site.others].reverse();
  const wordpress = await startWordPress(scope, { home: site.url.origin, originSecret, hookSecret, password });
  const settings = JSON.parse(readFileSync(join(ROOT, "examples/wordpress.json"), "utf8"));
  await site.must("PUT", "settings", { ...settings, origin: wordpress.origin });

  const [locked, withdrawn, ...posts] = wordpress.posts;
  const [editor, insider] = [new Browser({ wordpress_test_cookie: "1" }), new Browser()];
  await editor.submit(site, "/wp-login.php", { log: "editor", pwd: password });
  await editor.save(site, `posts/${locked.id}`, { content: "The locked text", password: "open" });
  await insider.send(site, "/wp-login.php?action=postpass", {
    method: "POST",
    headers: { "content-type": "application/x-www-form-urlencoded", referer: site.url.origin + locked.path },
    body: "post_password=open",
  });
  await site.advance(WINDOW_S);

  const lists = ["/", "/page/2/", "/category/news/", "/category/sport/", "/category/arts/", "/feed/"];
  const pages = [...lists, ...posts.reverse().map(({ path }) => path), locked.path];
  const front = (await site.get("/")).text;
  const assets = [...front.matchAll(/\/wp-content\/themes\/[^'"]+\.css[^'"]*/g)].map(([path]) => path).slice(0, 1);
  assert.equal(assets.length, 1, "the front page names the theme's style sheet");

  const seen = { requests: 0, hits: 0, pageViews: 0, pageHits: 0, leaks: 0, unseenChanges: 0, comments: 0 };
  /** @type {(isolate: Client, path: string) => Promise<import("../client.mjs").Reply>} */
  const visit = async (isolate, path) => {
    const cookies = TRACKERS.filter(() => random() < 0.5).map((name) => [name, `${random()}`]);
    const campaign = random() < 0.2 && !path.includes("?") ? `?${pick(CAMPAIGNS)}=${random()}` : "";
    const reply = await new Browser(Object.fromEntries(cookies)).send(isolate, path + campaign);
    if (PERSONAL.test(reply.text)) seen.leaks++;
    return reply;
  };
  const browse = (/** @type {number} */ visits) =>
    eachOf(Array(visits).keys(), async () => {
      const [isolate, page] = [pick(isolates), pick(pages, 2)];
      for (const path of [page, ...assets]) {
        const { status, headers } = await visit(isolate, path);
        assert.equal(status, 200, path);
        const hit = Number(/; hit/.test(`${headers["cache-status"]}`));
        [seen.requests, seen.hits] = [seen.requests + 1, seen.hits + hit];
        if (path === page) [seen.pageViews, seen.pageHits] = [seen.pageViews + 1, seen.pageHits + hit];
      }
    });
  /** @type {(reply: { text: string }, text: string) => void} */
  const expectText = (reply, text) => void (seen.unseenChanges += Number(!reply.text.includes(text)));

  /** @param {number} n */
  const edit = async (n) => {
    const [post, text] = [pick(posts, 2), `Correction number ${n}.`];
    await editor.save(pick(isolates), `posts/${post.id}`, { content: `<p>${text}</p>`.repeat(40) });
    assert.match((await editor.send(pick(isolates), post.path)).text, PERSONAL);
    assert.match((await insider.send(pick(isolates), locked.path)).text, PERSONAL);
    await site.advance(WINDOW_S);
    expectText(await visit(pick(isolates), post.path), text);
  };
  /** @param {number} n */
  const comment = async (n) => {
    const [reader, post, text] = [new Browser(), pick(posts, 2), `Remark number ${n}.`];
    const remembered = n % 2 ? { "wp-comment-cookies-consent": "yes" } : undefined;
    const fields = { comment_post_ID: `${post.id}`, author: "Reader", email: `reader${n}@example.com`, comment: text };
    const next = await reader.submit(pick(isolates), "/wp-comments-post.php", { ...fields, ...remembered });
    expectText(await reader.send(pick(isolates), next), text);
    await site.advance(WINDOW_S);
    expectText(await visit(pick(isolates), post.path), text);
    seen.comments++;
  };
  const outage = async () => {
    await editor.save(site, `posts/${withdrawn.id}`, { status: "draft" });
    await site.advance(100);
    await wordpress.stop();
    let failures = 0;
    for (const isolate of [...isolates, cold]) {
      // The cold isolate has nothing but KV, as in a new location.
      if (isolate === cold) await emptyLocation(site);
      await eachOf([...pages, ...assets], async (path) => {
        if ((await visit(isolate, path)).status !== 200) failures++;
      });
      if ((await visit(isolate, withdrawn.path)).status === 200) seen.leaks++;
    }
    if ((await editor.send(site, "/")).status !== 200) failures++;
    await wordpress.start();
    return failures;
  };

  await eachOf([...pages, ...assets, withdrawn.path], (path) => visit(pick(isolates), path));
  await site.advance(WINDOW_S);
  const writes = () => site.kvCalls(/^put /);
  const warmWrites = await writes();
  let outageFailures = 0;
  for (let hour = 0; hour < HOURS; hour++) {
    const end = site.now() + 3_600_000;
    if (hour < EDITS) await edit(hour);
    if (hour % 3 === 1) await comment(seen.comments);
    if (hour === OUTAGE_HOUR) outageFailures = await outage();
    for (let left = 4; left > 0; left--) {
      await browse(VISITS_AN_HOUR / 4);
      await site.advance((end - site.now()) / 1000 / left);
    }
  }
  const dayWrites = (await writes()) - warmWrites;
  const { advice } = await site.must("GET", "usage");

  // Changes that reach every page come last, so that they are not counted against the edits.
  /** @type {[string, object][]} */
  const siteWide = [
    ["menu-items", { url: "/", menus: wordpress.menu }],
    ["settings", {}],
    ["posts", { status: "publish" }],
  ];
  for (const [route, fields] of siteWide) {
    const title = `Changed through ${route}`;
    await visit(site, posts[9].path).finally(site.settle);
    await editor.save(site, route, { title, ...fields });
    await site.advance(WINDOW_S);
    expectText(await visit(site, posts[9].path), title);
    assert.match(`${(await visit(site, assets[0])).headers["cache-status"]}`, /; hit/, "no file was purged");
  }
  return { ...seen, warmWrites, dayWrites, outageFailures, advice, errors: wordpress.pluginErrors() };
}

/** @type {(() => unknown)[]} */
const cleanups = [];
process.on("SIGINT", () => process.exit(130));
try {
  const day = await replay({ after: (cleanup) => cleanups.unshift(cleanup) });
  const percent = (/** @type {number} */ share) => `${(100 * share).toFixed(1)}%`;
  const [hits, pageHits, perEdit] = [day.hits / day.requests, day.pageHits / day.pageViews, day.dayWrites / EDITS];
  /** @type {[string, string | number, string, boolean][]} */
  const rows = [
    [`Hits, of ${day.requests} requests`, percent(hits), "95% or more", hits >= 0.95],
    [`Hits, of ${day.pageViews} pages alone`, percent(pageHits), "95% or more", pageHits >= 0.95],
    [`All ${day.dayWrites} KV writes once warm, for each of ${EDITS} edits`, perEdit, "10 or fewer", perEdit <= 10],
    ["Pages not served during the outage", day.outageFailures, "0", !day.outageFailures],
    ["Personal or withdrawn pages shared", day.leaks, "0", !day.leaks],
    [`Edits, ${day.comments} comments and site-wide changes not shown in time`, day.unseenChanges, "0", !day.unseenChanges],
    ["Errors logged by the plugin", day.errors.length, "0", !day.errors.length],
  ];
  for (const [name, value, target, met] of rows) console.log(`${met ? "ok  " : "MISS"} ${name}: ${value} (target: ${target})`);
  console.log(`Warming the cache took ${day.warmWrites} writes.`);
  for (const line of [...day.advice, ...day.errors]) console.log(line);
  if (rows.some(([, , , met]) => !met)) process.exitCode = 1;
} finally {
  for (const cleanup of cleanups) await cleanup();
}
