// Holds docs/settings.schema.json to the Worker: they know the same fields, and take the same values.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test, { after } from "node:test";
import { ROOT } from "./harness.mjs";
import { settingsSchema, validator } from "./openapi.mjs";
import { startRig } from "./rig.mjs";

const cleanups = [];
after(() => Promise.all(cleanups.map((cleanup) => cleanup())));
const site = await startRig({ after: (cleanup) => cleanups.push(cleanup) });
const valid = validator({ $ref: "settings.schema.json" });

/** Each object within the settings: its schema, and settings that hold it with the given fields. */
const { budget, edge, routes, hooks } = settingsSchema.properties;
const [login] = settingsSchema.properties.login.anyOf;
const variant = routes.items.properties.variants.additionalProperties;
const oidc = { issuer: "https://id.test", client_id: "site", secret: "OIDC_SECRET", allow: ["*@example.com"] };
const flagRoute = (on, fields) => ({ routes: [{ path: "/a", flag: "beta", variants: { on }, ...fields }] });
/** A hook's origin must be one that the settings have. */
const ORIGINS = ["https://cms.test", "http://cms.test", "http://127.0.0.1:8788"].map((origin) => ({ path: "/a", origin }));
const OBJECTS = [
  [settingsSchema, (fields) => ({ plan: "paid", ...fields })],
  [budget, (fields) => ({ plan: "paid", budget: fields })],
  [edge, (fields) => ({ edge: { site_url: "https://site.test", ...fields } })],
  [routes.items, (fields) => flagRoute({ rewrite: "/b" }, fields)],
  [variant, (fields) => flagRoute({ rewrite: "/b", ...fields })],
  [variant, (fields) => flagRoute({ redirect: "/b", ...fields })],
  [login, (fields) => ({ login: fields })],
  [login.properties.oidc, (fields) => ({ login: { oidc: { ...oidc, ...fields } } })],
  [
    hooks.additionalProperties,
    (fields) => ({ routes: ORIGINS, hooks: { cms: { scheme: "ghost", secret: "GHOST_SECRET", ...fields } } }),
  ],
];
const fieldsOf = ({ properties }) => Object.entries(properties).filter(([name]) => name !== "$schema");

/** Tried in every field, so each meets values that suit it, nearly suit it, and are of another type. */
const VALUES = [
  ...[
    undefined,
    null,
    true,
    0,
    60,
    200,
    302,
    503,
    600,
    -1,
    1.5,
    2 ** 32,
    {},
    { tier: "gold" },
    { "a b": { scheme: "ghost", secret: "A" } },
    { "a b": "c" },
    { a: " " },
    { on: { redirect: "/b" } },
    { password: "PASSWORD" },
    oidc,
  ],
  ...[
    "",
    "name",
    "NAME_1",
    "ADMIN_TOKEN",
    "/_newsstand/a",
    "023e105f",
    "a b",
    "x".repeat(101),
    "/",
    "/a/*",
    "/café",
    "/a%20b",
    "/a?b",
    "/a/../b",
    "//a",
    "/a\\b",
  ],
  ...[
    "https://cms.test",
    "http://127.0.0.1:8788/",
    "https://cms.test/blog",
    "https://me@cms.test",
    "ftp://cms.test",
    "cms.test",
    "https://*-preview.cms.test",
    "https://a.*.test",
    "http://cms.test",
    "https://cms.test?a",
  ],
  ...[
    [],
    [1],
    ["a"],
    ["a,b"],
    ["a@b"],
    ["@b"],
    ["/a?b"],
    ["//a"],
    Array(20).fill("/"),
    Array(21).fill("/"),
    Array(200).fill({ path: "/" }),
    Array(201).fill({ path: "/" }),
  ],
];

/** Whether the Worker's checks pass. They come before `If-Match`, which fails, so that nothing waits for a KV write. */
async function accepted(settings) {
  const { status, text } = await site.api("PUT", "settings", settings, { "if-match": '"never"' });
  assert.ok([400, 412].includes(status), `${status} ${text}`);
  return status === 412;
}

test("the Worker expects exactly the schema's fields", async () => {
  for (const [schema, holding] of OBJECTS) {
    const settings = holding({ surprise: 1 });
    assert.ok(!valid(settings));
    const [named, expected] = (await site.api("PUT", "settings", settings)).json().detail.split("expected");
    assert.match(named, /surprise/);
    assert.deepEqual(
      expected.match(/(?<=`)\w+(?=`)/g).sort(),
      fieldsOf(schema)
        .map(([name]) => name)
        .sort(),
    );
  }
});

test("the schema and the Worker agree on every value in every field", async () => {
  const disagreements = [];
  for (const [schema, holding] of OBJECTS) {
    for (const [name, field] of fieldsOf(schema)) {
      const verdicts = new Set();
      for (const value of [...VALUES, ...(field.enum ?? [])]) {
        const settings = JSON.parse(JSON.stringify(holding({ [name]: value })));
        verdicts.add(valid(settings));
        if (valid(settings) !== (await accepted(settings)))
          disagreements.push(`${name}: ${JSON.stringify(value)?.slice(0, 60)}`);
      }
      assert.equal(verdicts.size, 2, `${name} met both valid and invalid values`);
    }
  }
  assert.deepEqual(disagreements, []);
});

test("the examples are valid, and come back as they were put", async () => {
  for (const name of ["settings", "ghost", "wordpress"]) {
    const text = readFileSync(`${ROOT}/examples/${name}.json`, "utf8");
    assert.ok(valid(JSON.parse(text)), `${name}: ${JSON.stringify(valid.errors)}`);
    await site.must("PUT", "settings", text);
    assert.deepEqual(await site.must("GET", "settings"), JSON.parse(text));
  }
});
