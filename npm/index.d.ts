// The types of `import ... from "newsstand"`. They fit Cloudflare's own types without depending on them.

/** The Worker's `env`. It must have the bindings `KV`, `WRITER` and `LEDGER`, and newsstand's secrets. */
export type Env = object;

/** The `ctx` of a fetch handler. */
export interface Context {
  waitUntil(promise: Promise<unknown>): void;
}

export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

export interface Session {
  subject: string;
  claims: { [name: string]: Json };
  /** In Unix seconds. */
  expires: number;
}

/** Reads for one request. They come from the isolate's memory when they can, and need no token. */
export interface Reader {
  /**
   * newsstand's answer to the request, for code that reads or changes its body, as `HTMLRewriter` does. It is never
   * compressed, and a GET is answered whole, whatever its conditions and range. Its `ETag`, `Last-Modified` and
   * `Cache-Control` are those of the unchanged page, so replace them if you change it.
   */
  decoded(): Promise<Response>;

  /**
   * A flag's value for this visitor, whether or not the flag is public. The visitor's session, if any, overrides
   * `context`. It gives `fallback` if the flag is absent or disabled, has another type, or cannot be evaluated.
   */
  flag(key: string, fallback: boolean, context?: { [name: string]: Json }): Promise<boolean>;
  flag(key: string, fallback: number, context?: { [name: string]: Json }): Promise<number>;
  flag(key: string, fallback: string, context?: { [name: string]: Json }): Promise<string>;
  flag(key: string, fallback: Json, context?: { [name: string]: Json }): Promise<Json>;

  /**
   * The live version of a versioned value with its stored headers, or null if it has none. Private routes do not apply.
   * It rejects if the value exists and cannot be read.
   */
  versioned(name: string): Promise<Response | null>;

  /** The visitor's session, or null if they have none. It rejects if it cannot tell whether the session has ended. */
  session(): Promise<Session | null>;
}

export function reader(request: Request, env: Env, ctx: Context): Reader;

/** The Durable Object that makes every change. Export it from your Worker under this name. */
export class Writer {
  constructor(ctx: object, env: Env);
  fetch(request: Request): Promise<Response>;
  alarm(): Promise<void>;
}

/** The Durable Object that counts usage and rations the origin cache's writes. Export it under this name too. */
export class Ledger {
  constructor(ctx: object, env: Env);
  fetch(request: Request): Promise<Response>;
  alarm(): Promise<void>;
}

/**
 * Answers a request as the newsstand Worker does: the site, the API and the console. The body may be compressed: to read
 * or change it, use `reader(...).decoded()`.
 */
declare const newsstand: {
  fetch(request: Request, env: Env, ctx: Context): Response | Promise<Response>;
};
export default newsstand;
