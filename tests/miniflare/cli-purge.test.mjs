// A purge as people type it reaches the pages that they mean, or is refused.
import assert from "node:assert/strict";
import test from "node:test";
import { tool } from "./cli.mjs";
import { startWorker } from "./harness.mjs";
import { WINDOW_S, startShield } from "./rig.mjs";

test("patterns, lists, trailing slashes and rewritten paths purge what was meant, and no more", async (t) => {
  const paths = ["/news/", "/news/1", "/a", "/b", "/a,/b", "/a%20b", "/latest", "/shop/hat", "/home", "/other"];
  const routes = [{ path: "/*", ttl: 86_400 }, { path: "/home", flag: "home", variants: { b: { rewrite: "/home-b" } } }];
  let edition = 0;
  const { site } = await startShield(t, { plan: "paid", routes }, () => ({ body: `${edition}` }));
  await site.must("PUT", "config", { home: "b" });
  await site.publish({ "/_redirects": "/latest /posts/9 200\n/shop/* /store/:splat 200\n" });
  const renewed = async () => {
    const texts = await Promise.all(paths.map(async (path) => (await site.get(path)).text));
    return paths.filter((_, n) => texts[n] === `${edition}`);
  };
  await site.advance(WINDOW_S);
  assert.deepEqual(await renewed(), paths);

  for (const [args, covered] of [
    [["/news/*"], ["/news/", "/news/1"]],
    [["--prefix", "/news/*"], ["/news/", "/news/1"]],
    [["/a, /b"], ["/a", "/b"]],
    [["/a,/b"], ["/a", "/b", "/a,/b"]],
    [["/a b"], ["/a%20b"]],
    [["/news"], ["/news/"]],
    [["/b/"], ["/b"]],
    [["https://example.com/latest"], ["/latest"]],
    [["--prefix", "/shop/"], ["/shop/hat"]],
    [["/home"], ["/home"]],
  ]) {
    await site.advance(WINDOW_S);
    edition++;
    await tool(site).ok("purge", ...args);
    assert.deepEqual(await renewed(), covered, args.join(" "));
  }
});

test("a site with no cache refuses a purge, until an origin is set through any isolate", async (t) => {
  const site = await startWorker(t, { others: 1 });
  assert.match(await tool(site).fails("purge", "/a"), /nothing to purge: the settings name no origin/);
  await site.others[0].must("PUT", "settings", { origin: "https://origin.example.com" });
  assert.match(await tool(site).ok("purge", "/a"), /^Purged/);
});
