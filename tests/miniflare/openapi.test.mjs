// Holds docs/openapi.json to the Worker: every operation is called, and both sides of the exchange are validated.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { gzipSync } from "node:zlib";
import { Response } from "miniflare";
import { ROOT, SECRETS, manifest, sha256 } from "./harness.mjs";
import { openapi, operations, resolve, validator } from "./openapi.mjs";
import { startRig } from "./rig.mjs";

const FORM = "application/x-www-form-urlencoded";
const ISSUER = "https://id.test";
const NOTE = { message: "Why", author: "ada" };

function assertValid(schema, value, what) {
  const valid = validator(schema, { closed: true });
  assert.ok(valid(value), `${what}: ${JSON.stringify(valid.errors)} in ${JSON.stringify(value)}`);
}

const exampleOf = (path) => path.slice(1).replace("{version}", "v1").replace(/\{[\w-]+\}/g, "1");

/** Calls an operation by its id, with each parameter where the document puts it. */
async function exchange(site, id, { body, bearer = SECRETS.ADMIN_TOKEN, cookie, expect, ...values } = {}) {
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
  const route = `${operation.path.slice(1).replace(/\{([\w-]+)\}/g, (_, name) => values[name])}?${new URLSearchParams(given("query"))}`;
  const takes = operation.requestBody?.content["application/json"]?.schema;
  if (takes && body && !(expect >= 400)) assertValid(takes, body, `${id}'s request`);

  const form = operation.requestBody?.content[FORM]?.schema;
  if (form) assertValid(form, body, `${id}'s form`);

  await site.advance(2);
  const reply = await site.api(operation.method, route, form ? `${new URLSearchParams(body)}` : body, {
    authorization: `Bearer ${bearer}`,
    cookie,
    ...Object.fromEntries(given("header")),
  });
  assert.ok(expect ? reply.status === expect : reply.status < 400, `${id}: ${reply.status} ${reply.text}`);
  const { responses } = operation;
  assert.ok(responses[reply.status] || reply.status >= 400, `${id}: ${reply.status} is not documented`);
  const { content, headers = {} } = resolve(responses[reply.status] ?? responses.default);
  for (const name of Object.keys(headers)) assert.ok(reply.headers[name.toLowerCase()], `${id} sends ${name}`);
  if (!content || content["*/*"]) return reply;
  const gives = content[reply.headers["content-type"].split(";")[0]];
  assert.ok(gives, `${id}: ${reply.status} as ${reply.headers["content-type"]}`);
  if (!gives.schema) return reply;
  assertValid(gives.schema, reply.json(), `${id}'s reply`);
  return reply.json();
}

