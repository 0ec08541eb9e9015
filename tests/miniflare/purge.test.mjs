// Purges of the origin cache: what each kind covers, and that it holds in every isolate.
import assert from "node:assert/strict";
import test from "node:test";
import { tool } from "./cli.mjs";
import { until } from "./harness.mjs";
import { detail, emptyLocation, many } from "./origin.mjs";
import { WINDOW_S, startShield } from "./rig.mjs";

const LASTING = { routes: [{ path: "/*", ttl: 86_400, stale: 86_400 }] };

test("a purge covers what it names and nothing else, in one write and no delete", async (t) => {
  const pages = {
    "/a": { "cache-tag": "Posts, home" },
    "/a?page=2": {},
    "/about": { "surrogate-key": "pages home" },
    "/blog/caf%C3%A9": { vary: "accept-language" },
    "/blog/two": { "cache-tag": "posts-2" },
  };
  let edition = 0;
  const { site } = await startShield(
    t,
    { ...LASTING, plan: "paid" },
    ({ url }) => ({ body: `${edition}`, headers: pages[url] }),
    { others: 1 },
  );
  const renewed = async (isolate) => {
    const texts = await Promise.all(Object.keys(pages).map(async (path) => (await isolate.get(path)).text));
    return Object.keys(pages).filter((_, n) => texts[n] === `${edition}`);
  };
  await renewed(site);
  await site.advance(WINDOW_S);
  await renewed(site.others[0]);

  const purges = [
    [{ paths: ["/a"] }, ["/a", "/a?page=2"]],
    [{ paths: ["/blog/café"] }, ["/blog/caf%C3%A9"]],
    [{ prefixes: ["/blog/"] }, ["/blog/caf%C3%A9", "/blog/two"]],
    [{ tags: ["posts"] }, ["/a"]],
    [{ tags: ["home"], paths: ["/blog/two"] }, ["/a", "/about", "/blog/two"]],
    [{ everything: true }, Object.keys(pages)],
  ];
  for (const [purge, covered] of purges) {
    await site.advance(WINDOW_S);
    edition++;
    const writes = await site.kvCalls(/^put /);
    await site.must("POST", "purge", purge);
    assert.equal(await site.kvCalls(/^put /), writes + 1);
    assert.deepEqual(await renewed(site), covered, `at once: ${JSON.stringify(purge)}`);
    await site.advance(WINDOW_S);
    assert.deepEqual(await renewed(site.others[0]), covered, `elsewhere: ${JSON.stringify(purge)}`);
    await renewed(site);
  }
  assert.equal(await site.kvCalls(/^delete /), 0);
});

test("a soft purge serves the old page while it refreshes, within the window only", async (t) => {
  let body = "old";
  const { site } = await startShield(t, LASTING, () => ({ body }));
  for (const path of ["/soon", "/late"]) await site.get(path);
  await site.advance(60);
  body = "new";
  await site.must("POST", "purge", { everything: true, soft: true });
  assert.equal((await site.get("/soon")).text, "old");
  await site.settle();
  assert.equal((await site.get("/soon")).text, "new");
  await site.advance(WINDOW_S);
  assert.equal((await site.get("/late")).text, "new");
});

test("a purge beats a fetch that began before it", async (t) => {
  const render = Promise.withResolvers();
  const { site, fetches } = await startShield(
    t,
    LASTING,
    () => (fetches("/slow") === 1 ? render.promise : { body: "new" }),
    { others: 1 },
  );
  const slow = site.get("/slow");
  await until(() => fetches("/slow"));
  await site.must("POST", "purge", { paths: ["/slow"] });
  render.resolve({ body: "old" });
  await slow;
  await site.advance(WINDOW_S);
  for (const isolate of [...site.others, site]) assert.equal((await isolate.get("/slow")).text, "new");
});

test("a purged page does not come back when the origin is down", async (t) => {
  const { site, origin } = await startShield(t, LASTING, () => ({ body: "withdrawn" }));
  await site.get("/post");
  await site.advance(60);
  await site.must("POST", "purge", { paths: ["/post"] });
  origin.close();
  assert.equal((await site.get("/post")).status, 502);
});

