// Previews and scheduled releases, from the tool.
import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { asFormat1, folder, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { SECRETS, startWorker } from "./harness.mjs";
import { startRig } from "./rig.mjs";

const utc = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
const inAnHour = (site) => Math.floor(site.now() / 1000) + 3600;

/** What the holder of a preview's link gets at `path`. */
async function previewed(site, url, path) {
  const { pathname, search } = new URL(url);
  const cookie = [(await site.get(pathname + search)).headers["set-cookie"]].flat().map((it) => it.split(";")[0]);
  return (await site.get(path, { cookie: cookie.join("; ") })).text;
}

test("a preview keeps its link, changes nothing live, and is promoted once even if the answer is lost", async (t) => {
  const site = await startWorker(t);
  const newsstand = tool(site, SECRETS.PUBLISH_TOKEN);
  await site.publish({ "/a.txt": "live" });
  const first = await newsstand.json("publish", folder(t, { "a.txt": "one" }), "--preview", "pr-12");
  assert.deepEqual([first.release, first.changed, first.writes], [null, ["/a.txt"], 1]);
  const printed = await newsstand.ok("publish", folder(t, { "a.txt": "two" }), "--preview", "pr-12", "-m", "Reword");
  assert.equal(printed.trim().split("\n").at(-1), first.url);
  await newsstand.ok("publish", folder(t, { "a.txt": "dry" }), "--preview", "pr-12", "--dry-run");
  assert.equal(await newsstand.ok("drafts", "preview", "pr-12"), `${first.url}\n`);
  assert.deepEqual([await previewed(site, first.url, "/a.txt"), (await site.get("/a.txt")).text], ["two", "live"]);
  assert.match(await newsstand.ok("drafts"), /^DRAFT.*\npr-12 +\S+Z +site +1 +preview +Reword\n$/);

  const commits = () => relay.calls.filter((call) => call.endsWith("/commit")).length;
  const relay = await startRelay(t, site, (_call, pass) => (commits() === 1 ? pass().then(() => null) : pass()));
  assert.equal(await tool(relay).ok("promote", "pr-12"), "Published pr-12 as release 2: 0 added, 1 changed, 0 removed.\n");
  assert.deepEqual([commits(), (await site.get("/a.txt")).text], [2, "two"]);
  assert.match(await newsstand.fails("promote", "pr-12"), /pr-12 went live on .* as release 2/);
});

test("a scheduled publish waits for its time, and a discarded one never comes", async (t) => {
  const site = await startRig(t);
  const [newsstand, at] = [tool(site), inAnHour(site)];
  await site.publish({ "/a.txt": "before" });
  const scheduled = await newsstand.json("publish", folder(t, { "a.txt": "launch" }), "--at", utc(at));
  assert.deepEqual([scheduled.release, scheduled.at, scheduled.everywhere_by], [null, at, null]);
  await site.advance(2);
  const printed = await newsstand.ok("publish", folder(t, { "a.txt": "cancelled" }), "--at", at + 60);
  const [, id] = /drafts discard (\w+)`/.exec(printed);
  assert.match(await newsstand.ok("drafts", "list"), new RegExp(`^${id} .* live at ${utc(at + 60)}$`, "m"));
  assert.match(await newsstand.ok("drafts", "discard", id), /Its release at .* is cancelled/);

  await site.advance(3000);
  assert.equal((await site.get("/a.txt")).text, "before");
  await site.advance(1000);
  assert.equal((await site.get("/a.txt")).text, "launch");
  assert.deepEqual(await newsstand.json("drafts"), { drafts: [] });
});

test("promote --at tells of short notice, and warns of a release that the draft will undo", async (t) => {
  const site = await startRig(t);
  await tool(site).ok("publish", folder(t, { "a.txt": "draft" }), "--preview", "launch");
  await site.advance(5);
  await site.publish({ "/a.txt": "hotfix" });
  const { stdout, stderr } = await tool(site)("promote", "launch", "--at", Math.floor(site.now() / 1000) + 60);
  assert.match(stdout, /^Scheduled for .*1 changed.*\n.*as late as .*\n.*drafts discard launch/);
  assert.match(stderr, /^warning: .*\/a\.txt/);
  await site.advance(61);
  assert.equal((await site.get("/a.txt")).text, "draft");
});

test("put --at changes one file in its own source, with its headers, and its ttl runs from then", async (t) => {
  const site = await startRig(t);
  const at = inAnHour(site);
  await site.publish({ "/a.txt": "old", "/b.txt": "b" });
  const file = join(folder(t, { "a.txt": "new" }), "a.txt");
  await tool(site).ok("put", file, "--at", at, "--ttl", "2h", "--content-language", "nl");
  const piped = tool(site)("put", "-", "/a", "--at", at);
  piped.child.stdin.end("piped");
  assert.equal((await piped).status, 0);
  assert.match(await tool(site).fails("put", file, "--at", at, "--expires", at), /later than --at/);
  assert.deepEqual([(await site.get("/a.txt")).text, (await site.get("/a")).status], ["old", 404]);

  await site.advance(3601);
  const { text, headers } = await site.get("/a.txt");
  assert.deepEqual([text, headers["content-language"], (await site.get("/a")).text], ["new", "nl", "piped"]);
  const files = (await tool(site).json("ls")).files.map(({ path, source, expires }) => [path, source, expires]);
  assert.deepEqual(files, [["/a", "api", null], ["/a.txt", "site", at + 7200], ["/b.txt", "site", null]]);
});

test("a time is local unless it has an offset, is echoed in both, and is refused before any request", async (t) => {
  const site = await emptySite();
  const relay = await startRelay(t, site);
  const file = join(folder(t, { "a.txt": "a" }), "a.txt");
  const day = utc(Math.floor(Date.now() / 1000) + 3 * 86_400).slice(0, 10);
  const inIndia = tool(relay, undefined, { TZ: "IST-5:30" });
  for (const time of [`${day} 09:00`, `${day}T09:00:00`, `${day}T04:30+01:00`, `${day}T03:30:00Z`]) {
    assert.ok((await inIndia.ok("put", file, "--at", time)).includes(`${day} 09:00:00 +05:30 (${day}T03:30:00Z)`), time);
  }

  relay.calls.length = 0;
  const inEurope = tool(relay, undefined, { TZ: "CET-1CEST,M3.5.0,M10.5.0/3" });
  for (const [time, reason] of [
    ["2020-01-01T00:00Z", /has passed/],
    [Date.now(), /a year ahead.*Unix seconds/],
    ["tomorrow", /expected a time such as/],
    ["2030-03-31 02:30", /skipped or repeated/],
    ["2030-10-27 02:30", /skipped or repeated/],
  ]) {
    const { status, stderr } = await inEurope("put", file, "--at", time);
    assert.equal(status, 2);
    assert.match(stderr, reason);
  }
  assert.deepEqual(relay.calls, []);
});

test("a Worker of format 1 is never sent a schedule or a preview, which it would publish at once", async (t) => {
  const relay = await startRelay(t, await emptySite(), asFormat1);
  const dir = folder(t, { "a.txt": "a" });
  for (const option of [["--at", Math.floor(Date.now() / 1000) + 3600], ["--preview", "pr-1"]]) {
    assert.match(await tool(relay).fails("publish", dir, ...option), /need a newer Worker/);
  }
  assert.match(await tool(relay).fails("get", "/a.txt", "--release", 1), /need a newer Worker/);
  assert.deepEqual(new Set(relay.calls), new Set(["GET status"]));
});
