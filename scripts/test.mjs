// Runs the native tests, then the built Worker's. `npm test -- <file> ...` runs only those Miniflare tests.
import { run } from "./setup.mjs";

const files = process.argv.slice(2);
run("node", "scripts/build.mjs");
// Either command leaves the command-line tool in target/debug, where the Miniflare tests look for it.
run("cargo", files.length ? "build" : "test", "--locked");
run(
  "node",
  "--test",
  "--test-reporter=spec",
  "--test-concurrency=2",
  ...(files.length ? files : ["tests/**/*.test.mjs"]),
);
