// Serves a few recorded requests while the isolate starts. V8 compiles each wasm function on its first call, and charges
// the request that made the call: without this, a first request would exceed the free plan's CPU limit.
//
// It has globals and bindings of its own, because start-up may use no timer, I/O or random number. V8 also sets each
// function up once for each instance, so the instance goes on to serve real requests, with its module scope emptied.
import { Instance, beginWith } from "./instance.js";
import recording from "./rehearsal.json" with { type: "json" };

const ignore = () => {};
const refuse = () => Promise.reject(new Error("the rehearsal has no network"));

/** @type {WeakMap<ReadableStream, Uint8Array<ArrayBuffer>>} */
const contents = new WeakMap();

/** @param {Uint8Array<ArrayBuffer>} bytes */
function streamOf(bytes) {
  const stream = new ReadableStream({
    type: "bytes",
    start(controller) {
      controller.enqueue(bytes.slice());
      controller.close();
    },
  });
  contents.set(stream, bytes);
  return stream;
}

/** The runtime's own `Response` cannot hold or read bytes during start-up. */
class ResponseStandIn {
  /**
   * @param {any} body
   * @param {ResponseInit} init
   */
  constructor(body, { status = 200, headers } = {}) {
    this.body = body instanceof Uint8Array ? streamOf(body.slice()) : body;
    this.headers = new Headers(headers);
    this.status = status;
  }

  async arrayBuffer() {
    // Every body here comes from `streamOf`.
    return contents.get(this.body)?.buffer ?? new ArrayBuffer(0);
  }
}

function locationCacheStandIn() {
  /** @type {Map<string, { bytes: Uint8Array, headers: Headers }>} */
  const entries = new Map();
  return {
    async match(/** @type {Request} */ { url }) {
      const entry = entries.get(url);
      return entry && new ResponseStandIn(entry.bytes, { headers: entry.headers });
    },
    async put(/** @type {string} */ url, /** @type {ResponseStandIn} */ response) {
      entries.set(url, { headers: response.headers, bytes: new Uint8Array(await response.arrayBuffer()) });
    },
  };
}

/** @param {() => number} now */
const globalsAt = (now, cache = locationCacheStandIn()) => ({
  Date: { now },
  Response: ResponseStandIn,
  // No timeout is ever reached, because every read is answered at once.
  setTimeout: ignore,
  clearTimeout: ignore,
  caches: { open: async () => cache },
  crypto: { subtle: crypto.subtle, getRandomValues: ignore },
  console: { warn: ignore, error: ignore },
});

/**
 * The recorded index, with as many rules as a large site has. Reading it has V8 optimise the parser, and leaves the wasm
 * heap with room for a real index or a segment.
 * @param {Uint8Array} recorded
 */
function enlarged(recorded) {
  const index = JSON.parse(new TextDecoder().decode(recorded));
  index.settings.routes.push(...Array(100).fill({ path: "/unused/*", headers: { "x-unused": "1" } }));
  index.redirects.sorted += "301 /guide/ /unused\x7f".repeat(6000);
  return new TextEncoder().encode(JSON.stringify(index));
}

/** @param {string} key */
async function getWithMetadata(key) {
  const stored = recording.kv.find((stored) => stored.key === key);
  if (!stored) return { value: null, metadata: null };
  const bytes = Uint8Array.fromBase64(stored.base64);
  return { value: streamOf(key === "index" ? enlarged(bytes) : bytes), metadata: stored.metadata };
}

/** The runtime sets up each of its APIs on first use, and the stand-ins have kept the rehearsal from these. */
function touchRealGlobals() {
  for (const use of [() => new Response(null, { headers: new Headers() }), () => setTimeout(ignore), () => clearTimeout(0)]) {
    try {
      use();
    } catch {
      // A timer is refused during start-up, but only once it has been set up.
    }
  }
}

/**
 * What start-up leaves alive is still in V8's young generation, and the first request would spend a millisecond on the
 * collection that moves it out. No call asks for a collection, but a few megabytes of garbage cause the two that it takes.
 */
function collectGarbage() {
  const last = [];
  for (let kilobytes = 0; kilobytes < 4096; kilobytes++) last[0] = new Array(256).fill(kilobytes);
}

/** Never rejects. A failure costs the first request some time, and is logged. */
export async function rehearse() {
  try {
    let now = 0;
    const instance = new Instance(globalsAt(() => now));
    // workers-rs checks the name of a binding's class.
    const objects = { constructor: { name: "DurableObjectNamespace" }, getByName: () => ({ fetch: refuse }) };
    const env = { ...recording.secrets, KV: { getWithMetadata }, WRITER: objects, LEDGER: objects };
    const ctx = { waitUntil: (/** @type {Promise<unknown>} */ work) => work.catch(ignore) };
    for (const { at, method, url, headers, body, status, isCold } of recording.requests) {
      now = at;
      if (isCold) instance.forgetEverything();
      const stream = body ? streamOf(new TextEncoder().encode(body)) : null;
      const request = new Request(url, { method, headers: Object(headers), body: stream });
      const response = await instance.call((rust) => rust.fetch(request, env, ctx));
      if (response.status !== status) throw new Error(`${method} ${url} gave ${response.status}, and not ${status}`);
    }
    instance.forgetEverything();
    beginWith(instance);
  } catch (error) {
    console.warn(`newsstand: the start-up rehearsal failed, so the first request will be slower: ${error}`);
  }
  touchRealGlobals();
  collectGarbage();
}
