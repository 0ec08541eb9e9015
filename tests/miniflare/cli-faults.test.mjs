import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { folder, pages, problem, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { SECRETS, startOrigin, startWorker } from "./harness.mjs";

const isUpload = (call) => /^PUT drafts\/|\/packs$/.test(call);

/** `count` files that are too large to pack, so that each is one upload. */
const photos = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`${n}.jpg`, createHash("shake128", { outputLength: 270_000 }).update(`${n}`).digest()]));

test("killed in the middle, a publish changes nothing, and a rerun uploads only the rest", async (t) => {
  const site = await startWorker(t);
  await site.publish({ "/p0.html": "before" });
  const dir = folder(t, { ...photos(25), ...pages(2) });
  let [begun, landed] = [0, 0];
  const relay = await startRelay(t, site, async (call, pass) => {
    if (!isUpload(call)) return pass();
    if (++begun > 5) return new Promise(() => {});
    const reply = await pass();
    if (++landed === 5) run.child.kill("SIGKILL");
    return reply;
  });
  const run = tool(relay)("publish", dir);
  assert.equal((await run).status, "SIGKILL");
  assert.deepEqual([(await site.get("/p0")).text, (await site.get("/p1")).status], ["before", 404]);

  assert.equal((await tool(site).json("publish", dir)).uploaded, 22);
  assert.equal((await site.get("/p0")).text, "page 0");
});

test("a publish survives a lost answer, a gateway's error and `unavailable` on every request", async (t) => {
  const site = await startWorker(t);
  const relay = await startRelay(t, site, async (call, pass) => {
    const attempt = relay.calls.filter((earlier) => earlier === call).length;
    if (attempt === 1) return pass().then(() => null);
    return { 2: { status: 502, text: "<h1>Bad gateway</h1>" }, 3: problem(503, "unavailable") }[attempt] ?? pass();
  });
  assert.match(await tool(relay).ok("publish", folder(t, pages(3))), /Published release 1: 3 added/);
  assert.equal((await site.get("/p2")).text, "page 2");
  assert.equal((await site.must("GET", "releases")).releases.length, 1);
});

test("a delete whose answer was lost is a success, and one of nothing is not", async (t) => {
  const site = await emptySite();
  await site.must("PUT", "files/a.txt", "a");
  const relay = await startRelay(t, site, (_call, pass) => (relay.calls.length === 1 ? pass().then(() => null) : pass()));
  assert.match(await tool(relay).ok("rm", "/a.txt"), /Deleted \/a\.txt/);
  assert.match(await tool(relay).fails("rm", "/a.txt"), /a\.txt/);
});

test("`quota` and `unconfigured` are not tried again, and --json gives their code", async (t) => {
  for (const [status, code] of [[429, "quota"], [503, "unconfigured"]]) {
    const relay = await startRelay(t, undefined, () => problem(status, code));
    const result = await tool(relay)("releases", "--json");
    assert.deepEqual([result.status, JSON.parse(result.stdout)], [1, { error: { code, detail: `A test's ${code}.` } }]);
    assert.equal(relay.calls.length, 1);
  }
});

test("a 202 is a success, and says what is still to come", async (t) => {
  const answer = (call) => (call === "POST rollback" ? { status: 202, text: '{"release": 4}' } : { status: 200, text: '{"release": 3, "releases": []}' });
  const relay = await startRelay(t, undefined, answer);
  const { status, stdout, stderr } = await tool(relay)("rollback", 2, "--json");
  assert.deepEqual([status, JSON.parse(stdout)], [0, { release: 4 }]);
  assert.match(stderr, /saved.*still writing/);
});

test("a file that changes during the publish is named, and nothing goes live", async (t) => {
  const site = await emptySite();
  const dir = folder(t, { "a.html": "first" });
  const relay = await startRelay(t, site, (_call, pass) => (writeFileSync(join(dir, "a.html"), "later"), pass()));
  assert.match(await tool(relay).fails("publish", dir), /Nothing was published.*a\.html/);
  assert.equal((await site.get("/a")).status, 404);
});

test("a publish beyond today's writes says so first, and can be carried on", async (t) => {
  const site = await emptySite();
  const dir = folder(t, photos(5));
  // Spending a real day's quota on files that cannot be packed would take 250 MB.
  const relay = await startRelay(t, site, async (call, pass) => {
    const reply = await pass();
    return call === "POST drafts" ? { status: reply.status, text: JSON.stringify({ ...reply.json(), writes_left: 3 }) } : reply;
  });
  assert.match(await tool(relay).fails("publish", dir), /needs 6 KV writes, and the free plan has 3 left.*--upload-what-fits.*00:00 UTC.*paid/s);
  assert.equal((await tool(relay)("publish", dir, "--dry-run")).status, 3);
  assert.deepEqual(relay.calls.filter(isUpload), []);

  const partial = await tool(relay)("publish", dir, "--upload-what-fits");
  assert.equal(partial.status, 3, partial.stderr);
  assert.match(partial.stdout, /Not published yet: uploaded 3 of 5 files/);
  assert.equal((await site.get("/0.jpg")).status, 404);

  assert.equal((await tool(relay).json("publish", dir, "--upload-what-fits")).uploaded, 2);
  assert.equal((await tool(site).json("ls")).files.length, 5);
});

test("a server that is not the Worker is named as such, and its redirect is not followed", async (t) => {
  const elsewhere = await startOrigin(t, (_request, response) => response.end("<html>"));
  const moved = await startOrigin(t, (_request, response) => response.writeHead(302, { location: elsewhere.origin }).end());
  assert.match(await tool(moved).fails("status"), /redirects to/);
  assert.equal(elsewhere.requests.length, 0);
  assert.match(await tool(elsewhere).fails("status"), /not as a newsstand Worker/);
});

test("a server that never answers is given up on", async (t) => {
  const relay = await startRelay(t, undefined, () => null);
  assert.match(await tool(relay).fails("status"), /A request to http:\/\/127\.0\.0\.1:\d+ failed/);
  assert.equal(relay.calls.length, 6);
});

test("a missing, wrong or too weak token is explained, and no token is ever printed", async () => {
  const site = await emptySite();
  assert.match(await tool(site, "").fails("status"), /Set NEWSSTAND_TOKEN/);
  assert.match(await tool(site, `${SECRETS.ADMIN_TOKEN}x`).fails("status"), /token/i);
  assert.match(await tool(site, `${SECRETS.ADMIN_TOKEN}\nx`).fails("status"), /not plain ASCII/);
  assert.match(await tool(site, SECRETS.PUBLISH_TOKEN).fails("settings", "get"), /ADMIN_TOKEN/);
  assert.match(await tool(site).fails("status", "--url", SECRETS.ADMIN_TOKEN), /must look like/);
  assert.match(await tool(site, `${SECRETS.ADMIN_TOKEN}\r\n`).ok("status"), /Health +healthy/);
  for (const args of [["--help"], ["publish", "--help"]]) assert.match(await tool(site).ok(...args), /NEWSSTAND_TOKEN/);
});
