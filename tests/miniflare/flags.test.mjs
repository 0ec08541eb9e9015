// Config and flags over HTTP, with OpenFeature's own providers.
import assert from "node:assert/strict";
import test from "node:test";
import { OFREPProvider } from "@openfeature/ofrep-provider";
import { OpenFeature } from "@openfeature/server-sdk";
import { build } from "esbuild";
import { NEEDS_BROWSER, ROOT, SECRETS, launchBrowser, startOrigin, startWorker, until } from "./harness.mjs";

const flag = (more) => ({ state: "ENABLED", variants: { on: true, off: false }, defaultVariant: "on", ...more });
const onlyFor = (rule, more) => flag({ defaultVariant: "off", targeting: { if: [rule, "on"] }, ...more });
const PUBLIC = { metadata: { public: true } };
const CONFIG = {
  $evaluators: { testers: { in: [{ var: "targetingKey" }, ["ann"]] } },
  flags: {
    beta: onlyFor({ $ref: "testers" }, PUBLIC),
    gold: onlyFor({ "==": [{ var: "tier" }, "gold"] }, PUBLIC),
    retired: flag({ state: "DISABLED", ...PUBLIC }),
    "é hidden": flag(),
    limit: 25,
  },
  payments: { url: "https://pay.test" },
};

const evaluate = (site, key, context, headers) => site.api("POST", `ofrep/v1/evaluate/flags${key}`, { context }, headers);
const ANONYMOUS = { authorization: undefined };

test("evaluation", async (t) => {
  const site = await startWorker(t);
  assert.deepEqual((await evaluate(site, "", {})).json(), { flags: [] });
  await site.must("PUT", "config", CONFIG);

  await t.test("the server provider reads flags and constants", async (t) => {
    const headers = [["authorization", `Bearer ${SECRETS.APP_TOKEN}`]];
    await OpenFeature.setProviderAndWait(new OFREPProvider({ baseUrl: `${site.url}_newsstand`, headers }));
    t.after(() => OpenFeature.close());
    const client = OpenFeature.getClient();
    const { value, variant, reason, flagMetadata } = await client.getBooleanDetails("beta", false, { targetingKey: "ann" });
    assert.deepEqual([value, variant, reason, flagMetadata], [true, "on", "TARGETING_MATCH", { public: true }]);
    assert.equal(await client.getBooleanValue("beta", true, { targetingKey: "bob" }), false);
    assert.equal(await client.getBooleanValue("é hidden", false), true);
    assert.equal(await client.getBooleanValue("retired", false), false);
    assert.equal(await client.getNumberValue("limit", 0), 25);
    assert.deepEqual(await client.getObjectValue("payments", {}), CONFIG.payments);
    assert.equal((await client.getStringDetails("limit", "")).errorCode, "TYPE_MISMATCH");
    assert.equal((await client.getBooleanDetails("absent", false)).errorCode, "FLAG_NOT_FOUND");
    assert.equal((await client.getBooleanDetails("beta", false, { targetingKey: 7 })).errorCode, "INVALID_CONTEXT");
  });

  await t.test("with no token only public flags exist, and a wrong token is refused", async () => {
    assert.deepEqual((await evaluate(site, "", {}, ANONYMOUS)).json().flags.map(({ key }) => key), ["beta", "gold", "retired"]);
    assert.equal((await evaluate(site, "/limit", {}, ANONYMOUS)).status, 404);
    assert.equal((await evaluate(site, "/beta", {}, { authorization: "Bearer wrong" })).status, 401);
  });

  await t.test("a bulk answer is 304 until it would differ", async () => {
    const known = { "if-none-match": (await evaluate(site, "", { targetingKey: "bob" })).headers.etag };
    const same = await evaluate(site, "", { targetingKey: "eve" }, known);
    assert.deepEqual([same.status, same.text], [304, ""]);
    assert.equal((await evaluate(site, "", { targetingKey: "ann" }, known)).status, 200);
  });

  await t.test("a session overrides what the request claims", async () => {
    const { login_url } = await site.must("POST", "sessions", { subject: "ann", ttl: 600, claims: { tier: "tin" } });
    const link = new URL(login_url, site.url);
    const cookie = (await site.get(link.pathname + link.search)).headers["set-cookie"][0].split(";")[0];
    const { flags } = (await evaluate(site, "", { targetingKey: "bob", tier: "gold" }, { ...ANONYMOUS, cookie })).json();
    assert.deepEqual(flags.map(({ value }) => value), [true, false, undefined]);
  });

  await t.test("a context past its limits is refused", async () => {
    const deep = await evaluate(site, "/beta", { a: JSON.parse("[".repeat(70) + "]".repeat(70)) });
    assert.deepEqual([deep.status, deep.json().errorCode], [400, "INVALID_CONTEXT"]);
    assert.equal((await evaluate(site, "/beta", { a: "x".repeat(17_000) })).status, 413);
  });

  await t.test("the web provider follows a change, from the site and from another origin", NEEDS_BROWSER, async (t) => {
    const contents = `export { OpenFeature } from "@openfeature/web-sdk"; export * from "@openfeature/ofrep-web-provider";`;
    const bundle = await build({ stdin: { contents, resolveDir: ROOT }, bundle: true, write: false, globalName: "sdk" });
    const other = await startOrigin(t, (_, response) => response.end("another site"));
    const [browser] = await Promise.all([launchBrowser(t), site.publish({ "/index.html": "<p>this site" })]);
    const pages = [];
    for (const url of [site.url, other.url]) {
      const page = await browser.newPage();
      await page.goto(url.href);
      await page.addScriptTag({ content: bundle.outputFiles[0].text });
      // A 304 shows that the provider could read the ETag, and send it back.
      const revalidated = page.waitForResponse((response) => response.status() === 304);
      await page.evaluate((baseUrl) => {
        const { OpenFeature, OFREPWebProvider } = window.sdk;
        return OpenFeature.setProviderAndWait(new OFREPWebProvider({ baseUrl, pollInterval: 200 }), { targetingKey: "ann" });
      }, `${site.url}_newsstand`);
      await revalidated;
      pages.push((key) => page.evaluate((key) => window.sdk.OpenFeature.getClient().getBooleanDetails(key, false), key));
    }
    for (const read of pages) {
      assert.equal((await read("beta")).value, true);
      assert.equal((await read("retired")).reason, "DISABLED");
      assert.equal((await read("é hidden")).errorCode, "FLAG_NOT_FOUND");
    }
    await site.must("PUT", "config", { ...CONFIG, $evaluators: { testers: false } });
    for (const read of pages) await until(async () => (await read("beta")).variant === "off");
  });
});

