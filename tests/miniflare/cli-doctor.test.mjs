// `newsstand doctor`, against a sound Worker and against each kind of broken one.
import assert from "node:assert/strict";
import test from "node:test";
import { startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";
import { SECRETS, startOrigin, startWorker } from "./harness.mjs";

/** Runs the command, and gives the checks that did not pass, by name, as "outcome: detail". */
async function findings(site, expectedStatus) {
  const { status, stdout, stderr } = await tool(site)("doctor", "--json");
  assert.equal(status, expectedStatus, stdout + stderr);
  const others = JSON.parse(stdout).checks.filter(({ outcome }) => outcome !== "passed");
  return Object.fromEntries(others.map(({ name, outcome, detail }) => [name, `${outcome}: ${detail}`]));
}

const withoutBinding = (name) => `
  import worker from "./index.js";
  export { Ledger, Writer } from "./index.js";
  export default { fetch: (request, env, ctx) => worker.fetch(request, { ...env, ${name}: undefined }, ctx) };`;

test("a sound deployment is waited for, passes every check, and is left with the files that it had", async (t) => {
  const site = await emptySite();
  const { origin } = await startOrigin(t, (_, response) => response.writeHead(404).end());
  await site.must("PUT", "settings", { origin });
  await site.must("PUT", "files/a.txt", "a");
  const notYet = { status: 404, text: "There is nothing here yet" };
  assert.match(await tool(await startRelay(t, site, () => notYet)).fails("doctor"), /not as a newsstand Worker/);
  const relay = await startRelay(t, site, (_call, pass) => (relay.calls.length <= 2 ? notYet : pass()));
  const { stdout: text, stderr } = await tool(relay)("doctor", "--wait", "1m");
  assert.match(stderr, /A new address can take minutes to answer, so this waits up to 60 s/);
  const names = ["Writer", "Ledger", "secrets", "origin", "put", "read", "range", "location", "gzip", "clean-up"];
  assert.deepEqual(text.match(/(?<=^ok +)\S+/gm), names);
  assert.match(text, /gzip +.*compressed once/);
  assert.match(text, /\nNo check failed\.\n$/);
  assert.deepEqual((await site.must("GET", "files")).files.map(({ path }) => path), ["/a.txt"]);
});

test("a missing secret and a route's origin that is down are each named with a remedy", async (t) => {
  const site = await startWorker(t, { secrets: { SESSION_SECRET: undefined } });
  const { origin, close } = await startOrigin(t, () => {});
  close();
  await site.must("PUT", "settings", { routes: [{ path: "/members/*", private: true }, { path: "/api/*", origin }] });
  const found = await findings(site, 3);
  assert.deepEqual(Object.keys(found), ["secrets", "origin"]);
  assert.match(found.secrets, /^failed: .*SESSION_SECRET.*wrangler secret put/);
  assert.match(found.origin, /^failed: .*Check that http:\S+ is up/);
});

test("a missing binding is named", { concurrency: true }, async (t) => {
  const named = (check, binding) =>
    t.test(binding, async (t) => {
      const found = await findings(await startWorker(t, { entry: withoutBinding(binding) }), 3);
      assert.match(found[check], new RegExp(`^failed: Check that the wrangler config binds ${binding}.*${binding}. is undefined`));
    });
  await Promise.all([named("Writer", "WRITER"), named("Ledger", "LEDGER")]);
});

test("a Cache API that stores nothing is named", async (t) => {
  const entry = `
    export { default, Ledger, Writer } from "./index.js";
    const cache = { match: async () => undefined, put: async () => undefined };
    Object.defineProperty(globalThis, "caches", { value: { open: async () => cache } });`;
  const found = await findings(await startWorker(t, { entry }), 3);
  assert.deepEqual(Object.keys(found), ["origin", "location cache"]);
  assert.match(found["location cache"], /^failed: No read came from the Cache API.*Cloudflare Access/);
});

test("a proxy that spoils ranges and encodings is noticed, and no visit carries the token", async (t) => {
  const site = await emptySite();
  const visits = [];
  const relay = await startOrigin(t, async (request, response) => {
    const { range, ...headers } = request.headers;
    const reply = await site.send(request.method, request.url, { headers, body: Buffer.concat(await request.toArray()) });
    if (!request.url.startsWith("/_newsstand/")) visits.push(request.headers.authorization);
    const claimsGzip = !range && request.headers["accept-encoding"] === "gzip";
    response.writeHead(reply.status, { ...reply.headers, ...(claimsGzip && { "content-encoding": "gzip" }) });
    response.end(claimsGzip ? Buffer.alloc(reply.bytes.length) : reply.bytes);
  });
  const found = await findings(relay, 3);
  assert.match(found.range, /^failed: .*gave 200 OK.*proxy/);
  assert.match(found.gzip, /^failed: The response says that it is gzip, and is not/);
  assert.deepEqual(new Set(visits), new Set([undefined]));
});

test("a site that is all private skips the visitor's checks, and PUBLISH_TOKEN is refused before any write", async (t) => {
  const site = await emptySite();
  await site.must("PUT", "settings", { routes: [{ path: "/*", private: true }] });
  assert.match((await findings(site, 0)).read, /^skipped: Every path is private/);
  const relay = await startRelay(t, site);
  assert.match(await tool(relay, SECRETS.PUBLISH_TOKEN).fails("doctor"), /needs ADMIN_TOKEN/);
  assert.deepEqual(relay.calls, ["GET status", "GET settings"]);
});
