// A namespace that something other than this Writer has written to: another deployment, or wrangler.
import assert from "node:assert/strict";
import test from "node:test";
import { tool } from "./cli.mjs";
import { assertProblem } from "./problem.mjs";
import { WINDOW_S, startRig } from "./rig.mjs";

const MEMBERS = { routes: [{ path: "/members/*", private: true }] };

async function copy(from, to) {
  const [source, target] = [await from.kv(), await to.kv()];
  for (const { name, metadata } of (await source.list()).keys) {
    await target.put(name, Buffer.from(await source.get(name, "arrayBuffer")), { metadata });
  }
  await to.advance(WINDOW_S);
}

async function startOld(t) {
  const old = await startRig(t);
  await old.must("PUT", "settings", MEMBERS);
  await old.publish({ "/a.txt": "a", "/members/s.txt": "secret" });
  return old;
}

test("a Writer with no changes of its own adopts a site that arrives later, and can end its sessions", async (t) => {
  const [old, site] = [await startOld(t), await startRig(t)];
  const [first, second, third] = await Promise.all(
    ["u1", "u2", "u3"].map((subject) => old.must("POST", "sessions", { subject })),
  );
  await site.must("GET", "status");
  await old.settle();
  await copy(old, site);
  await site.must("PUT", "files/b.txt", "b");
  assert.deepEqual([(await site.get("/a.txt")).text, (await site.get("/members/s.txt")).status], ["a", 401]);

  assert.equal((await site.must("DELETE", "sessions?subject=u1")).revoked, 1);
  await site.must("DELETE", `sessions/${second.id}`);
  await site.advance(WINDOW_S);
  const status = async ({ token }) => (await site.get("/members/s.txt", { authorization: `Bearer ${token}` })).status;
  assert.deepEqual(await Promise.all([first, second, third].map(status)), [401, 401, 200]);
});

test("a Writer with changes of its own leaves another's index alone until it is told to adopt it", async (t) => {
  const site = await startRig(t);
  await site.must("PUT", "files/own.txt", "own");
  await site.advance(WINDOW_S);
  await copy(await startOld(t), site);
  const theirs = await (await site.kv()).get("index");

  assertProblem(await site.api("PUT", "files/b.txt", "b"), 409, "conflict", /repair --adopt/);
  assertProblem(await site.api("POST", "repair", { apply: true }), 409, "conflict", /repair --adopt/);
  assert.equal(await (await site.kv()).get("index"), theirs);
  assert.equal((await tool(site)("status", "--strict")).status, 3);

  assert.match((await tool(site)("repair", "--adopt")).stdout, /^Adopted/);
  await site.must("PUT", "files/b.txt", "b");
  assert.deepEqual([(await site.get("/a.txt")).text, (await site.get("/members/s.txt")).status], ["a", 401]);
});

test("an edit builds on a config that was written by hand, and never on nonsense", async (t) => {
  const site = await startRig(t);
  await site.must("PUT", "config", { limit: 25 });
  for (const [written, beta] of [
    ['{"limit": 99}', "1"],
    ["{not json", "2"],
  ]) {
    await site.advance(WINDOW_S);
    await (await site.kv()).put("config", written);
    await site.must("PATCH", "flags/beta", { value: beta });
    const { flags } = await site.must("GET", "flags");
    assert.deepEqual(Object.fromEntries(flags.map(({ key, json }) => [key, json])), { limit: "99", beta });
  }
});
