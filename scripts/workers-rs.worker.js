// The entry of an ordinary workers-rs crate that has an `#[event(fetch)]`, for compile.mjs.
import { instantiate } from "wasm-bindings";

export default { fetch: instantiate(globalThis).fetch };
