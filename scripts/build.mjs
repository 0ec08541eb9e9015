// Leaves the Worker in build/index.js and build/index_bg.wasm. wrangler runs this too, at every start, so it does
// nothing while its inputs are unchanged: wasm-opt has no cache of its own.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { digest } from "./digest.mjs";
import { ROOT, run, setup } from "./setup.mjs";

const WASM = join(ROOT, "build/index_bg.wasm");
// What rustc and wasm-bindgen emit. Anything newer may be more than workerd can load.
const FEATURES = ["bulk-memory", "exception-handling", "multivalue", "nontrapping-float-to-int", "reference-types"];
// Sorting by name puts similar functions within gzip's reach of each other.
const PASSES = ["-Os", "--reorder-functions-by-name", "--strip-debug"];

setup();
const stamp = join(ROOT, "build/inputs.digest");
const inputs = digest("src", "build.rs", "Cargo.toml", "Cargo.lock");
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== inputs) {
  // worker-build's own wasm-opt run always keeps the function names, which are a tenth of the upload.
  run("worker-build", "--release", "--no-opt");
  run("wasm-opt", ...FEATURES.map((feature) => `--enable-${feature}`), ...PASSES, WASM, "-o", WASM);
  writeFileSync(stamp, inputs);
}
