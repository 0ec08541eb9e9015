// Runs every crate's native tests and doc tests, then the built Workers' tests on Miniflare.
// `npm test -- <file> ...` runs only those Miniflare tests.
import { availableParallelism } from "node:os";
import { run } from "./setup.mjs";

const files = process.argv.slice(2);
run("node", "scripts/build.mjs");
if (!files.length || files.some((file) => file.includes("patterns"))) run("node", "scripts/build.mjs", "patterns");
// Either command leaves the command-line tool in target/debug, where the Miniflare tests look for it.
run("cargo", ...(files.length ? ["build"] : ["test", "--workspace", "--all-features"]), "--locked");
// A file spends about half its time waiting, mostly for KV's one write a second, so each core takes two. Each file has
// a workerd and perhaps a browser, so memory sets a ceiling.
const filesAtOnce = Math.min(2 * availableParallelism(), 8);
run(
  "node",
  "--test",
  "--test-reporter=spec",
  `--test-concurrency=${filesAtOnce}`,
  ...(files.length ? files : ["tests/**/*.test.mjs"]),
);
