// Finds or installs what the project needs, and runs commands with it: `node scripts/setup.mjs [command ...]`.
// Each step looks before it acts, so a second run installs nothing. This file runs on Node 20, with no packages.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

export const ROOT = resolve(import.meta.dirname, "..");
const TOOLCHAIN = join(ROOT, ".toolchain");
const PACKAGE_BIN = join(ROOT, "node_modules/.bin");
const WASM = "wasm32-unknown-unknown";
const CONDA_PACKAGES = ["rust=1.96.0", `rust-std-${WASM}=1.96.0`, "nodejs=24"];

/** @param {string} file */
const read = (file) => readFileSync(join(ROOT, file), "utf8");
const NODE_VERSION = JSON.parse(read("package.json")).engines.node.replace(">=", "");
const RUST_VERSION = read("Cargo.toml").match(/rust-version = "(.+)"/)?.[1] ?? "";

// The packages' own commands come last, because one of them is an old npm.
const systemPath = (process.env.PATH ?? "").split(delimiter).filter((folder) => folder !== PACKAGE_BIN);

/** The environment of every command. */
export const ENV = {
  ...process.env,
  PATH: [join(TOOLCHAIN, "env/bin"), join(TOOLCHAIN, "bin"), ...systemPath, PACKAGE_BIN].join(delimiter),
  // worker-build would download these two. Ours are pinned by the lock files.
  WASM_BINDGEN_BIN: join(TOOLCHAIN, "bin/wasm-bindgen"),
  ESBUILD_BIN: join(PACKAGE_BIN, "esbuild"),
  // wrangler calls out only to deploy. Its banner checks for updates.
  WRANGLER_HIDE_BANNER: "true",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
};

/**
 * The project's copy of a command, rather than one installed globally.
 * @param {string} command
 */
export const local = (command) => join(PACKAGE_BIN, command);

/**
 * Runs a command in the project's root, and exits if it fails.
 * @param {string} command
 * @param {string[]} args
 */
export function run(command, ...args) {
  const { status, error } = spawnSync(command, args, { cwd: ROOT, env: ENV, stdio: "inherit" });
  if (error) stop(`Could not run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

/**
 * @param {string} message
 * @returns {never}
 */
export function stop(message) {
  console.error(message);
  process.exit(1);
}

/**
 * What a command prints, or "" if it is missing.
 * @param {string} command
 * @param {string[]} args
 */
const ask = (command, ...args) =>
  spawnSync(command, args, { cwd: ROOT, env: ENV, encoding: "utf8" }).stdout?.trim() ?? "";

/** @param {string} command */
const versionOf = (command) => ask(command, "--version").match(/\d+\.\d+\.\d+/)?.[0] ?? "";

/**
 * @param {string} command
 * @param {string} version
 */
const isAtLeast = (command, version) => versionOf(command).localeCompare(version, "en", { numeric: true }) >= 0;

function installToolchain() {
  const hasNode = isAtLeast("node", NODE_VERSION);
  const hasRust = isAtLeast("rustc", RUST_VERSION);
  const hasWasm = hasRust && existsSync(ask("rustc", "--target", WASM, "--print", "target-libdir"));
  if (hasNode && hasWasm) return;

  if (versionOf("micromamba")) {
    console.error("Installing Rust and Node in .toolchain/, once.");
    run(
      "micromamba",
      "create",
      "--yes",
      "--quiet",
      "--prefix",
      join(TOOLCHAIN, "env"),
      "--channel",
      "conda-forge",
      ...CONDA_PACKAGES,
    );
  } else if (hasNode && hasRust && versionOf("rustup")) {
    run("rustup", "target", "add", WASM);
  } else {
    const needs = [
      !hasNode && `Node ${NODE_VERSION} or later, from https://nodejs.org`,
      !hasRust && `Rust ${RUST_VERSION} or later: run \`rustup update\`, or get rustup from https://rustup.rs`,
      hasRust && !hasWasm && !versionOf("rustup") && `Rust's ${WASM} target, from where you got Rust`,
    ];
    const list = needs.filter(Boolean).map((need) => `  - ${need}\n`);
    stop(`newsstand needs:\n${list.join("")}Or install micromamba, and this script will put it all in .toolchain/.`);
  }
}

/**
 * Installs `command` from `crate`, at the version that Cargo.lock has for the `library` that it must match.
 * @param {{ command: string, crate: string, library: string }} tool
 */
function installTool({ command, crate, library }) {
  const version = read("Cargo.lock").match(new RegExp(`name = "${library}"\\s+version = "(.+)"`))?.[1];
  if (versionOf(join(TOOLCHAIN, "bin", command)) === version) return;
  console.error(`Building ${command} ${version} in .toolchain/, once. It takes a few minutes.`);
  // Unoptimised, it builds in a fraction of the time and runs fast enough.
  run(
    "cargo",
    "install",
    "--quiet",
    "--locked",
    "--debug",
    "--force",
    "--root",
    TOOLCHAIN,
    "--bin",
    command,
    `${crate}@${version}`,
  );
}

function installPackages() {
  const packagesOf = (/** @type {string} */ file) =>
    existsSync(join(ROOT, file)) ? JSON.parse(read(file)).packages : {};
  const installed = packagesOf("node_modules/.package-lock.json");
  const wanted = Object.entries(packagesOf("package-lock.json")).filter(([path, { optional }]) => path && !optional);
  if (wanted.some(([path, { version }]) => installed[path]?.version !== version))
    run("npm", "ci", "--no-audit", "--no-fund");
}

export function setup() {
  installToolchain();
  installPackages();
  installTool({ command: "worker-build", crate: "worker-build", library: "worker" });
  installTool({ command: "wasm-bindgen", crate: "wasm-bindgen-cli", library: "wasm-bindgen" });
}

if (process.argv[1] === import.meta.filename) {
  setup();
  const [command, ...args] = process.argv.slice(2);
  if (command) run(command, ...args);
}
