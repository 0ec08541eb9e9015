// Every static check. Clippy runs twice because src/cloudflare compiles for wasm32 alone, and the tool natively alone.
import { local, run, setup } from "./setup.mjs";

setup();
run("cargo", "fmt", "--check");
run("cargo", "clippy", "--locked", "--all-targets", "--", "-D", "warnings");
run("cargo", "clippy", "--locked", "--lib", "--target", "wasm32-unknown-unknown", "--", "-D", "warnings");
run(local("eslint"), "--max-warnings=0");
run(local("tsc"));
