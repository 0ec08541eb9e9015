// Purges of the caches in front, against stand-ins that enforce the limits which Cloudflare documents.
import assert from "node:assert/strict";
import test from "node:test";
import { Response } from "miniflare";
import { eachOf } from "./harness.mjs";
import { startRig } from "./rig.mjs";

const ZONE = "023e105f4ecef8ad9ca31a8372d0c353";
const PURGE_TOKEN = "purge-0123456789abcdef0123456789abcdef";
const refusal = (code, message) => ({ success: false, errors: [{ code, message }] });

const TARGETS = {
  zone: {
    edge: { site_url: "https://site.test", zone_id: ZONE },
    url: `https://api.cloudflare.com/client/v4/zones/${ZONE}/purge_cache`,
    authorization: `Bearer ${PURGE_TOKEN}`,
    burst: 5,
    limitedStatus: 429,
    everything: "purge_everything",
    root: "site.test/",
    prefixes: "prefixes",
    prefix: (path) => `site.test${path}`,
  },
  "Workers Cache": {
    edge: { workers_cache: true },
    url: "http://workers-cache.test/",
    authorization: null,
    burst: 25,
    limitedStatus: 200,
    everything: "purgeEverything",
    prefixes: "pathPrefixes",
    prefix: (path) => path,
  },
};

/** Takes five calls a minute after its burst, and 100 items a call. */
class StandIn {
  purges = [];
  malformed = [];
  limited = 0;
  /** A `[status, body]` that answers every call. */
  outage = null;
  #spent = 0;
  #at = 0;

  constructor(target) {
    this.target = target;
  }

  async answer(request, now) {
    const { url, authorization, burst, limitedStatus, everything, prefixes } = this.target;
    const what = await request.json();
    const [[kind, items], ...more] = Object.entries(what);
    const listed = ["tags", prefixes].includes(kind) && items.length > 0 && items.length <= 100;
    const addressed =
      request.url === url && request.method === "POST" && request.headers.get("authorization") === authorization;
    if (!addressed || more.length || !(listed || (kind === everything && items === true))) {
      this.malformed.push([request.url, what]);
      return [400, refusal(1012, "Malformed request")];
    }
    if (this.outage) return this.outage;
    this.#spent = Math.max(0, this.#spent - (now - this.#at) / 12_000);
    this.#at = now;
    if (this.#spent + 1 > burst) {
      this.limited++;
      return [limitedStatus, refusal(1134, "Unable to purge, rate limit reached")];
    }
    this.#spent++;
    this.purges.push({ at: now, kind, items });
    return [200, { success: true, errors: [] }];
  }

  /** When each purge that covered `item` came, in seconds after `since`. With no item, only a purge of everything counts. */
  covering(since, item) {
    const covers = ({ kind, items }) =>
      kind === this.target.everything || items.includes(item) || items.includes(this.target.root);
    return this.purges.filter((purge) => purge.at >= since && covers(purge)).map(({ at }) => (at - since) / 1000);
  }
}

async function start(t, target, secrets = { PURGE_TOKEN }) {
  const front = new StandIn(target);
  const outbound = async (request) => {
    const [status, body] = await front.answer(request, site.now());
    return new Response(JSON.stringify(body), { status });
  };
  const site = await startRig(t, { secrets, outbound });
  const status = () => site.must("GET", "status");
  /** Lets time pass until no purge is waiting. */
  const drain = async () => {
    for (let step = 0; (await status()).pending_purges.length; step++) {
      assert.ok(step < 100, "a purge is still waiting");
      await site.advance(15);
    }
    assert.deepEqual(front.malformed, []);
  };
  await site.must("PUT", "settings", { plan: "paid", edge: target.edge });
  return { site, front, status, drain };
}

