// Every token against every route, by the `security` of docs/openapi.json.
import assert from "node:assert/strict";
import test from "node:test";
import { SECRETS, startWorker } from "./harness.mjs";
import { operations } from "./openapi.mjs";

const TOKENS = { admin: SECRETS.ADMIN_TOKEN, publish: SECRETS.PUBLISH_TOKEN, app: SECRETS.APP_TOKEN };
const schemes = ({ security }) => security.flatMap(Object.keys);
const guarded = operations.filter((operation) => operation.security.length && !schemes(operation).includes("session"));

/** The bodies are empty, so a call that gets past its token is mostly a 400 or a 404. */
function call(site, { method, path }, token) {
  const route = path
    .slice(1)
    .replace("{version}", "v1")
    .replace(/\{\w+\}/g, "1");
  return site.api(method, route, method === "GET" ? undefined : {}, { authorization: token && `Bearer ${token}` });
}

test("a token opens its own routes, and is 403 on the rest", async (t) => {
  const site = await startWorker(t);
  for (const operation of guarded) {
    for (const [name, token] of Object.entries(TOKENS)) {
      const { status } = await call(site, operation, token);
      const what = `${name} on ${operation.operationId}: ${status}`;
      assert.ok(schemes(operation).includes(name) ? ![401, 403].includes(status) : status === 403, what);
    }
  }
});

test("anything else is 401 on every route", async (t) => {
  const site = await startWorker(t, { secrets: { PUBLISH_TOKEN: "" } });
  const session = await site.must("POST", "sessions", { subject: "ada", ttl: 600 });
  for (const token of [
    undefined,
    " ",
    TOKENS.admin.slice(0, -1),
    `${TOKENS.admin}0`,
    TOKENS.publish,
    SECRETS.SESSION_SECRET,
    session.token,
  ]) {
    for (const operation of guarded) {
      const { status, headers } = await call(site, operation, token);
      assert.equal(status, 401, `${token} on ${operation.operationId}`);
      assert.match(headers["www-authenticate"], /^Bearer/);
    }
  }
});

test("no API token is a visitor's session, and only two see flags that are not public", async (t) => {
  const site = await startWorker(t);
  await site.must("PUT", "config", { hidden: true });
  const session = await site.must("POST", "sessions", { subject: "ada", ttl: 600 });
  for (const [name, token] of Object.entries({ ...TOKENS, session: session.token, none: undefined })) {
    const status = async (method, path) => (await call(site, { method, path }, token)).status;
    assert.equal(await status("GET", "/session"), name === "session" ? 200 : 401, name);
    assert.equal(
      (await status("POST", "/ofrep/v1/evaluate/flags/hidden")) === 200,
      ["admin", "app"].includes(name),
      name,
    );
  }
});

test("PUBLISH_TOKEN cannot roll back the config, or reach it by a versioned name", async (t) => {
  const site = await startWorker(t);
  const { revision } = await site.must("PUT", "config", { edition: 1 });
  await site.must("PUT", "config", { edition: 2 });
  const publisher = { authorization: `Bearer ${TOKENS.publish}` };
  assert.equal((await site.api("POST", "rollback", { config: revision }, publisher)).status, 403);
  await site.api("PUT", "versioned/config", "{}", publisher);
  assert.deepEqual(await site.must("GET", "config"), { edition: 2 });
});

test("while ADMIN_TOKEN is not set, every route that needs a token says so", async (t) => {
  const site = await startWorker(t, { secrets: { ADMIN_TOKEN: undefined } });
  for (const operation of guarded) {
    for (const token of [undefined, TOKENS.publish, TOKENS.app]) {
      const reply = await call(site, operation, token);
      assert.equal(reply.status, 503, operation.operationId);
      assert.match(reply.json().detail, /ADMIN_TOKEN/);
    }
  }
});
