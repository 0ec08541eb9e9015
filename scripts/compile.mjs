// Compiles a workers-rs crate, with no tool fetched on the way.
import { join } from "node:path";
import { run } from "./setup.mjs";

// What rustc and wasm-bindgen emit. Anything newer may be more than workerd can load.
const FEATURES = ["bulk-memory", "exception-handling", "multivalue", "nontrapping-float-to-int", "reference-types"];
// Sorting by name puts similar functions within gzip's reach of each other.
const PASSES = ["-Os", "--reorder-functions-by-name", "--strip-debug"];

/**
 * Leaves index.js and index_bg.wasm in the crate's build/ folder.
 * @param {string} crate
 */
export function compile(crate) {
  const wasm = join(crate, "build/index_bg.wasm");
  // worker-build's own wasm-opt run always keeps the function names, which are a tenth of the upload.
  run("worker-build", "--release", "--no-opt", crate);
  run("wasm-opt", ...FEATURES.map((feature) => `--enable-${feature}`), ...PASSES, wasm, "-o", wasm);
}
