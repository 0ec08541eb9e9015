// Runs inside workerd, around the built Worker, for rig.mjs: it moves the clock, records KV's calls, and says when
// background work has ended. The Worker's own code is untouched.
import * as inner from "./index.js";

const told = { offset: 0, failing: null, haste: 1 };
const calls = [];
const objects = new Set();
let working = 0;

const realNow = Date.now;
globalThis.Date = class extends Date {
  constructor(...parts) {
    super(...(parts.length ? parts : [Date.now()]));
  }

  static now() {
    return realNow() + told.offset;
  }
};

const realSetTimeout = globalThis.setTimeout.bind(globalThis);
globalThis.setTimeout = (wake, ms) => realSetTimeout(wake, ms / told.haste);

function tracked(work) {
  working++;
  return Promise.resolve(work).finally(() => working--);
}

function recorded(env) {
  const method =
    (name) =>
    async (key, ...rest) => {
      const op = name.replace("WithMetadata", "");
      if (told.failing && new RegExp(told.failing).test(`${op} ${key}`))
        throw new Error(`KV ${op.toUpperCase()} failed: 500 Internal Server Error`);
      calls.push(`${op} ${key}`);
      return env.KV[name](key, ...rest);
    };
  return {
    ...env,
    KV: Object.fromEntries(["get", "getWithMetadata", "put", "delete", "list"].map((name) => [name, method(name)])),
  };
}

async function control(request, env) {
  const { offset } = told;
  Object.assign(told, await request.json());
  if (told.offset !== offset) {
    for (const { binding, id } of objects)
      await env[binding].get(env[binding].idFromString(id)).fetch("http://rig/rearm");
  }
  const alarmDue = [...objects].some(({ due }) => due !== null && due <= Date.now());
  return Response.json({ calls, idle: !working && !alarmDue });
}

/** Workers Cache does not exist locally, so its purges go to the test's `outbound`. */
const cache = {
  purge: async (what) =>
    (await fetch("http://workers-cache.test/", { method: "POST", body: JSON.stringify(what) })).json(),
};

export default {
  fetch(request, env, ctx) {
    if (request.headers.has("rig-control")) return control(request, env);
    const waitUntil = ctx.waitUntil.bind(ctx);
    Object.defineProperties(ctx, { cache: { value: cache }, waitUntil: { value: (work) => waitUntil(tracked(work)) } });
    return inner.default.fetch(request, recorded(env), ctx);
  },
};

/** The object sets alarms by the moved clock, and workerd runs them by the real one. */
const withMovedAlarm = (Inner, binding) =>
  class {
    binding = binding;
    due = null;

    constructor(ctx, env) {
      const { storage } = ctx;
      const [set, clear] = [storage.setAlarm.bind(storage), storage.deleteAlarm.bind(storage)];
      this.arm = (due) => ((this.due = due) === null ? clear() : set(Math.max(due - told.offset, realNow())));
      storage.setAlarm = (time) => this.arm(Number(time));
      storage.deleteAlarm = () => this.arm(null);
      storage.getAlarm = async () => this.due;
      this.id = ctx.id.toString();
      this.inner = new Inner(ctx, recorded(env));
      objects.add(this);
    }

    async fetch(request) {
      if (request.url !== "http://rig/rearm") return this.inner.fetch(request);
      if (this.due !== null) await this.arm(this.due);
      return new Response();
    }

    alarm(info) {
      this.due = null;
      return tracked(this.inner.alarm(info));
    }
  };

export const Writer = withMovedAlarm(inner.Writer, "WRITER");
export const Ledger = withMovedAlarm(inner.Ledger, "LEDGER");