test("a purge outlives any number of later ones", async (t) => {
  let body = "old";
  const { site } = await startShield(t, LASTING, () => ({ body }));
  await site.get("/post");
  await site.advance(60);
  body = "new";
  await site.must("POST", "purge", { paths: ["/post"] });
  for (let round = 0; round < 30; round++) {
    await site.advance(2);
    await site.must("POST", "purge", { tags: Array.from({ length: 100 }, (_, n) => `tag-${round}-${n}`) });
  }
  assert.equal((await site.get("/post")).text, "new");
});

test("a purge that names nothing, or names it wrongly, is refused", async (t) => {
  const { site } = await startShield(t, LASTING, () => ({}));
  const writes = await site.kvCalls(/^put /);
  for (const purge of [
    {},
    { soft: true },
    { paths: ["no-slash"] },
    { paths: "/a" },
    { tags: [""] },
    { path: ["/a"] },
  ]) {
    assert.equal((await site.api("POST", "purge", purge)).status, 400, JSON.stringify(purge));
  }
  assert.equal(await site.kvCalls(/^put /), writes);
});

test("a soft purge of a thousand paths reaches no other page", async (t) => {
  const { site } = await startShield(t, LASTING, () => ({ body: "page" }));
  await site.get("/other");
  await site.advance(10);
  await site.must("POST", "purge", { soft: true, paths: Array.from({ length: 1000 }, (_, n) => `/p${n}`) });
  await site.advance(WINDOW_S);
  assert.equal(detail(await site.get("/other")), "memory");
});

test("pages that a purge did not change are confirmed for every location in one write", async (t) => {
  let [edition, renders] = [0, 0];
  const respond = ({ url }) => ({
    body: url === "/0" ? `${edition}` : "same",
    headers: { "x-request-id": ++renders, "x-edition": url === "/1" ? edition : "same" },
  });
  const { site, origin } = await startShield(t, LASTING, respond, { others: 2 });
  const visit = (isolate) => many(20, (n) => isolate.get(`/${n}`));
  await visit(site);
  for (const [n, soft] of [true, false].entries()) {
    await site.advance(600);
    edition++;
    await site.must("POST", "purge", { everything: true, soft });
    await site.advance(WINDOW_S);
    const writes = await site.kvCalls(/^put /);
    await visit(site);
    await site.advance(WINDOW_S);
    assert.equal(await site.kvCalls(/^put /), writes + 3, "the two pages that changed, and the record");

    await emptyLocation(site);
    const fetches = origin.requests.length;
    const replies = await visit(site.others[n]);
    assert.deepEqual([replies[0].text, replies[1].headers["x-edition"]], [`${edition}`, `${edition}`]);
    assert.equal(origin.requests.length, fetches);
  }
  assert.equal((await site.must("GET", "usage")).today.writes, await site.kvCalls(/^put /));
});

test("a confirmation does not outlast the next purge, and its writes grow further apart", async (t) => {
  let body = "old";
  const { site } = await startShield(t, LASTING, () => ({ body }), { others: 1 });
  await many(30, (n) => site.get(`/${n}`));
  await site.advance(600);
  await site.must("POST", "purge", { everything: true, soft: true });
  for (let n = 0; n < 30; n++) await site.advance(60).then(() => site.get(`/${n}`));
  assert.equal(await site.kvCalls(/^put cache:confirmed/), 4);
  body = "new";
  await site.must("POST", "purge", { paths: ["/0"], soft: true });
  await site.advance(WINDOW_S);
  assert.equal((await site.others[0].get("/0")).text, "new");
});

test("a purge by tag warns while no stored page has tags", async (t) => {
  const respond = ({ url }) => ({ headers: url === "/tagged" && { "surrogate-key": "posts" } });
  const { site } = await startShield(t, LASTING, respond, { others: 1 });
  await site.get("/plain").finally(site.settle);
  assert.match(await tool(site).ok("purge", "--tag", "posts"), /Warning: No stored page has tags.*Surrogate-Key/);
  await site.advance(2);
  assert.equal((await site.must("POST", "purge", { paths: ["/plain"] })).warnings, undefined);
  await site.others[0].get("/tagged");
  await site.advance(2);
  assert.equal((await site.must("POST", "purge", { tags: ["posts"] })).warnings, undefined);
});
