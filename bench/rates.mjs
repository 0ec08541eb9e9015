// Requests a second from a warm isolate: beside the alternatives, and for each kind of answer.
import assert from "node:assert/strict";
import { SECRETS, startOrigin, startWorker } from "../tests/miniflare/harness.mjs";
import { CONNECTIONS, alternate, load, median, ratioWithRange, table, timeOf, whole } from "./measure.mjs";
import { PAGE, clientOf, peer, seedPeers, staticAssets } from "./peers.mjs";

/** Each peer's name and label. */
const PEERS = [
  ["kv-asset-handler", "`@cloudflare/kv-asset-handler`"],
  ["pointer-then-value", "Pointer then value, on every request"],
  ["static-assets", "Miniflare's Static Assets"],
  // The closest rival runs next to newsstand, so that the machine has the least time to drift.
  ["bare", "Bare JavaScript, from memory"],
];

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
export async function rates({ scope, effort: { rounds, seconds } }) {
  const workers = PEERS.map(([name]) => (name === "static-assets" ? staticAssets(scope) : peer(name)));
  const site = await startWorker(scope, { workers, others: 1 });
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
  await seedPeers(site);

  const peers = await Promise.all(PEERS.map(([name]) => clientOf(site, name)));
  for (const client of peers) await timeOf(client, "/", PAGE);
  for (const path of ["/page", "/post", "/split", "/"]) await timeOf(visitor, path, PAGE);
  const unchanged = { "if-none-match": String((await visitor.get("/page")).headers.etag) };
  assert.equal((await visitor.get("/page", unchanged)).status, 304);
  const context = JSON.stringify({ context: { targetingKey: "reader-1", email: "reader@example.com" } });
  const flag = "ofrep/v1/evaluate/flags/checkout";
  assert.notEqual((await visitor.must("POST", flag, context)).reason, "DEFAULT");

  const kinds = [
    { label: "The same file, for 1,000 visitors with cookies", path: "/page", script: "visitors.lua" },
    { label: "A 50/50 flag route, for those visitors", path: "/split", script: "visitors.lua" },
    { label: "A file by URLs that never repeat", path: "/page", script: "campaign.lua" },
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
  const rivals = [
    ...peers.map(({ url }) => ({ url })),
    ...[{ path: "/page" }, ...kinds].map((kind) => ({ ...kind, url: new URL(kind.path, visitor.url) })),
  ];
  const figures = await alternate(rounds, rivals, async (rival) => (await load(rival.url, { ...rival, seconds })).rate);
  const [file, ...others] = figures.slice(PEERS.length);
  assert.equal(requests.length, 1, "every request for the origin's page but the first was a hit");

  table(`A warm 30 kB page: medians of ${rounds} alternating rounds of ${seconds} s, on ${CONNECTIONS} connections.`, [
    ["Served by", "Requests a second", "newsstand's rate over it"],
    ["newsstand, a file", whole(median(file)), ""],
    ...PEERS.map(([, label], n) => [label, whole(median(figures[n])), ratioWithRange(file, figures[n])]),
  ]);
  table("newsstand's other answers, in the same rounds.", [
    ["Answer", "Requests a second", "Over a warm file"],
    ...kinds.map(({ label }, n) => [label, whole(median(others[n])), ratioWithRange(others[n], file)]),
  ]);
}
