// Every command that takes a path takes its page's address too.
import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { folder, tool } from "./cli.mjs";
import { startWorker } from "./harness.mjs";

test("a page's address", async (t) => {
  const site = await startWorker(t);
  const newsstand = tool(site);
  const whole = (path) => site.url.origin + path;
  const others = { "/index.html": "home", "/café/index.html": "café", "/a b.txt": "spaced", "/100%41.txt": "percent" };
  await site.must("PUT", "settings", { not_found_handling: "single-page-application" });
  await site.publish({ ...others, "/pricing.html": "$10\n", "/gone.html": "gone" });
  await site.publish({ ...others, "/pricing.html": "$12\n" });

  await t.test("names its file for get, ls, log and diff, and a path that is a file's wins", async () => {
    for (const [address, text] of [
      ["/pricing", "$12\n"],
      [whole("/pricing?utm=1#plans"), "$12\n"],
      [whole(""), "home"],
      ["/caf%C3%A9/", "café"],
      ["café", "café"],
      ["/a%20b.txt", "spaced"],
      ["/100%41.txt", "percent"],
      [whole("/100%2541.txt"), "percent"],
    ]) {
      assert.equal(await newsstand.ok("get", address), text, address);
    }
    assert.deepEqual((await newsstand.json("ls", "/caf%C3%A9/")).files.map(({ path }) => path), ["/café/index.html"]);
    assert.deepEqual(await newsstand.json("log", "/pricing"), await site.must("GET", "history/pricing.html"));
    assert.match(await newsstand.ok("log", whole("/gone")), /^2 .* removed .*\n1 .* added /m);
    assert.match(await newsstand.ok("diff", 1, whole("/pricing")), /^-\$10\n\+\$12$/m);
  });

  await t.test("is restored by rollback, although the page is gone", async () => {
    assert.match(await newsstand.ok("rollback", 1, "--path", whole("/gone")), /^Rolled back \/gone\.html to release 1/);
    assert.equal((await site.get("/gone")).text, "gone");
  });

  await t.test("is replaced by put only with HTML", async () => {
    const dir = folder(t, { "new.html": "$15", "data.json": "{}" });
    assert.match(await newsstand.ok("put", join(dir, "new.html"), whole("/pricing")), /^Published \/pricing\.html as v3/);
    assert.match(await newsstand.ok("put", join(dir, "data.json"), "/a%20b.txt"), /^Published \/a b\.txt as v2/);
    assert.match(await newsstand.ok("put", join(dir, "data.json"), "/gone"), /^Published \/gone as /);
    assert.match(await newsstand.notices("put", join(dir, "data.json"), "/c%20d"), /exactly as typed\. If you meant \/c d/);
  });

  await t.test("is deleted by rm, which never takes the fallback page for it", async () => {
    assert.match(await newsstand.ok("rm", whole("/pricing")), /^Deleted \/pricing\.html in release/);
    assert.match(await newsstand.fails("rm", "/mistyped"), /\/mistyped/);
    await newsstand.fails("rm", "");
    await site.must("PUT", "files/_redirects", "/latest /gone.html 200");
    assert.match(await newsstand.fails("rm", "/latest"), /^\/latest is not a file\. .*\/gone\.html/);
    assert.match(await newsstand.notices("log", "/latest"), /\/gone\.html/);
    assert.equal((await site.get("/")).text, "home");
  });
});
