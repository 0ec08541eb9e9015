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

/** @type {NodeJS.ProcessEnv} The environment of every command. */
export const ENV = {
  ...process.env,
  PATH: [join(TOOLCHAIN, "env/bin"), join(TOOLCHAIN, "bin"), ...systemPath, PACKAGE_BIN].join(delimiter),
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
 * @param {string} command
 * @param {string[]} args
 * @param {"inherit" | "pipe"} stdout
 */
function execute(command, args, stdout) {
  const options = { cwd: ROOT, env: ENV, maxBuffer: Infinity };
  const result = spawnSync(command, args, { ...options, stdio: ["inherit", stdout, "inherit"] });
  if (result.error) stop(`Could not run ${command}: ${result.error.message}`);
  if (result.status !== 0) process.exit(result.status ?? 1);
  return result.stdout;
}

/**
 * Runs a command in the project's root, and exits if it fails.
 * @param {string} command
 * @param {string[]} args
 */
export const run = (command, ...args) => void execute(command, args, "inherit");

/**
 * As `run`, but gives what the command prints.
 * @param {string} command
 * @param {string[]} args
 */
export const output = (command, ...args) => String(execute(command, args, "pipe")).trim();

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

/** The wasm-bindgen tool must have the version that Cargo.lock gives its library. */
function installWasmBindgen() {
  const version = read("Cargo.lock").match(/name = "wasm-bindgen"\s+version = "(.+)"/)?.[1];
  if (versionOf("wasm-bindgen") === version) return;
  console.error(`Building wasm-bindgen ${version} in .toolchain/, once. It takes a few minutes.`);
  // Unoptimised, it builds in a fraction of the time and runs fast enough.
  const options = ["--quiet", "--locked", "--debug", "--force", "--root", TOOLCHAIN, "--bin", "wasm-bindgen"];
  run("cargo", "install", ...options, `wasm-bindgen-cli@${version}`);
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
  installWasmBindgen();
}

if (process.argv[1] === import.meta.filename) {
  setup();
  const [command, ...args] = process.argv.slice(2);
  if (command) run(command, ...args);
}
