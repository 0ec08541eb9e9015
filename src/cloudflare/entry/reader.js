// `reader()`, for a Worker that wraps newsstand. npm/index.d.ts has its types and its contract.
import { InstanceLost, shared } from "./instance.js";

/**
 * Runs a read, and once more if it loses its instance.
 * @template T
 * @param {(rust: import("wasm-bindings").Exports) => T} read
 */
async function repeatable(read) {
  try {
    return await read(shared());
  } catch (error) {
    if (error instanceof InstanceLost) return await read(shared());
    throw error;
  }
}

/** @type {typeof import("../../../npm/index.js").reader} */
export const reader = (request, env, ctx) => ({
  /** @type {(key: string, fallback: unknown, context?: object) => Promise<any>} */
  async flag(key, fallback, context = {}) {
    const body = JSON.stringify({ context });
    try {
      const reply = await repeatable((rust) => rust.readFlag(request, env, ctx, String(key), body));
      const { value, errorCode, errorDetails } = JSON.parse(reply);
      if (errorCode && errorCode !== "FLAG_NOT_FOUND") throw new Error(errorDetails);
      if (value === undefined) return fallback;
      if (fallback !== undefined && fallback !== null && typeof value !== typeof fallback) {
        throw new Error(`Its value is a ${typeof value}, and the fallback is a ${typeof fallback}.`);
      }
      return value;
    } catch (error) {
      console.warn(`newsstand: using the fallback of the flag ${key}: ${Object(error).message}`);
      return fallback;
    }
  },

  versioned: async (name) => await repeatable((rust) => rust.readVersioned(env, ctx, String(name))),

  async session() {
    const session = JSON.parse(await repeatable((rust) => rust.readSession(request, env, ctx)));
    return session && { subject: session.subject, claims: session.claims ?? {}, expires: session.expires };
  },
});
