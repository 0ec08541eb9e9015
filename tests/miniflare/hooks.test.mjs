// Webhooks, signed by their makers' own libraries. Ghost has none, so its scheme is written out here.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import test from "node:test";
import { sign } from "@octokit/webhooks-methods";
import { encodeSignatureHeader } from "@sanity/webhook";
import { Webhook } from "standardwebhooks";
import { startOrigin, startWorker, until } from "./harness.mjs";

const secretOf = (text) => `whsec_${Buffer.from(text).toString("base64")}`;
const HOOK_SECRET = secretOf("the secret of every hook");
const BODY = '{"title": "Café 你好"}\r\n';

const SIGNERS = {
  standard: (secret, ms) => ({
    "webhook-id": "msg_1",
    "webhook-timestamp": `${Math.floor(ms / 1000)}`,
    "webhook-signature": new Webhook(secret).sign("msg_1", new Date(ms), BODY),
  }),
  github: async (secret) => ({ "x-hub-signature-256": await sign(secret, BODY), "x-github-delivery": "d1" }),
  ghost: (secret, ms) => ({ "x-ghost-signature": `sha256=${createHmac("sha256", secret).update(BODY + ms).digest("hex")}, t=${ms}` }),
  sanity: async (secret, ms) => ({ "sanity-webhook-signature": await encodeSignatureHeader(BODY, ms, secret) }),
  bearer: (secret) => ({ authorization: `Bearer ${secret}` }),
};
const DATED = ["standard", "ghost", "sanity"];

test("webhooks", async (t) => {
  const site = await startWorker(t, { secrets: { HOOK_SECRET } });
  let edition = "first";
  const { origin, requests } = await startOrigin(t, (_, response) => response.end(edition));
  const hooks = Object.fromEntries(Object.keys(SIGNERS).map((scheme) => [scheme, { scheme, secret: "HOOK_SECRET", refresh: [`/${scheme}`] }]));
  hooks.unset = { scheme: "bearer", secret: "UNSET_SECRET" };
  await site.must("PUT", "settings", { origin, routes: [{ path: "/*", ttl: 3600, stale: 3600 }], hooks });

  const deliver = (name, headers, body = BODY) => site.send("POST", `/_newsstand/hooks/${name}`, { headers, body });
  const revision = async () => (await site.must("GET", "status")).revision;

  for (const [scheme, signer] of Object.entries(SIGNERS)) {
    await t.test(`${scheme}: a wrong or expired signature is 401 and changes nothing`, async () => {
      const before = await revision();
      const replies = [await deliver(scheme, {}), await deliver(scheme, await signer(secretOf("another secret"), Date.now()))];
      if (scheme !== "bearer") replies.push(await deliver(scheme, await signer(HOOK_SECRET, Date.now()), BODY.trim()));
      for (const minutes of DATED.includes(scheme) ? [-6, 6] : []) {
        replies.push(await deliver(scheme, await signer(HOOK_SECRET, Date.now() + minutes * 60_000)));
        assert.match(replies.at(-1).json().detail, /five minutes/);
      }
      for (const { status, text } of replies) assert.deepEqual([status, text.includes(HOOK_SECRET.slice(6))], [401, false]);
      assert.equal(await revision(), before);
    });

    await t.test(`${scheme}: a delivery refreshes its pages, and a repeat is harmless`, async () => {
      const path = `/${scheme}`;
      const fetches = () => requests.filter(({ url }) => url === path).length;
      assert.equal((await site.get(path)).text, edition);
      edition = `after ${scheme}`;
      assert.notEqual((await site.get(path)).text, edition, "the page is cached");

      const [headers, fetched] = [await signer(HOOK_SECRET, Date.now()), fetches()];
      assert.equal((await deliver(scheme, headers)).status, 202);
      await until(() => fetches() > fetched);
      await until(async () => (await site.get(path)).text === edition);

      const before = await revision();
      assert.equal((await deliver(scheme, headers)).status, 202);
      if (scheme !== "bearer") assert.equal(await revision(), before, "a signed repeat purges nothing");
      assert.equal((await site.get(path)).text, edition);
    });
  }

  await t.test("a wrong bearer or a missing signature is refused before the body has arrived", async () => {
    for (const scheme of ["bearer", "ghost"]) {
      const headers = { authorization: "Bearer wrong", "content-length": 1_000_000 };
      const request = http.request(new URL(`/_newsstand/hooks/${scheme}`, site.url), { method: "POST", headers, agent: false });
      request.on("error", () => {}).write("{");
      const [reply] = await once(request, "response", { signal: AbortSignal.timeout(20_000) });
      request.destroy();
      assert.equal(reply.statusCode, 401);
    }
  });

  await t.test("an unknown hook is 404, and one whose secret is missing names it", async () => {
    assert.equal((await deliver("absent", {})).status, 404);
    const reply = await deliver("unset", { authorization: "Bearer anything" });
    assert.equal(reply.status, 503);
    assert.match(reply.json().detail, /UNSET_SECRET/);
  });
});

test("a hook's purge reaches KV by the alarm, on a Writer that has written each key only once", async (t) => {
  const site = await startWorker(t, { secrets: { HOOK_SECRET: "plain" } });
  await site.must("PUT", "settings", { hooks: { cms: { scheme: "bearer", secret: "HOOK_SECRET" } } });
  assert.equal((await site.api("POST", "hooks/cms", "", { authorization: "Bearer plain" })).status, 202);
  const kv = await site.kv();
  await until(async () => (await kv.get("index", "json")).purges.length === 1);
});