test("a flag turns itself off", async (t) => {
  const site = await startWorker(t);
  const expires = Math.floor(Date.now() / 1000) + 3;
  await site.must("PUT", "config", { flags: { brief: flag({ metadata: { expires } }), lasting: flag({ metadata: { expires: expires + 3600 } }) } });
  await until(async () => (await evaluate(site, "/brief", {})).json().reason === "DISABLED");
  assert.ok(Date.now() >= expires * 1000);
  assert.equal((await evaluate(site, "/lasting", {})).json().value, true);
});

test("the deepest rule runs, and a runaway one fails without harm", async (t) => {
  const site = await startWorker(t);
  const deep = Array.from({ length: 60 }).reduce((rule) => ({ "!!": rule }), { var: "list" });
  const doubling = { reduce: [{ var: "list" }, { cat: [{ var: "accumulator" }, { var: "accumulator" }] }, "x"] };
  await site.must("PUT", "config", { flags: { deep: { state: "ENABLED", variants: { true: 1 }, targeting: deep }, runaway: onlyFor(doubling) } });
  const context = { list: Array(100).fill(0) };
  assert.match((await evaluate(site, "/runaway", context)).json().errorDetails, /too much/);
  assert.equal((await evaluate(site, "/deep", context)).json().value, 1);
});

test("editing", async (t) => {
  const site = await startWorker(t);
  const limit = async () => (await evaluate(site, "/limit", {})).json().value;
  const first = await site.must("PUT", "config", '\uFEFF{\r\n\t"limit": 1\r\n}');

  await t.test("a bad config is refused with the reason, and the live one stays", async () => {
    for (const [config, status, detail] of [
      [{ flags: { beta: flag({ defaultVariant: "of" }) } }, 400, /"beta".*"of"/],
      [{ flags: { beta: onlyFor({ matches: [] }) } }, 400, /"beta".*"matches"/],
      [{ flags: { beta: onlyFor({ $ref: "a" }) }, $evaluators: { a: { "!": { $ref: "a" } } } }, 400, /"beta".*itself/],
      ['{\n"limit": 2,\n}', 400, /line 3/],
      [{ limit: "x".repeat(256 * 1024) }, 413, /limit/],
    ]) {
      const reply = await site.api("PUT", "config", config);
      assert.equal(reply.status, status);
      assert.match(reply.json().detail, detail);
    }
    assert.equal(await limit(), 1);
  });

  await t.test("of two edits to the same config, one is told to start again", async () => {
    const read = { "if-match": (await site.api("GET", "config")).headers.etag };
    const replies = await Promise.all([2, 3].map((limit) => site.api("PUT", "config", { limit }, read)));
    assert.deepEqual(replies.map(({ status }) => status).sort(), [200, 412]);
    assert.equal(await limit(), replies[0].status === 200 ? 2 : 3);
  });

  await t.test("an earlier config can be read and restored", async () => {
    const { configs } = await site.must("GET", "config/history");
    assert.deepEqual(configs.slice(1).map(({ revision }) => revision), [first.revision]);
    assert.deepEqual(await site.must("GET", `config/${first.revision}`), { limit: 1 });
    const { revision } = await site.must("POST", "rollback", { config: first.revision });
    assert.ok(revision > configs[0].revision);
    assert.equal(await limit(), 1);
    assert.equal((await site.api("POST", "rollback", { config: 1 })).status, 404);
  });
});
