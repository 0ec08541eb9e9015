// Leaves the Worker in build/index.js and build/index_bg.wasm. wrangler runs this too, at every start, so it does
// nothing while its inputs are unchanged: wasm-opt has no cache of its own.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "./compile.mjs";
import { digest } from "./digest.mjs";
import { ROOT, setup } from "./setup.mjs";

setup();
const stamp = join(ROOT, "build/inputs.digest");
const inputs = digest("src", "build.rs", "Cargo.toml", "Cargo.lock");
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== inputs) {
  compile(ROOT);
  writeFileSync(stamp, inputs);
}
