// Builds what the npm package holds: the Worker in build/, and this machine's tool in bin/. It is the `prepare` script,
// so `npm pack` and an install from a git URL both run it. `node scripts/package.mjs worker` and
// `node scripts/package.mjs tool [<Rust target>]` build one part each, for the release workflow.
import { copyFileSync, mkdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, sep } from "node:path";
import { BINARY } from "../npm/tool.mjs";
import { ENV, ROOT, output, run, setup, stop } from "./setup.mjs";

/** A folder of its own, because other compiler flags would otherwise evict the checkout's builds. */
const TARGET = join(ROOT, "target/npm");

/** Sets up the builds to replace this machine's folders in panic messages, and gives those folders. */
function remapPaths() {
  const folders = {
    newsstand: ROOT,
    cargo: process.env.CARGO_HOME ?? join(homedir(), ".cargo"),
    rust: output("rustc", "--print", "sysroot"),
  };
  const flags = Object.entries(folders).map(([name, folder]) => `--remap-path-prefix=${folder}=${name}`);
  Object.assign(ENV, { CARGO_ENCODED_RUSTFLAGS: flags.join("\x1f"), CARGO_TARGET_DIR: TARGET });
  // A folder at the top, such as /app, says nothing about the machine, and its name occurs in any program.
  return Object.values(folders).filter((folder) => folder.split(sep).length > 2);
}

function buildWorker() {
  run("node", "scripts/build.mjs");
  return ["build/index.js", "build/index_bg.wasm"];
}

/** @param {string} [target] A Rust target that this machine can run, such as its musl one. */
function buildTool(target) {
  const options = ["--locked", "--release", "--bin=newsstand", "--config=profile.release.strip=true"];
  run("cargo", "build", ...options, ...(target ? [`--target=${target}`] : []));
  mkdirSync(dirname(join(ROOT, BINARY)), { recursive: true });
  copyFileSync(join(TARGET, target ?? "", "release", basename(BINARY)), join(ROOT, BINARY));
  return [BINARY];
}

/** npm also runs `prepare` when it installs the checkout's own dependencies, which must not start a release build. */
function isCheckoutInstall() {
  const { npm_lifecycle_event: event, npm_command: command, INIT_CWD: startedIn = "" } = process.env;
  return event === "prepare" && command !== "pack" && `${startedIn}${sep}`.startsWith(`${ROOT}${sep}`);
}

const [part, target] = process.argv.slice(2);
if (![undefined, "worker", "tool"].includes(part)) stop("Name worker or tool, or neither for both.");
if (!isCheckoutInstall()) {
  if (part !== "tool") setup();
  const folders = remapPaths();
  for (const file of [...(part === "tool" ? [] : buildWorker()), ...(part === "worker" ? [] : buildTool(target))]) {
    const bytes = readFileSync(join(ROOT, file));
    const leaked = folders.find((folder) => bytes.includes(folder));
    if (leaked) stop(`${file} holds the path ${leaked}, and must not be packaged.`);
  }
}