for (const [name, target] of Object.entries(TARGETS)) {
  test(`${name}: each kind of change is purged at once, and again after the window`, async (t) => {
    const { site, front, drain } = await start(t, target);
    const { release } = await site.publish({ "/a.html": "one" });
    const changes = {
      publish: [() => site.publish({ "/a.html": "two" })],
      rollback: [() => site.must("POST", "rollback", { release })],
      versioned: [() => site.must("PUT", "versioned/homepage-html", "home")],
      settings: [() => site.must("PUT", "settings", { plan: "paid", edge: target.edge, html_handling: "none" })],
      tag: [() => site.must("POST", "purge", { tags: ["posts"] }), "posts"],
      prefix: [() => site.must("POST", "purge", { prefixes: ["/blog/"] }), target.prefix("/blog/")],
      path: [() => site.must("POST", "purge", { paths: ["/about"] }), target.prefix("/about")],
    };
    for (const [kind, [change, item]] of Object.entries(changes)) {
      await drain();
      await site.advance(60);
      const began = site.now();
      await change();
      await site.settle();
      assert.equal(front.covering(began, item).length, 1, `${kind}: at once`);
      await drain();
      const times = front.covering(began, item);
      assert.ok(times.length === 2 && times[1] >= 90, `${kind}: purged after ${times} s`);
      if (item) assert.deepEqual(front.covering(began), [], `${kind}: and no more than was asked`);
    }
  });

  test(`${name}: two hundred publishes in a minute lose no purge, and stay within the limit`, async (t) => {
    const { site, front, drain } = await start(t, target);
    let last;
    for (let round = 0; round < 5; round++) {
      await site.advance(10);
      await Promise.all(Array.from({ length: 40 }, (_, n) => site.must("PUT", `files/${round}/${n}.txt`, "news")));
      last = site.now();
    }
    await drain();
    assert.ok(front.covering(last).at(-1) >= 89, `purged ${front.covering(last)} s after the last`);
    assert.equal(front.limited, 0);
  });

  test(`${name}: more tags than one call takes are all purged, twice`, async (t) => {
    const { site, front, drain } = await start(t, target);
    await drain();
    const began = site.now();
    const batches = ["a", "b", "c"].map((letter) => Array.from({ length: 90 }, (_, n) => `${letter}${n}`));
    await eachOf(batches, (tags) => site.must("POST", "purge", { tags }));
    await drain();
    for (const tag of batches.flat()) assert.ok(front.covering(began, tag).at(-1) >= 90, tag);
  });

  test(`${name}: a refused purge shows in status, and is retried until it is taken`, async (t) => {
    const { site, front, status, drain } = await start(t, target);
    for (const outage of [
      [target.limitedStatus, refusal(1134, "rate limit reached")],
      [200, refusal(1000, "something else")],
    ]) {
      await drain();
      front.outage = outage;
      await site.must("POST", "purge", { tags: ["posts"] });
      for (let n = 0; n < 4; n++) await site.advance(60);
      const failing = await status();
      assert.equal(failing.healthy, false);
      assert.ok(failing.pending_purges[0].failures >= 2);
      assert.ok(failing.pending_purges[0].error.includes(outage[1].errors[0].message), failing.pending_purges[0].error);
      assert.ok(!JSON.stringify([failing, site.logs]).includes(PURGE_TOKEN));

      front.outage = null;
      const mended = site.now();
      await drain();
      assert.notDeepEqual(front.covering(mended, "posts"), []);
      assert.equal((await status()).healthy, true);
    }
  });
}

test("Workers Cache is told a page's tags in the one header that it reads", async (t) => {
  const headers = { "cache-control": "max-age=60", "cache-tag": "home", "surrogate-key": "posts post-1" };
  const site = await startRig(t, { outbound: () => new Response('{"success":true}', { headers }) });
  await site.must("PUT", "settings", { origin: "https://origin.test", edge: { workers_cache: true } });
  const tags = (await site.get("/post")).headers["cache-tag"].split(/, ?/);
  assert.deepEqual(new Set(tags), new Set(["home", "posts", "post-1"]));
});

test("a zone with no PURGE_TOKEN is named in status, and publishing goes on", async (t) => {
  const { site, front, status } = await start(t, TARGETS.zone, {});
  await site.must("PUT", "files/a.txt", "a");
  await site.settle();
  assert.ok((await status()).missing_secrets.includes("PURGE_TOKEN"));
  assert.deepEqual([front.purges, front.malformed], [[], []]);
});

test("a zone's other hostnames keep their cache, unless the site's own host is not known", async (t) => {
  const { site, front, drain } = await start(t, TARGETS.zone);
  const distinct = () => [...new Set(front.purges.splice(0).map(({ kind, items }) => `${kind} ${items}`))];
  await site.must("POST", "purge", { everything: true });
  await drain();
  assert.deepEqual(distinct(), ["prefixes site.test/"]);
  await site.must("PUT", "settings", { plan: "paid", edge: { zone_id: ZONE } });
  await drain();
  assert.deepEqual(distinct(), ["purge_everything true"]);
});
