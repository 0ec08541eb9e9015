// Requests a second from a warm isolate, for each kind of answer at one URL.
import assert from "node:assert/strict";
import { SECRETS, startOrigin, startWorker } from "../tests/miniflare/harness.mjs";
import { CONNECTIONS, alternate, load, median, ratioWithRange, table, timeOf, whole } from "./measure.mjs";
import { PAGE } from "./peers.mjs";

const CHECKOUT = {
  state: "ENABLED",
  variants: { old: "old", new: "new" },
  defaultVariant: "old",
  targeting: {
    if: [
      { ends_with: [{ var: "email" }, "@example.com"] },
      {
        fractional: [
          ["new", 50],
          ["old", 50],
        ],
      },
      null,
    ],
  },
};

const SPLIT = {
  state: "ENABLED",
  variants: { a: "a", b: "b" },
  defaultVariant: "a",
  targeting: { fractional: ["a", "b"].map((variant) => [variant, 50]) },
};

/** @param {import("./measure.mjs").Bench} bench */
export async function answers({ scope, effort: { rounds, seconds } }) {
  const site = await startWorker(scope, { others: 1 });
  const [visitor] = site.others;
  const { origin, requests } = await startOrigin(scope, (_, response) =>
    response.setHeader("content-type", "text/html").end(PAGE),
  );
  const routes = [
    { path: "/", versioned: "homepage-html" },
    { path: "/post", ttl: 86_400 },
    { path: "/split", flag: "split", variants: { b: { rewrite: "/page" } } },
  ];
  await site.must("PUT", "settings", { origin, routes });
  await site.must("PUT", "config", { flags: { checkout: CHECKOUT, split: SPLIT } });
  await site.must("PUT", "versioned/homepage-html", PAGE);
  await site.must("PUT", "files/page.html", PAGE);
  await site.must("PUT", "files/split.html", PAGE);

  for (const path of ["/page", "/post", "/split", "/"]) await timeOf(visitor, path, PAGE);
  const unchanged = { "if-none-match": String((await visitor.get("/page")).headers.etag) };
  assert.equal((await visitor.get("/page", unchanged)).status, 304);
  const context = JSON.stringify({ context: { targetingKey: "reader-1", email: "reader@example.com" } });
  const flag = "ofrep/v1/evaluate/flags/checkout";
  assert.notEqual((await visitor.must("POST", flag, context)).reason, "DEFAULT");

  const kinds = [
    { label: "The same file, for 1,000 visitors with cookies", path: "/page", script: "visitors.lua" },
    { label: "A 50/50 flag route, for those visitors", path: "/split", script: "visitors.lua" },
    { label: "Origin-cache hit", path: "/post" },
    { label: "Versioned homepage", path: "/" },
    { label: "304", path: "/page", headers: unchanged },
    {
      label: "Flag evaluation, with targeting and a split",
      path: `/_newsstand/${flag}`,
      headers: { authorization: `Bearer ${SECRETS.APP_TOKEN}` },
      script: "post.lua",
      args: [context],
    },
  ];
  const rivals = [{ path: "/page" }, ...kinds].map((kind) => ({ ...kind, url: new URL(kind.path, visitor.url) }));
  const figures = await alternate(rounds, rivals, async (rival) => (await load(rival.url, { ...rival, seconds })).rate);
  const [file, ...others] = figures;
  assert.equal(requests.length, 1, "every request for the origin's page but the first was a hit");

  table(`A warm 30 kB page: medians of ${rounds} alternating rounds of ${seconds} s, on ${CONNECTIONS} connections.`, [
    ["Answer", "Requests a second", "Over a warm file"],
    ["A file", whole(median(file)), ""],
    ...kinds.map(({ label }, n) => [label, whole(median(others[n])), ratioWithRange(others[n], file)]),
  ]);
}
