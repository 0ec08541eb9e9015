// `reader()`, for a Worker that wraps newsstand. npm/index.d.ts has its types and its contract.
import { readShared } from "./instance.js";

/** @type {typeof import("../../../npm/index.js").reader} */
export const reader = (request, env, ctx) => ({
  /** @type {(key: string, fallback: unknown, context?: object) => Promise<any>} */
  async flag(key, fallback, context = {}) {
    const body = JSON.stringify({ context });
    try {
      const reply = await readShared((rust) => rust.readFlag(request, env, ctx, String(key), body));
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

  versioned: (name) => readShared((rust) => rust.readVersioned(env, ctx, String(name))),

  async session() {
    const session = JSON.parse(await readShared((rust) => rust.readSession(request, env, ctx)));
    return session && { subject: session.subject, claims: session.claims ?? {}, expires: session.expires };
  },
});
