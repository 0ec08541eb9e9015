// Wraps the built Worker inside workerd: records its KV operations, and can delay or fail its reads and move its
// clock. Each isolate has its own record and its own clock. probe.mjs is the other end.
import worker, * as classes from "./index.js";

const state = { aheadMs: 0, delayMs: 0, failing: false, operations: [], roundTrips: 0 };
const RealDate = Date;

globalThis.Date = class extends RealDate {
  constructor(...parts) {
    super(...(parts.length ? parts : [Date.now()]));
  }

  static now() {
    return RealDate.now() + state.aheadMs;
  }
};

/** A read is one round trip further along than any that had ended when it began. */
async function read(key, perform) {
  const trip = state.roundTrips + 1;
  state.operations.push({ op: "get", key, trip });
  if (state.delayMs) await scheduler.wait(state.delayMs);
  if (state.failing) throw new Error("KV GET failed: 500 Internal Server Error");
  const result = await perform();
  state.roundTrips = Math.max(state.roundTrips, trip);
  return result;
}

function watched(env) {
  const KV = {};
  for (const op of ["get", "getWithMetadata"]) KV[op] = (key, options) => read(key, () => env.KV[op](key, options));
  for (const op of ["put", "delete", "list"]) {
    KV[op] = (key, ...rest) => {
      state.operations.push({ op, key });
      return env.KV[op](key, ...rest);
    };
  }
  return { ...env, KV };
}

export default {
  async fetch(request, env, ctx) {
    if (!request.headers.has("probe")) return worker.fetch(request, watched(env), ctx);
    const { advanceS = 0, ...faults } = await request.json();
    const { operations } = state;
    Object.assign(state, faults, { aheadMs: state.aheadMs + advanceS * 1000, operations: [], roundTrips: 0 });
    return Response.json(operations);
  },
};

const watchedObject = (Class) =>
  new Proxy(Class, { construct: (_, [ctx, env], target) => Reflect.construct(Class, [ctx, watched(env)], target) });

export const Writer = watchedObject(classes.Writer);
export const Ledger = watchedObject(classes.Ledger);
