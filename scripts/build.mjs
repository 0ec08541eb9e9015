// Leaves the Worker in build/index.js and build/index_bg.wasm. wrangler runs this too, at every start, so it does
// nothing while its inputs are unchanged: wasm-opt has no cache of its own.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { compile } from "./compile.mjs";
import { SOURCES, digest } from "./digest.mjs";
import { ROOT, setup } from "./setup.mjs";

setup();
const stamp = join(ROOT, "build/inputs.digest");
const inputs = digest(...SOURCES, "build.rs", "Cargo.toml", "Cargo.lock", "scripts/compile.mjs");
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== inputs) {
  compile(ROOT, join(ROOT, "src/cloudflare/entry/index.js"));
  writeFileSync(stamp, inputs);
}
