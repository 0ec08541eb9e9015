import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { folder, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { SECRETS, startOrigin, startWorker, until } from "./harness.mjs";

test("put, ls and rm a file, with its headers and expiry", async (t) => {
  const site = await startWorker(t);
  const newsstand = tool(site);
  const file = join(folder(t, { "a b.csv": "1,2" }), "a b.csv");
  const put = await newsstand.ok("put", file, "data/", "--cache-control", "max-age=5", "--expires", "2036-01-31T12:00:00Z");
  assert.equal(put, "Published /data/a b.csv as v1 in release 1.\n");
  const { text, headers } = await site.get("/data/a%20b.csv");
  assert.deepEqual([text, headers["cache-control"]], ["1,2", "max-age=5"]);
  assert.match(headers["content-type"], /^text\/csv/);

  const piped = newsstand("put", "-", "/note", "--content-type", "text/plain", "--ttl", "1h", "--content-disposition", "inline; filename=é");
  piped.child.stdin.end("piped");
  assert.equal((await piped).status, 0);
  const note = await site.get("/note");
  assert.deepEqual([note.text, Buffer.from(note.headers["content-disposition"], "latin1").toString()], ["piped", "inline; filename=é"]);
  const [{ expires }] = (await newsstand.json("ls", "note")).files;
  assert.ok(Math.abs(expires - Date.now() / 1000 - 3600) < 120);

  assert.match(await newsstand.ok("ls", "/data/a b"), /^PATH.*\n\/data\/a b\.csv +v1 +3 B +api +2036-01-31T12:00:00Z\n$/);
  await newsstand.ok("rm", "data/a b.csv");
  assert.equal((await site.get("/data/a%20b.csv")).status, 404);
  assert.match(await newsstand.fails("put", file, "/../settings"), /\.\. segment/);
  assert.match(await newsstand.fails("put", file, "--content-type", "a/b\r\nx: y"), /content-type holds a control character/);
  assert.match(await newsstand.fails("put", "-"), /Give the path/);
});

test("put, ls, roll back and rm a versioned value", async (t) => {
  const site = await emptySite();
  const newsstand = tool(site);
  const dir = folder(t, { one: "one", two: "two" });
  for (const name of ["one", "two"]) await newsstand.ok("put", join(dir, name), "--versioned", "homepage-html");
  assert.equal((await site.get("/")).text, "two");
  await newsstand.ok("rollback", "--versioned", "homepage-html", "v1");
  assert.equal((await site.get("/")).text, "one");
  assert.match(await newsstand.ok("ls", "--versioned"), /^homepage-html +v1$/m);
  assert.match(await newsstand.ok("ls", "--versioned", "homepage-html"), /^v2 +3 B .*\nv1 \(live\) +3 B/m);
  await newsstand.ok("rm", "--versioned", "homepage-html");
  assert.equal((await site.get("/")).status, 404);
});

test("settings come from JSON or TOML as people save them, and a bad file changes nothing", async (t) => {
  const site = await emptySite();
  const newsstand = tool(site);
  const dir = folder(t, {
    "a.json": '\ufeff{\r\n\t"plan": "paid"\r\n}\r\n',
    "b.toml": '\ufeff# Members\r\nplan = "free"\r\n\r\n[[routes]]\r\nprivate = true\r\npath = "/m/*"\r\n',
    "comma.json": '{\n"plan": "paid",\n}',
    "quote.toml": "\nplan = paid\n",
    "empty.toml": "\n",
    "typo.toml": 'plam = "paid"',
  });
  await newsstand.ok("settings", "set", join(dir, "a.json"));
  assert.equal(await newsstand.ok("settings", "get"), '{\n\t"plan": "paid"\n}\n');
  await newsstand.ok("settings", "set", join(dir, "b.toml"));
  assert.match(await newsstand.fails("settings", "set", join(dir, "comma.json")), /comma\.json.*trailing comma at line 3/);
  assert.match(await newsstand.fails("settings", "set", join(dir, "quote.toml")), /quote\.toml.*line 2/);
  assert.match(await newsstand.fails("settings", "set", join(dir, "typo.toml")), /typo\.toml.*plam/);
  assert.match(await newsstand.fails("settings", "set", join(dir, "empty.toml")), /empty\.toml is empty/);
  const settings = await newsstand.json("settings", "get");
  assert.equal(JSON.stringify(settings), '{"plan":"free","routes":[{"private":true,"path":"/m/*"}]}');
});

test("purge drops what it names from the origin cache", async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    response.writeHead(200, { "cache-control": "max-age=600", "cache-tag": `tag${request.url.at(-1)}` });
    response.end(`render ${origin.requests.length}`);
  });
  const site = await emptySite();
  await site.must("PUT", "settings", { origin: origin.origin });
  const visit = async () => {
    for (const path of ["/a", "/blog/b", "/c", "/d"]) await site.get(path);
    return origin.requests.splice(0).map((request) => request.url);
  };
  await visit();
  await tool(site, SECRETS.PUBLISH_TOKEN).ok("purge", "/a", "--prefix", "/blog/", "--tag", "tagc");
  assert.deepEqual(await visit(), ["/a", "/blog/b", "/c"]);
  await tool(site).ok("purge", "--everything");
  assert.ok((await visit()).includes("/d"));
  assert.equal((await tool(site)("purge", "--soft")).status, 2);
});

