// The Worker on a clock that the test moves, so that no test waits out a lifetime, a window or a day.
import { readFileSync } from "node:fs";
import { startOrigin, startWorker, until } from "./harness.mjs";

export const WINDOW_S = 91;
export const DAY_S = 86_400;

const entry = readFileSync(new URL("rig.worker.js", import.meta.url), "utf8");

/**
 * As `startWorker`. The clock begins a minute into a day of quota, so that no test straddles two by accident.
 * @param {import("./harness.mjs").Scope} t
 * @param {import("./harness.mjs").Options} [options]
 */
export async function startRig(t, options) {
  const site = await startWorker(t, { ...options, entry });
  // Each isolate has a port of its own, but all are one site, and the origin cache keys on the host.
  for (const other of site.others) {
    const send = other.send.bind(other);
    other.send = (method, path, { headers, body } = {}) =>
      send(method, path, { headers: { host: site.url.host, ...headers }, body });
  }
  const told = { offset: 0, failing: /** @type {string | null} */ (null), haste: 1 };
  const tell = () =>
    Promise.all(
      [site, ...site.others].map(async (isolate) =>
        (await isolate.send("POST", "/", { headers: { "rig-control": "1" }, body: JSON.stringify(told) })).json(),
      ),
    );

  /** Waits for every `waitUntil` and every alarm that is due. */
  const settle = () => until(async () => (await tell()).every(({ idle }) => idle));

  const rig = Object.assign(site, {
    settle,
    now: () => Date.now() + told.offset,

    async advance(/** @type {number} */ seconds) {
      await settle();
      told.offset += Math.round(seconds * 1000);
      await tell();
      await settle();
    },

    /** How many of KV's calls, each written as `put index`, have matched so far. */
    async kvCalls(/** @type {RegExp} */ pattern) {
      await settle();
      return (await tell()).flatMap(({ calls }) => calls).filter((call) => pattern.test(call)).length;
    },

    /** Makes the Worker's timers run this many times faster. */
    async hasten(/** @type {number} */ factor) {
      told.haste = factor;
      await tell();
    },

    /** Makes KV's calls fail if they match, or none if `pattern` is null. */
    async failKv(/** @type {RegExp | null} */ pattern) {
      told.failing = pattern?.source ?? null;
      await tell();
    },
  });
  await rig.advance(DAY_S - ((Date.now() / 1000) % DAY_S) + 60);
  return rig;
}

/**
 * A rig in front of an origin that answers with `respond(request)`, which gives `{ status, headers, body }`.
 * `fetches(path)` counts what the origin was asked for.
 * @param {import("./harness.mjs").Scope} t
 * @param {object} settings
 * @param {(request: import("node:http").IncomingMessage) => any} respond
 * @param {import("./harness.mjs").Options} [options]
 */
export async function startShield(t, settings, respond, options) {
  const site = await startRig(t, options);
  const origin = await startOrigin(t, async (request, response) => {
    const { status = 200, headers, body } = await respond(request);
    response
      .writeHead(status, { date: new Date(site.now()).toUTCString(), "content-type": "text/html", ...headers })
      .end(body);
  });
  await site.must("PUT", "settings", { origin: origin.origin, ...settings });
  await site.advance(WINDOW_S);
  const fetches = (/** @type {string} */ path) => origin.requests.filter(({ url }) => url === path).length;
  return { site, origin, fetches };
}
