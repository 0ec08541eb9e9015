// Flags over HTTP, with OpenFeature's own providers.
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

test("evaluation", async (t) => {
  const site = await startWorker(t);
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

  await t.test("a context that is nested too deep is refused", async () => {
    const deep = await evaluate(site, "/beta", { a: JSON.parse("[".repeat(70) + "]".repeat(70)) });
    assert.deepEqual([deep.status, deep.json().errorCode], [400, "INVALID_CONTEXT"]);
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

  await t.test("the deepest rule runs on the wasm's stack, and a runaway one fails without harm", async () => {
    const deep = Array.from({ length: 60 }).reduce((rule) => ({ "!!": rule }), { var: "list" });
    const doubling = { reduce: [{ var: "list" }, { cat: [{ var: "accumulator" }, { var: "accumulator" }] }, "x"] };
    await site.must("PUT", "config", { flags: { deep: { state: "ENABLED", variants: { true: 1 }, targeting: deep }, runaway: onlyFor(doubling) } });
    const context = { list: Array(100).fill(0) };
    assert.match((await evaluate(site, "/runaway", context)).json().errorDetails, /too much/);
    assert.equal((await evaluate(site, "/deep", context)).json().value, 1);
  });
});
