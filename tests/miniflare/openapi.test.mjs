// Holds docs/openapi.json to the Worker: every operation is called, and both sides of the exchange are validated.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { Response } from "miniflare";
import { ROOT, SECRETS, manifest } from "./harness.mjs";
import { openapi, operations, resolve, validator } from "./openapi.mjs";
import { startRig } from "./rig.mjs";

function assertValid(schema, value, what) {
  const valid = validator(schema, { closed: true });
  assert.ok(valid(value), `${what}: ${JSON.stringify(valid.errors)} in ${JSON.stringify(value)}`);
}

/** Calls an operation by its id, with each parameter where the document puts it. */
async function exchange(site, id, { body, token = SECRETS.ADMIN_TOKEN, expect, ...values } = {}) {
  const operation = operations.find(({ operationId }) => operationId === id);
  const given = (place) =>
    operation.parameters
      .filter((one) => one.in === place && one.name in values)
      .map(({ name }) => [name, `${values[name]}`]);
  assert.equal(
    ["path", "query", "header"].flatMap(given).length,
    Object.keys(values).length,
    `${id}: a parameter is not documented`,
  );
  const route = `${operation.path.slice(1).replace(/\{(\w+)\}/g, (_, name) => values[name])}?${new URLSearchParams(given("query"))}`;
  const takes = operation.requestBody?.content["application/json"]?.schema;
  if (takes && !expect) assertValid(takes, body, `${id}'s request`);

  await site.advance(2);
  const reply = await site.api(operation.method, route, body, {
    authorization: `Bearer ${token}`,
    ...Object.fromEntries(given("header")),
  });
  assert.ok(expect ? reply.status === expect : reply.status < 400, `${id}: ${reply.status} ${reply.text}`);
  const { responses } = operation;
  const { content, headers = {} } = resolve(
    responses[reply.status] ?? responses[`${reply.status}`.replace(/..$/, "XX")] ?? responses.default,
  );
  for (const name of Object.keys(headers)) assert.ok(reply.headers[name.toLowerCase()], `${id} sends ${name}`);
  if (!content || content["*/*"]) return reply;
  const gives = content[reply.headers["content-type"].split(";")[0]];
  assert.ok(gives, `${id}: ${reply.status} as ${reply.headers["content-type"]}`);
  assertValid(gives.schema, reply.json(), `${id}'s reply`);
  return reply.json();
}

test("every operation takes and gives what the document says", async (t) => {
  const outbound = () => new Response('{"success":true,"errors":[]}');
  const site = await startRig(t, { secrets: { HOOK_SECRET: "hook-0123456789abcdef0123456789abcdef" }, outbound });
  const called = new Set();
  const call = (id, options) => (called.add(id), exchange(site, id, options));

  for (const id of ["getStatus", "getUsage", "listReleases", "listFiles"]) await call(id);
  await call("putSettings", {
    body: { edge: { workers_cache: true }, hooks: { cms: { scheme: "bearer", secret: "HOOK_SECRET" } } },
  });
  await call("putSettings", { body: {}, "If-Match": '"0"', expect: 412 });
  await call("getSettings");

  const files = manifest({ "/docs/a.txt": "a" });
  await call("openDraft", { body: { files, dry_run: true } });
  const { draft } = await call("openDraft", { body: { files, source: "docs", merge: true } });
  await call("commitDraft", { draft, expect: 409 });
  await call("uploadDraftFile", { draft, path: "docs/a.txt", body: "a" });
  const { release } = await call("commitDraft", { draft });
  const stored = {
    ttl: 3600,
    "If-None-Match": "*",
    "Cache-Control": "max-age=5",
    "Content-Language": "en",
    "Content-Disposition": "inline",
  };
  await call("putFile", { path: "b.txt", body: "b", ...stored });
  const { etag } = (await call("getFile", { path: "b.txt" })).headers;
  assert.equal((await call("listFiles", { prefix: "/" })).files.length, 2);
  await call("deleteFile", { path: "b.txt", "If-Match": etag });
  await call("getFile", { path: "b.txt", expect: 404 });
  await call("rollBack", { body: { release } });
  await call("listReleases");

  const { version } = await call("putVersioned", { name: "report", body: "one", ...stored });
  await call("putVersioned", { name: "report", body: "two" });
  await call("rollBack", { body: { versioned: "report", version } });
  await call("listVersioned");
  await call("getVersioned", { name: "report" });
  await call("getVersion", { name: "report", version });
  await call("deleteVersioned", { name: "report" });

  const beta = {
    state: "ENABLED",
    variants: { on: true, off: false },
    defaultVariant: "on",
    metadata: { public: true },
  };
  const { revision } = await call("putConfig", {
    body: { flags: { beta, off: { ...beta, state: "DISABLED" } }, limit: 3 },
  });
  await call("putConfig", { body: {} });
  await call("rollBack", { body: { config: revision } });
  await call("getConfig");
  await call("listConfigs");
  await call("getEarlierConfig", { revision });
  await call("evaluateFlags", { body: { context: { targetingKey: "ada" } } });
  await call("evaluateFlags", { body: "{", expect: 400 });
  await call("evaluateFlag", { key: "beta", body: { context: {} } });
  await call("evaluateFlag", { key: "nothing", body: {}, expect: 404 });

  const login = () => call("createSession", { body: { subject: "ada", ttl: 600, claims: { tier: "gold" } } });
  const { token, login_url } = await login();
  await call("logIn", { code: new URL(login_url, site.url).searchParams.get("code"), next: "/" });
  await call("getSession", { token });
  await call("logOut", { token });
  await call("revokeSession", { id: (await login()).id });
  await call("revokeSubject", { subject: "ada" });

  await call("purge", { body: { paths: ["/a"], prefixes: ["/b/"], tags: ["c"], soft: true } });
  await call("deliverHook", { hook: "cms", body: "{}", token: "hook-0123456789abcdef0123456789abcdef" });
  await call("purgeWorkersCache", { body: { tags: ["c"] } });
  await call("repair", { body: { apply: false } });
  await call("getUsage");

  await site.failKv(/^put index/);
  await call("putFile", { path: "c.txt", body: "c", expect: 202 });
  const status = await call("getStatus");
  assert.ok(status.pending_writes.length && status.pending_purges.length);

  assert.deepEqual(
    operations.map(({ operationId }) => operationId).filter((id) => !called.has(id)),
    [],
  );
});

test("each path allows exactly the documented methods", async (t) => {
  const site = await startRig(t);
  for (const path of Object.keys(openapi.paths)) {
    const reply = await site.api(
      "PATCH",
      path
        .slice(1)
        .replace("{version}", "v1")
        .replace(/\{\w+\}/g, "1"),
    );
    const allowed = (reply.headers.allow ?? "").split(", ").filter((method) => !["HEAD", "OPTIONS"].includes(method));
    assert.deepEqual(
      allowed.sort(),
      operations
        .filter((one) => one.path === path)
        .map(({ method }) => method)
        .sort(),
      path,
    );
  }
});

test("the document has the crate's version", () => {
  assert.equal(openapi.info.version, /^version = "(.+)"/m.exec(readFileSync(`${ROOT}/Cargo.toml`, "utf8"))[1]);
});
