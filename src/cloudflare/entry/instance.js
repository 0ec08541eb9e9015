// One instance of the wasm module, and the executor of its tasks.
//
// Neither a panic nor a kill for CPU time runs Rust's destructors, so either can leave a RefCell borrowed or the heap
// inconsistent. Such an instance is never polled again, and its owner makes a new one. Each instance has its own copy
// of wasm-bindgen's glue, so work that began on the old one cannot reach the new one's memory.
import { instantiate } from "wasm-bindings";

/** Ends a task that was waiting when another task broke its instance. */
export class InstanceLost extends Error {
  constructor() {
    super("Another request panicked or was killed, so the wasm instance was replaced.");
  }
}

export class Instance {
  /** Calls into wasm that have not returned. A kill runs no `finally`, so it leaves this above zero for good. */
  #depth = 0;
  #hasFailed = false;
  /** @type {unknown} An exception on its way out through nested calls into wasm. */
  #unwinding;
  /** @type {Set<(value?: undefined) => void>} The function that wakes each waiting task. */
  #waiting = new Set();

  /** @param {object} globals Where the instance finds its clock, timers, `fetch` and the like. */
  constructor(globals = globalThis) {
    /** The crate's exports. Check `isUsable()` before each call. */
    this.rust = instantiate(globals, (exported) => this.#guard(exported));
    this.rust.start((task) => this.#run(task));
  }

  /** Whether every call into wasm has returned normally. It must not be asked from inside one. */
  isUsable() {
    if (this.#depth > 0) this.#fail();
    return !this.#hasFailed;
  }

  #fail() {
    this.#hasFailed = true;
    // workerd resumes each task in the request that it belongs to.
    for (const wake of this.#waiting) wake();
    this.#waiting.clear();
  }

  /** @param {(...args: unknown[]) => unknown} exported */
  #guard(exported) {
    return (/** @type {unknown[]} */ ...args) => {
      // The glue calls into wasm to turn an exception into a `Result`, after which Rust would carry on.
      if (this.#unwinding) throw this.#unwinding;
      this.#depth++;
      try {
        return exported(...args);
      } catch (error) {
        this.#unwinding = error;
        this.#fail();
        throw error;
      } finally {
        if (--this.#depth === 0) this.#unwinding = undefined;
      }
    };
  }

  /**
   * Polls a task until it is done. Tasks share no queue, so a request that is killed cannot stall another.
   * @param {import("wasm-bindings").Task} task
   */
  async #run(task) {
    // Rust is on the stack until this resumes.
    await undefined;
    while (this.isUsable()) {
      const { promise: woken, resolve: wake } = Promise.withResolvers();
      const output = task.poll(wake);
      if (output !== undefined) {
        task.free();
        return output;
      }
      this.#waiting.add(wake);
      await woken;
      this.#waiting.delete(wake);
    }
    throw new InstanceLost();
  }
}

let current = new Instance();

/** The exports of the instance that serves this isolate's requests. */
export function shared() {
  if (!current.isUsable()) current = new Instance();
  return current.rust;
}