test("every operation takes and gives what the document says", async (t) => {
  // One stand-in answers for Cloudflare's purge API and for an OpenID Connect provider.
  let nonce = "";
  const outbound = ({ url }) => {
    if (!url.startsWith(ISSUER)) return Response.json({ success: true, errors: [] });
    const user = { sub: "1", email: "ada@example.com", email_verified: true };
    const claims = { iss: ISSUER, aud: "site", exp: site.now() / 1000 + 60, nonce, ...user };
    return Response.json(
      url.endsWith("/token")
        ? { access_token: "a", id_token: `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.` }
        : { issuer: ISSUER, authorization_endpoint: `${ISSUER}/auth`, token_endpoint: `${ISSUER}/token` },
    );
  };
  const secrets = { HOOK_SECRET: "hook-0123456789abcdef0123456789abcdef", PASSWORD: "open sesame", OIDC_SECRET: "s" };
  const site = await startRig(t, { secrets, outbound });
  const called = new Set();
  const call = (id, options) => (called.add(id), exchange(site, id, options));

  for (const id of ["getStatus", "getUsage", "listReleases", "listFiles"]) await call(id);
  await call("putSettings", {
    body: {
      origin: "https://cms.test",
      edge: { workers_cache: true },
      hooks: { cms: { scheme: "bearer", secret: "HOOK_SECRET" } },
      login: {
        password: "PASSWORD",
        oidc: { issuer: ISSUER, client_id: "site", secret: "OIDC_SECRET", allow: ["*@example.com"] },
      },
    },
    ...NOTE,
  });
  await call("putSettings", { body: {}, "If-Match": '"0"', expect: 412 });
  await call("getSettings");
  const [saved] = (await call("listSettings")).settings;
  assert.equal(saved.author, "ada");
  assert.equal((await call("getEarlierSettings", { revision: saved.revision })).origin, "https://cms.test");
  await call("compareSettings", { body: {}, source: "docs" });

  const grant = { name: "ci", can: ["publish"], source: "docs", prefix: "/docs" };
  await call("getStatus", { bearer: (await call("createToken", { body: grant })).token });
  await call("createToken", { body: grant, expect: 409 });
  assert.equal((await call("listTokens")).tokens[0].prefix, "/docs");
  await call("revokeToken", { "token-name": "ci" });
  assert.equal((await call("getAuditLog")).events[0].action, "token-revoke");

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
  await call("putFile", { path: "b.txt", body: "b", ...stored, ...NOTE });
  const { etag } = (await call("getFile", { path: "b.txt" })).headers;
  assert.equal((await call("listFiles", { prefix: "/" })).files.length, 2);
  await call("deleteFile", { path: "b.txt", "If-Match": etag, ...NOTE });
  await call("getFile", { path: "b.txt", expect: 404 });
  assert.equal((await call("getFile", { path: "b.txt", release: release + 1 })).text, "b");
  assert.equal((await call("getFileHistory", { path: "b.txt" })).history.length, 2);
  await call("takeDown", { body: { path: "/docs/a.txt" }, ...NOTE });
  assert.equal((await call("listTakedowns")).takedowns[0].message, NOTE.message);
  assert.equal((await call("resolve", { url: "/docs/a.txt" })).status, 410);
  await call("endTakedown", { path: "/docs/a.txt", ...NOTE });

  const chunked = { ...manifest({ "/e.bin": "e" })["/e.bin"], chunks: { size: 1, sha256: [sha256("e")] } };
  const inChunks = await call("openDraft", { body: { files: { "/e.bin": chunked } } });
  assert.deepEqual(inChunks.missing_chunks, { "/e.bin": [0] });
  await call("assembleFile", { draft: inChunks.draft, path: "e.bin", expect: 409 });
  await call("uploadChunk", { draft: inChunks.draft, chunk: 0, path: "e.bin", body: "e" });
  await call("assembleFile", { draft: inChunks.draft, path: "e.bin" });
  await call("discardDraft", { draft: inChunks.draft });

  const part = (files, more) => ({ files: manifest(files), more });
  await call("openDraft", { body: { ...part({ "/docs/c.txt": "c" }, true), source: "docs", name: "next", ...NOTE } });
  await call("extendDraft", { draft: "next", body: part({ "/docs/d.txt": "d" }, false) });
  const zipped = gzipSync("d");
  const packed = [
    { path: "/docs/c.txt", length: 1 },
    { path: "/docs/d.txt", length: zipped.length, gzip: true },
  ];
  for (const file of packed) assertValid({ $ref: "#/components/schemas/PackedFile" }, file, "a packed file");
  await call("uploadPack", { draft: "next", body: Buffer.concat([Buffer.from(`${JSON.stringify(packed)}\nc`), zipped]) });
  assert.equal((await call("getDraft", { draft: "next" })).changes.length, 3);
  assert.equal((await call("listDraftFiles", { draft: "next" })).files.length, 2);
  const token = (await call("previewDraft", { draft: "next" })).url.split("/").at(-1);
  await call("enterPreview", { token, expect: 303 });
  await call("leavePreview", { expect: 303 });
  const at = Math.floor(site.now() / 1000) + 60;
  assert.ok((await call("commitDraft", { draft: "next", body: { at } })).everywhere_by > at);
  assert.equal((await call("listDrafts")).drafts[0].at, at);
  assert.equal((await call("getStatus")).scheduled[0].name, "next");
  assert.ok((await call("discardDraft", { draft: "next" })).everywhere_by > at);
  await call("enterPreview", { token, expect: 404 });

  await call("putFile", { path: "docs/a.txt", body: "edited", expect: 200 });
  await call("rollBack", { body: { release, if_release: release }, expect: 412 });
  const restore = { release, paths: ["/docs/a.txt"], keep_assets: false, force: true, ...NOTE };
  const restored = await call("rollBack", { body: restore });
  assert.equal((await call("listReleases")).releases[0].restored, release);
  assert.equal((await call("listChanges", { release: restored.release })).changes.length, 1);
  assert.deepEqual((await call("listChanges", { release: restored.release, base: release })).changes, []);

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
  await call("editFlag", { key: "beta", body: { value: "off", expires: at + 3600 }, ...NOTE });
  await call("deleteFlag", { key: "off", ...NOTE });
  assert.deepEqual(
    (await call("listFlags")).flags.map(({ key, json }) => `${key} ${json}`),
    ["beta false", "limit 3"],
  );
  await call("evaluateFlags", { body: { context: { targetingKey: "ada" } } });
  await call("evaluateFlags", { body: "{", expect: 400 });
  await call("evaluateFlag", { key: "beta", body: { context: {} } });
  await call("evaluateFlag", { key: "nothing", body: {}, expect: 404 });

  const login = () => call("createSession", { body: { subject: "ada", ttl: 600, claims: { tier: "gold" } } });
  const { token: bearer, login_url } = await login();
  await call("logIn", { code: new URL(login_url, site.url).searchParams.get("code"), next: "/" });
  assert.equal((await call("listSessions", { subject: "ada" })).sessions.length, 1);
  await call("getSession", { bearer });
  await call("logOut", { bearer });
  await call("revokeSession", { id: (await login()).id });
  await call("revokeSubject", { subject: "ada" });

  await call("logIn", { expect: 200 });
  await call("logInWithPassword", { body: { password: "wrong" }, expect: 401 });
  await call("logInWithPassword", { body: { password: secrets.PASSWORD, next: "/a" }, expect: 303 });
  const begun = await call("logIn", { with: "oidc", expect: 303 });
  const asked = new URL(begun.headers.location).searchParams;
  nonce = asked.get("nonce");
  const callback = { code: "c", state: asked.get("state"), iss: ISSUER };
  await call("finishOidcLogin", { ...callback, expect: 401 });
  await call("finishOidcLogin", { ...callback, cookie: `${begun.headers["set-cookie"]}`.split(";")[0], expect: 303 });

  const purged = await call("purge", { body: { paths: ["/a"], prefixes: ["/b/"], tags: ["c"], soft: true } });
  assert.match(purged.warnings[0], /No stored page has tags/);
  await call("deliverHook", { hook: "cms", body: "{}", bearer: secrets.HOOK_SECRET });
  await call("purgeWorkersCache", { body: { tags: ["c"] } });
  await call("repair");
  await call("repair", { body: { apply: true, verify: true, adopt: true } });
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

test("a change takes exactly the documented query parameters", async (t) => {
  const site = await startRig(t);
  const needsToken = ({ security }) => security.length > 0 && !security.some(({ session }) => session);
  for (const { method, path, parameters, operationId } of operations.filter(needsToken)) {
    // The Worker lets `subject` through on this route, and then refuses it beside an id.
    if (method === "GET" || operationId === "revokeSession") continue;
    const documented = parameters.filter((one) => one.in === "query").map(({ name }) => name);
    const { detail } = (await site.api(method, `${exampleOf(path)}?surprise=1`)).json();
    assert.equal(/It takes (.*)\.$/.exec(detail)?.[1], documented.join(", ") || "none", operationId);
  }
});

test("each path allows exactly the documented methods", async (t) => {
  const site = await startRig(t);
  for (const path of Object.keys(openapi.paths)) {
    const reply = await site.api("PROPFIND", exampleOf(path));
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
