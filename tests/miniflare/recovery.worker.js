// Wraps the built Worker inside workerd for recovery.test.mjs. It breaks the wasm at a chosen KV read or SQL statement,
// and can hold a KV call until the test releases it.
import worker, * as objects from "./index.js";

const state = { fault: null, hold: null, held: 0, instances: 0, aheadMs: 0, arrived: 0 };

WebAssembly.Instance = class extends WebAssembly.Instance {
  constructor(...parts) {
    super(...parts);
    state.instances++;
  }
};

/** Runs `action` when Rust next passes out a string. That call has no `catch`, so an exception unwinds the wasm. */
function insideWasm(action) {
  const { decode } = TextDecoder.prototype;
  TextDecoder.prototype.decode = () => {
    TextDecoder.prototype.decode = decode;
    return action();
  };
}

/** What a panic ends in: the `unreachable` instruction. */
function trap() {
  throw new WebAssembly.RuntimeError("unreachable");
}

/** Called from inside the wasm. Like a kill for CPU time, `abort()` runs no `finally`. */
function strike(call, ctx) {
  if (!state.fault || !new RegExp(state.fault.at).test(call)) return;
  const { kind } = state.fault;
  state.fault = null;
  if (kind === "kill") ctx.abort();
  else insideWasm(trap);
}

function disturbed(env, ctx) {
  const perform = async (op, key, rest) => {
    const isHeld = () => state.hold && new RegExp(state.hold).test(`${op} ${key}`);
    if (isHeld()) state.held++;
    while (isHeld()) await scheduler.wait(5);
    return env.KV[op](key, ...rest);
  };
  const method =
    (op) =>
    (key, ...rest) => (strike(`${op} ${key}`, ctx), perform(op, key, rest));
  return { ...env, KV: Object.fromEntries(["get", "getWithMetadata", "put", "delete", "list"].map((op) => [op, method(op)])) };
}

/** A genuine Rust panic: workers-rs unwraps the result of `waitUntil`. */
const panicking = {
  waitUntil() {
    throw new Error("no more background work");
  },
};

const realNow = Date.now;
Date.now = () => realNow() + state.aheadMs;

export default {
  async fetch(request, env, ctx) {
    if (request.headers.has("disturb")) return Response.json(Object.assign(state, await request.json()));
    state.arrived++;
    if (request.headers.has("trap-at-once")) insideWasm(trap);
    if (request.headers.has("kill-at-once")) insideWasm(() => ctx.abort());
    const response = worker.fetch(request, disturbed(env, ctx), request.headers.has("panic") ? panicking : ctx);
    if (request.headers.has("kill-outside")) ctx.abort();
    return response;
  },
};

const disturbedObject = (Base, name) =>
  class extends Base {
    constructor(ctx, env) {
      const { sql } = ctx.storage;
      const exec = sql.exec.bind(sql);
      sql.exec = (...parts) => (strike(`${name} ${parts[0]}`, ctx), exec(...parts));
      super(ctx, disturbed(env, ctx));
    }
  };

export const Writer = disturbedObject(objects.Writer, "Writer");
export const Ledger = disturbedObject(objects.Ledger, "Ledger");
