// The Worker's module. It hands each event to its workers-rs handler, on a wasm instance that is in working order.
// scripts/compile.mjs bundles it as build/index.js.
import { Instance } from "./instance.js";
import { rehearse } from "./rehearsal.js";
import { serve } from "./serve.js";

export { reader } from "./reader.js";

// It awaits only microtasks, which workerd runs to their end before it counts the isolate as started.
rehearse();

/** @type {typeof import("../../../npm/index.js").default} */
export default { fetch: serve };

/**
 * The `#[durable_object]` called `name`. Each object has an instance to itself, so a visitor's request cannot break it.
 * If it breaks all the same, the object starts again from its storage, as after an eviction.
 * @param {"Writer" | "Ledger"} name
 */
const durableObject = (name) =>
  class {
    /** @type {Instance | undefined} */
    #instance;
    /** @type {import("wasm-bindings").DurableObject | undefined} */
    #object;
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

    /** @param {(object: import("wasm-bindings").DurableObject) => Promise<Response>} start */
    #call(start) {
      if (!this.#instance?.isUsable()) {
        this.#instance = new Instance();
        this.#object = undefined;
      }
      return this.#instance.call((rust) => start((this.#object ??= new rust[name](this.#ctx, this.#env))));
    }

    /** @param {Request} request */
    fetch(request) {
      return this.#call((object) => object.fetch(request));
    }

    async alarm() {
      await this.#call((object) => object.alarm());
    }
  };

export class Writer extends durableObject("Writer") {}
export class Ledger extends durableObject("Ledger") {}
