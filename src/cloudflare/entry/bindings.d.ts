// The module that scripts/compile.mjs generates around wasm-bindgen's glue, with the exports of src/cloudflare.
declare module "wasm-bindings" {
  type Export = (...args: unknown[]) => unknown;

  export interface DurableObject {
    fetch(request: Request): Promise<Response>;
    alarm(): Promise<Response>;
  }

  export interface Exports {
    fetch(request: Request, env: object, ctx: object): Promise<Response>;
    readFlag(request: Request, env: object, ctx: object, key: string, body: string): Promise<string>;
    readSession(request: Request, env: object, ctx: object): Promise<string>;
    readVersioned(request: Request, env: object, ctx: object, name: string): Promise<Response | null>;
    forgetEverything(): void;
    /** Replaces the `globals` that the instance was made with. */
    useGlobals(globals: object): void;
    Writer: new (ctx: object, env: object) => DurableObject;
    Ledger: new (ctx: object, env: object) => DurableObject;
  }

  export interface Hooks {
    /** The glue calls each wasm function through what this makes of it. */
    wrap(exported: Export): Export;
    /** What wasm-bindgen's executor schedules its turns with. */
    queueMicrotask(runTasks: () => void): void;
    /** What workers-rs gets as the `tracing` of `cloudflare:workers`. */
    tracing: { getActiveSpan(): unknown };
  }

  /** Makes a new instance with glue of its own. */
  export function instantiate(globals: object, hooks?: Hooks): Exports;
}
