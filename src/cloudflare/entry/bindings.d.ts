// The module that scripts/compile.mjs generates around wasm-bindgen's glue, with the exports of src/cloudflare.
declare module "wasm-bindings" {
  type Export = (...args: unknown[]) => unknown;

  export interface Task {
    poll(wake: (value?: undefined) => void): unknown;
    free(): void;
  }

  export interface DurableObject {
    fetch(request: Request): Response | Promise<Response>;
    alarm(): Promise<unknown>;
  }

  export interface Exports {
    start(spawn: (task: Task) => Promise<unknown>): void;
    fetch(request: Request, env: object, ctx: object): Response | Promise<Response>;
    readFlag(request: Request, env: object, ctx: object, key: string, body: string): string | Promise<string>;
    readSession(request: Request, env: object, ctx: object): string | Promise<string>;
    readVersioned(env: object, ctx: object, name: string): Response | null | Promise<Response | null>;
    Writer: new (ctx: object, env: object) => DurableObject;
    Ledger: new (ctx: object, env: object) => DurableObject;
  }

  /** Makes a new instance with glue of its own. The glue calls each wasm function through `wrap`'s result. */
  export function instantiate(globals: object, wrap?: (exported: Export) => Export): Exports;
}
