// A refusal names its cause, changes nothing, and leaves the isolate running.
import assert from "node:assert/strict";
import test from "node:test";
import { SECRETS, sha256, startWorker } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";
import { assertProblem } from "./problem.mjs";

const OVER_25_MIB = Buffer.alloc((25 << 20) + 1);
/** The refusal must come before the body, which is never sent. */
const ANNOUNCED = { "content-length": `${OVER_25_MIB.length}` };
const ENTRY = { sha256: sha256("x"), size: 1 };
const INVALID = [400, "invalid"];
const TOO_LARGE = [413, "too-large"];

/** Each case is the call, then the status, the code and what the detail must name. */
const CASES = {
  "a path that is not UTF-8": [["PUT", "files/%ff.txt", "x"], ...INVALID, /UTF-8/],
  "a control character in a path": [["PUT", "files/a%00b", "x"], ...INVALID, /control/],
  "an encoded .. in a path": [["PUT", "files/a%2F..%2Fb", "x"], ...INVALID, /segment/],
  "a folder": [["PUT", "files/docs/", "x"], ...INVALID, /folder/],
  "a path under the API": [["PUT", "files/_newsstand/x", "x"], ...INVALID, /_newsstand/],
  "a path of 2,000 bytes": [["PUT", `files/${"a".repeat(2000)}`, "x"], ...INVALID, /1024|1,024/],
  "a name with a space": [["PUT", "versioned/a%20b", "x"], ...INVALID, /name/],
  "a name of 101 characters": [["PUT", `versioned/${"a".repeat(101)}`, "x"], ...INVALID, /100/],
  "a ttl that is not a number": [["PUT", "files/a.txt?ttl=soon", "x"], ...INVALID, /ttl/],
  "a negative ttl": [["PUT", "files/a.txt?ttl=-5", "x"], ...INVALID, /ttl/],
  "a ttl that overflows": [["PUT", "files/a.txt?ttl=18446744073709551615", "x"], ...INVALID, /ttl/],
  "an expiry in the past": [["PUT", "files/a.txt?expires=1000", "x"], ...INVALID, /expires/],
  "both ttl and expires": [["PUT", "files/a.txt?ttl=600&expires=2000000000", "x"], ...INVALID, /ttl/],
  "a malformed Content-Type": [
    ["PUT", "files/a.txt", "x", { "content-type": "not a type" }],
    ...INVALID,
    /content-type/i,
  ],
  "a file over 25 MiB": [["PUT", "files/a.bin", "", ANNOUNCED], ...TOO_LARGE, /25 MiB|26214400/],
  "the same with no length": [["PUT", "files/a.bin", OVER_25_MIB, { "transfer-encoding": "chunked" }], ...TOO_LARGE],
  "a value over 25 MiB": [["PUT", "versioned/a", "", ANNOUNCED], ...TOO_LARGE],
  "settings over their limit": [["PUT", "settings", { ignore_query: Array(11_000).fill("utm") }], ...TOO_LARGE],
  "JSON that is cut short": [["PUT", "settings", '{"plan": '], ...INVALID, /line 1/],
  "JSON that is not UTF-8": [["PUT", "config", Buffer.from('{"a":"\xff"}', "latin1")], ...INVALID],
  "JSON nested 10,000 deep": [["PUT", "config", `{"a":${"[".repeat(1e4)}${"]".repeat(1e4)}}`], ...INVALID],
  "an empty document": [["PUT", "settings", ""], ...INVALID],
  "an array for settings": [["PUT", "settings", "[]"], ...INVALID],
  "an array for config": [["PUT", "config", "[]"], ...INVALID, /object/],
  "an unknown setting": [["PUT", "settings", { orign: "https://origin.test" }], ...INVALID, /orign/],
  "an unknown member of a route": [
    ["PUT", "settings", { routes: [{ path: "/*", privat: true }] }],
    ...INVALID,
    /privat/,
  ],
  "an unknown plan": [["PUT", "settings", { plan: "gold" }], ...INVALID, /gold/],
  "an origin that is not a URL": [["PUT", "settings", { origin: "origin.test" }], ...INVALID, /origin/],
  "a route with no leading slash": [["PUT", "settings", { routes: [{ path: "blog/*" }] }], ...INVALID, /blog/],
  "a strict versioned route": [
    ["PUT", "settings", { routes: [{ path: "/", strict: true, versioned: "a" }] }],
    ...INVALID,
    /strict/,
  ],
  "a draft with no files member": [["POST", "drafts", {}], ...INVALID, /files/],
  "a draft with a relative path": [["POST", "drafts", { files: { "a.txt": ENTRY } }], ...INVALID, /a\.txt/],
  "a draft with a short hash": [["POST", "drafts", { files: { "/a": { ...ENTRY, sha256: "abc" } } }], ...INVALID],
  "a draft with a file over 25 MiB": [
    ["POST", "drafts", { files: { "/big": { ...ENTRY, size: 3e7 } } }],
    ...TOO_LARGE,
    /big/,
  ],
  "a line break in a stored header": [
    ["POST", "drafts", { files: { "/a": { ...ENTRY, headers: { "content-language": "en\r\nx: y" } } } }],
    ...INVALID,
    /content-language/i,
  ],
  "a commit of no draft": [["POST", "drafts/12345/commit"], 404, "not-found", /draft/],
  "a rollback to nothing": [["POST", "rollback", {}], ...INVALID, /release/],
  "a rollback to no release": [["POST", "rollback", { release: 999 }], 404, "not-found", /999/],
  "an unknown route": [["GET", "flies"], 404, "not-found"],
  "a method that the route lacks": [["DELETE", "settings"], 405, "method"],
};