test("a session is made with its claims, listed, and revoked by id or by subject", async () => {
  const site = await emptySite();
  const newsstand = tool(site, SECRETS.APP_TOKEN);
  const whoIs = (token) => site.get("/_newsstand/session", { authorization: `Bearer ${token}` });
  const subject = "a+b&c@example.com";
  const first = await newsstand.json("session", "create", subject, "--ttl", "2h", "--claims", '{"tier": "gold"}');
  const second = await newsstand.json("session", "create", subject);
  assert.deepEqual((await whoIs(first.token)).json(), { subject, claims: { tier: "gold" }, expires: first.expires });
  assert.ok(Math.abs(first.expires - Date.now() / 1000 - 7200) < 120);

  const other = await newsstand.json("session", "create", "other");
  const listed = async (...args) => (await newsstand.json("session", "list", ...args)).sessions.map(({ id }) => id);
  assert.deepEqual(await listed(), [first.id, second.id, other.id].sort());
  assert.deepEqual(await listed("--subject", subject), [first.id, second.id].sort());
  assert.match(await newsstand.ok("session", "list"), /a\+b&c@example\.com +\S+Z +\{"tier":"gold"\}$/m);

  assert.equal(await newsstand.ok("session", "revoke", first.id), "Revoked 1 session.\n");
  assert.deepEqual([(await whoIs(first.token)).status, (await whoIs(second.token)).status], [401, 200]);
  await newsstand.ok("session", "revoke", "--subject", subject);
  assert.equal((await whoIs(second.token)).status, 401);

  const link = new URL((await newsstand.ok("session", "create", "u2")).trim().split("\n").at(-1));
  assert.equal((await site.get(link.pathname + link.search)).status, 303);
});

test("status and usage show the Worker's figures", async (t) => {
  const site = await startWorker(t);
  await site.publish({ "/a.html": "a", "/b.html": "b" });
  assert.match(await tool(site).ok("status"), /Release +1\nFiles +2\nLast change +holds everywhere within \d+ s/);
  assert.match(await tool(site).ok("usage"), /^today +[\d,]+ +3 +0 +0 +publishing 3\nfree quota +100,000 +1,000/m);
  assert.equal((await tool(site).json("usage")).days.length, 30);

  // One request in 32 is counted.
  await until(async () => {
    await Promise.all(Array.from({ length: 32 }, () => site.get("/typo?token=hush")));
    return (await site.must("GET", "usage")).today.not_found.length > 0;
  });
  const traffic = /^today +[\d,]+ +.*404: [\d,]+\nfree quota +100,000 *\n\nNOT FOUND TODAY +REQUESTS \(ESTIMATE\)\n\/typo +[\d,]+$/m;
  assert.match(await tool(site).ok("usage"), traffic);
});

test("status and repair --apply exit with 3 while a write is failing, and show the failure", async (t) => {
  const site = await emptySite();
  const pending_writes = [{ key: "index", failures: 2, error: "KV PUT failed: 500", retry_in_s: 4 }];
  const failing = { ...(await site.must("GET", "status")), healthy: false, window_s: null, pending_writes };
  const { status, stdout } = await tool(await startOrigin(t, (_request, response) => response.end(JSON.stringify(failing))))("status");
  assert.equal(status, 3);
  assert.match(stdout, /not healthy.*index in 4 s, after failure 2: KV PUT failed: 500/s);

  const findings = { missing: [], orphaned: [], damaged: ["index"], index_stale: true, applied: true };
  const relay = await startRelay(t, site, (call) => ({ status: 200, text: JSON.stringify(call === "GET status" ? failing : findings) }));
  const repair = await tool(relay)("repair", "--apply");
  assert.equal(repair.status, 3);
  assert.match(repair.stdout, /1 KV write still pending:\n {2}index \(KV PUT failed: 500\)\nThe repair is not finished/);
});

test("repair reports before it touches anything, and a publish then restores a lost file", async (t) => {
  const site = await startWorker(t);
  const [newsstand, kv, dir] = [tool(site), await site.kv(), folder(t, { "a.html": "a" })];
  await newsstand.ok("publish", dir);
  assert.match(await newsstand.ok("repair"), /agree/);

  const [{ name }] = (await kv.list({ prefix: "pack:" })).keys;
  await kv.delete(name);
  await kv.put("file:/stray.html-v1-00000000", "stray");
  const { status, stdout } = await newsstand("repair");
  assert.equal(status, 3);
  assert.match(stdout, /1 file missing from KV, or damaged:\n {2}\/a\.html.*1 orphaned key.*stray\.html.*Nothing was changed/s);
  assert.equal((await newsstand.json("publish", dir)).uploaded, 0);

  assert.match((await newsstand("repair", "--apply")).stdout, /publish them again/);
  assert.equal((await newsstand.json("publish", dir)).uploaded, 1);
  assert.equal((await site.get("/a")).text, "a");
});

test("completions and the version need no site", async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end());
  assert.match(await tool(origin, "").ok("completions", "bash"), /--upload-what-fits/);
  assert.match(await tool(origin, "").ok("--version"), /^newsstand \d+\.\d+\.\d+\+[0-9a-f]{12}\n$/);
  assert.equal(origin.requests.length, 0);
});
