// The Worker's module: its fetch handler and its two Durable Objects. scripts/compile.mjs bundles it as build/index.js.
import { Instance, InstanceLost, shared } from "./instance.js";
import { rehearse } from "./rehearsal.js";

export { reader } from "./reader.js";

// It awaits only microtasks, which workerd runs to their end before it counts the isolate as started.
rehearse();

/** @param {unknown} error */
function unavailable(error) {
  console.error("newsstand: a request failed:", error);
  const detail = "The Worker failed while it handled this request. Try again.";
  return Response.json(
    { type: "about:blank", title: "Service Unavailable", status: 503, code: "unavailable", detail },
    { status: 503, headers: { "content-type": "application/problem+json", "cache-control": "no-store" } },
  );
}

/**
 * Answers without a promise if the answer is in memory. A read that loses its instance is repeated, once.
 * @param {Request} request
 * @param {object} env
 * @param {object} ctx
 * @returns {Response | Promise<Response>}
 */
function answer(request, env, ctx, isRepeat = false) {
  try {
    const response = shared().fetch(request, env, ctx);
    if (!(response instanceof Promise)) return response;
    return response.catch((error) => {
      const mayRepeat = error instanceof InstanceLost && !isRepeat && ["GET", "HEAD"].includes(request.method);
      return mayRepeat ? answer(request, env, ctx, true) : unavailable(error);
    });
  } catch (error) {
    return unavailable(error);
  }
}

/** @type {typeof import("../../../npm/index.js").default} */
export default { fetch: (request, env, ctx) => answer(request, env, ctx) };

/**
 * A Durable Object whose Rust class is `name`. Each object has an instance to itself, so a visitor's request cannot
 * break it. If it breaks all the same, the object starts again from its storage, as after an eviction.
 * @param {"Writer" | "Ledger"} name
 */
const durableObject = (name) =>
  class {
    /** @type {{ instance: Instance, object: import("wasm-bindings").DurableObject } | undefined} */
    #current;
    #ctx;
    #env;

    /**
     * @param {object} ctx
     * @param {object} env
     */
    constructor(ctx, env) {
      this.#ctx = ctx;
      this.#env = env;
    }

    #object() {
      if (!this.#current?.instance.isUsable()) {
        const instance = new Instance();
        this.#current = { instance, object: new instance.rust[name](this.#ctx, this.#env) };
      }
      return this.#current.object;
    }

    /** @param {Request} request */
    async fetch(request) {
      return this.#object().fetch(request);
    }

    async alarm() {
      await this.#object().alarm();
    }
  };

export class Writer extends durableObject("Writer") {}
export class Ledger extends durableObject("Ledger") {}
