// One instance of the wasm module, and the rule for when to replace it. workers-rs has neither: after a kill for CPU
// time its executor is stuck for the life of the isolate, and after a panic it aborts the isolate.
//
// Neither a panic nor a kill runs Rust's destructors, so either can leave a RefCell borrowed or the heap inconsistent.
// Such an instance's tasks are never run again, and its owner makes a new one. Each instance has its own copy of
// wasm-bindgen's glue, so work that began on the old one cannot reach the new one's memory.
import { instantiate } from "wasm-bindings";

/** @typedef {import("wasm-bindings").Exports} Exports */

/** workerd abandons a request 30 s after its client has gone. A call that is this old is taken to be abandoned. */
const ABANDONED_AFTER_MS = 120_000;
/** Each abandoned call keeps about 8 kB of wasm memory. */
const MAX_ABANDONED = 100;

/**
 * workers-rs takes a handle to the active span for each request and task, to enter it again at every poll. That costs a
 * twentieth of a warm request. newsstand opens no span, and its tasks run only in their own request, whose span is active.
 */
const NO_SPANS = { getActiveSpan: () => undefined };

/**
 * As `queueMicrotask`, which in workerd takes eight times as long.
 * @param {() => void} task
 */
const inMicrotask = (task) => void Promise.resolve().then(task);

/** Ends a call that was waiting when another request broke its instance. */
export class InstanceLost extends Error {
  constructor() {
    super("Another request panicked or was killed, so the wasm instance was replaced.");
  }
}

export class Instance {
  /** @type {Exports} */
  #rust;
  /** Calls into wasm that have not returned. A kill runs no `finally`, so it leaves this above zero for good. */
  #depth = 0;
  #hasFailed = false;
  /** @type {unknown} The trap that broke the instance, until the request in which it happened has been told. */
  #trap;
  /** @type {object | undefined} Stands for the executor's next turn, from when it is scheduled until it begins. */
  #turn;
  /** @type {Set<{ began: number, reject: (error: unknown) => void }>} The calls that have no result yet, oldest first. */
  #waiting = new Set();
  #console;

  /** @param {{ console: Pick<Console, "error"> }} globals Where the instance finds its clock, timers and the like. */
  constructor(globals = globalThis) {
    this.#console = globals.console;
    this.#rust = instantiate(globals, {
      wrap: (exported) => this.#guard(exported),
      queueMicrotask: (runTasks) => this.#schedule(runTasks),
      tracing: NO_SPANS,
    });
  }

  /** Drops all that the instance's requests have left in module scope. */
  forgetEverything() {
    this.#rust.forgetEverything();
  }

  useRealGlobals() {
    this.#console = console;
    this.#rust.useGlobals(globalThis);
    return this;
  }

  /** Whether every call into wasm has returned normally. It must not be asked from inside one. */
  isUsable() {
    if (this.#depth > 0) this.#fail();
    return !this.#hasFailed;
  }

  /** Whether abandoned calls hold enough memory that a new instance should take the next ones. */
  isLittered() {
    if (this.#waiting.size <= MAX_ABANDONED) return false;
    const call = this.#waiting.values().drop(MAX_ABANDONED).next().value;
    return call !== undefined && Date.now() - call.began > ABANDONED_AFTER_MS;
  }

  /**
   * Calls an asynchronous export. If the instance breaks first, it rejects: with the trap if that happened in this
   * request, and otherwise with `InstanceLost`.
   * @template T
   * @param {(rust: Exports) => Promise<T>} start
   * @returns {Promise<T>}
   */
  async call(start) {
    this.#checkTurn();
    /** @type {{ began: number, reject: (error: unknown) => void }} */
    const call = { began: Date.now(), reject() {} };
    this.#waiting.add(call);
    try {
      return await new Promise((resolve, reject) => {
        call.reject = reject;
        start(this.#rust).then(resolve, reject);
      });
    } catch (error) {
      throw this.#trap ?? error;
    } finally {
      this.#waiting.delete(call);
    }
  }

  #fail() {
    this.#hasFailed = true;
    for (const call of this.#waiting) call.reject(new InstanceLost());
    this.#waiting.clear();
  }

  /** @param {(...args: unknown[]) => unknown} exported */
  #guard(exported) {
    return (/** @type {unknown[]} */ ...args) => {
      // The glue calls into wasm to turn an exception into a `Result`, after which Rust would carry on.
      if (this.#trap && this.#depth > 0) throw this.#trap;
      this.#depth++;
      try {
        return exported(...args);
      } catch (error) {
        this.#trap = error;
        this.#fail();
        // The current request's calls resume before this microtask. workerd resumes other requests' calls later.
        inMicrotask(() => (this.#trap = undefined));
        throw error;
      } finally {
        this.#depth--;
      }
    };
  }

  /**
   * wasm-bindgen's executor polls every task from a microtask, so this is where a broken instance is stopped.
   * @param {() => void} runTasks
   */
  #schedule(runTasks) {
    this.#turn = {};
    inMicrotask(() => {
      this.#turn = undefined;
      try {
        if (this.isUsable()) runTasks();
      } catch (error) {
        this.#console.error("newsstand: the wasm instance failed, and is replaced:", error);
        this.#fail();
      }
    });
  }

  /** A kill outside the wasm discards the pending microtasks, and the executor would wait for its turn for ever. */
  #checkTurn() {
    const turn = this.#turn;
    if (!turn) return;
    inMicrotask(() => {
      if (this.#turn === turn) this.#fail();
    });
  }
}

/** @type {Instance | undefined} */
let current;
/** @type {Instance | undefined} */
let rehearsed;

/**
 * Has the isolate's requests begin on an instance that has forgotten its rehearsal. It keeps its stand-in globals until
 * the first of them, since the rehearsal's background work may not have ended.
 * @param {Instance} instance
 */
export function beginWith(instance) {
  rehearsed = instance;
}

/**
 * Makes a call on the instance that serves this isolate's requests.
 * @template T
 * @param {(rust: Exports) => Promise<T>} start
 */
export function callShared(start) {
  current ??= rehearsed?.useRealGlobals();
  rehearsed = undefined;
  if (!current?.isUsable() || current.isLittered()) current = new Instance();
  return current.call(start);
}

/**
 * The same for a call that changes nothing. It is made once more if it loses its instance.
 * @template T
 * @param {(rust: Exports) => Promise<T>} start
 */
export function readShared(start) {
  return callShared(start).catch((error) => {
    if (error instanceof InstanceLost) return callShared(start);
    throw error;
  });
}
