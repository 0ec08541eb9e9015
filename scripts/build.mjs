// `node scripts/build.mjs [patterns]` leaves newsstand in build/, or the example of kv-patterns in its own build/.
// wrangler runs this too, at every start, so it does nothing while its inputs are unchanged: wasm-opt has no cache.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_ENTRY, bundleConsole, compile } from "./compile.mjs";
import { SOURCES, digest } from "./digest.mjs";
import { ROOT, setup, stop } from "./setup.mjs";

const EXAMPLE = "examples/patterns";
const WORKERS = {
  newsstand: { crate: ".", entry: "src/cloudflare/entry/index.js", sources: [...SOURCES, "build.rs"] },
  patterns: { crate: EXAMPLE, entry: DEFAULT_ENTRY, sources: ["crates", `${EXAMPLE}/lib.rs`, `${EXAMPLE}/Cargo.toml`] },
};

const name = process.argv[2] ?? "newsstand";
const [, { crate, entry, sources }] =
  Object.entries(WORKERS).find(([known]) => known === name) ?? stop(`Name one of: ${Object.keys(WORKERS).join(", ")}.`);

setup();
const stamp = join(ROOT, crate, "build/inputs.digest");
const files = digest(...sources, entry, "Cargo.toml", "Cargo.lock", "scripts/compile.mjs");
// The package is built with flags of its own.
const inputs = `${files} ${process.env.CARGO_ENCODED_RUSTFLAGS ?? ""}`;
if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== inputs) {
  if (name === "newsstand") bundleConsole();
  compile(join(ROOT, crate), entry);
  writeFileSync(stamp, inputs);
}