test("bad input is refused", async (t) => {
  const site = await startWorker(t, { entry: PROBE });
  await site.must("PUT", "files/a.txt", "kept");
  const state = () => Promise.all(["files", "versioned", "settings", "config"].map((route) => site.must("GET", route)));
  const before = await state();
  await probe(site);

  for (const [name, [call, ...problem]] of Object.entries(CASES)) {
    await t.test(name, async () => assertProblem(await site.api(...call), ...problem));
  }

  await t.test("a missing or wrong token", async () => {
    const token = SECRETS.ADMIN_TOKEN;
    for (const authorization of [
      undefined,
      "Bearer",
      token,
      `Basic ${token}`,
      `Bearer ${token}0`,
      `Bearer ${token.slice(0, -1)}`,
    ]) {
      const reply = await site.api("PUT", "files/a.txt", "x", { authorization });
      assertProblem(reply, 401, "unauthorized");
      assert.match(reply.headers["www-authenticate"], /^Bearer/);
      assert.ok(!reply.text.includes(token.slice(0, -1)));
    }
  });

  await t.test("a visitor's malformed path or range", async () => {
    for (const path of ["/%", "/%ff%fe", "/%00", "/..%2f..%2findex", "/index", `/${"a/".repeat(4000)}`]) {
      assert.ok([400, 404].includes((await site.get(path)).status), path);
    }
    for (const range of ["bytes=", "bytes=-", "bytes=3-1", "bytes=-0", "bytes=99999999999999999999-", "bytes=é"]) {
      assert.ok([200, 416].includes((await site.get("/a.txt", { range })).status), range);
    }
  });

  assert.deepEqual((await probe(site)).writes, []);
  assert.deepEqual(await state(), before);
  assert.deepEqual(
    site.logs.filter((line) => /panic|RuntimeError/.test(line)),
    [],
  );
});

for (const [state, ADMIN_TOKEN] of [
  ["not set", undefined],
  ["empty", ""],
]) {
  test(`while ADMIN_TOKEN is ${state}, the API refuses and says so, and pages are served`, async (t) => {
    const site = await startWorker(t, { secrets: { ADMIN_TOKEN } });
    for (const authorization of [undefined, "Bearer ", "Bearer undefined", `Bearer ${SECRETS.PUBLISH_TOKEN}`]) {
      assertProblem(await site.api("PUT", "files/a.txt", "x", { authorization }), 503, "unconfigured", /ADMIN_TOKEN/);
    }
    const kv = await site.kv();
    await kv.put("homepage-html-v1", "by hand");
    await kv.put("homepage-html-version", "v1");
    assert.equal((await site.get("/")).text, "by hand");
  });
}
