// Every static check, on every crate of the workspace.
import { local, run, setup } from "./setup.mjs";

const EVERYTHING = ["--locked", "--workspace", "--all-features"];

setup();
run("cargo", "fmt", "--all", "--check");
// Clippy runs twice because src/cloudflare compiles only for wasm32, and the tool only natively.
run("cargo", "clippy", ...EVERYTHING, "--all-targets", "--", "-D", "warnings");
const WASM_LIBRARIES = ["--exclude=newsstand-cli", "--lib", "--target=wasm32-unknown-unknown"];
run("cargo", "clippy", ...EVERYTHING, ...WASM_LIBRARIES, "--", "-D", "warnings");
// With all features, kv-patterns is on the newest workers-rs. This is its feature for the one before.
run("cargo", "clippy", "--locked", "--package=kv-patterns", "--features=worker", "--target=wasm32-unknown-unknown", "--", "-D", "warnings");
run("cargo", "rustdoc", "--locked", "--package", "kv-patterns", "--all-features", "--", "-D", "warnings");
// This also builds the crate alone and with no features, as a user would get it.
run("cargo", "package", "--locked", "--package", "kv-patterns", "--allow-dirty");
run(local("eslint"), "--max-warnings=0");
run(local("tsc"));
