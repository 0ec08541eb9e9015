// Runs the wrangler that was installed with this package, in the current folder.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { exitWith } from "./process.mjs";

export const HOST = "127.0.0.1";

const script = () => join(dirname(createRequire(import.meta.url).resolve("wrangler/package.json")), "bin/wrangler.js");

/** The config in the current folder that wrangler would choose. */
export const findConfig = () => ["wrangler.json", "wrangler.jsonc", "wrangler.toml"].find((file) => existsSync(file));

/** @param {string} config */
export const isForNewsstand = (config) => /["']WRITER["']/.test(readFileSync(config, "utf8"));

/** Refuses to go on with no config, or with some other Worker's. */
export function requireConfig(config = findConfig()) {
  if (!config) throw new Error("This folder has no wrangler config. Run `npx newsstand init` first.");
  if (!isForNewsstand(config)) {
    throw new Error(`${config} has no WRITER binding, so it is not newsstand's. \`npx newsstand init\` says what to add.`);
  }
}

/**
 * Runs wrangler to its end, and throws if it fails. Gives its standard output if `stdio` pipes that.
 * @param {string[]} args
 * @param {import("node:child_process").SpawnSyncOptions} [options]
 */
export function wrangler(args, options) {
  const { status, error, stdout } = spawnSync(process.execPath, [script(), ...args], { stdio: "inherit", ...options });
  if (status !== 0) throw error ?? new Error(`\`wrangler ${args.join(" ")}\` failed.`);
  return String(stdout);
}

/**
 * Starts `wrangler dev` on loopback, and gives the Worker's address. It and this process end together.
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions & { node?: string }} options `node` is the Node to run it on.
 * @returns {Promise<URL>}
 */
export function startDev(args, { node = process.execPath, ...options } = {}) {
  const all = [script(), "dev", "--ip", HOST, "--show-interactive-dev-session=false", ...args];
  const child = exitWith(spawn(node, all, { ...options, stdio: ["ignore", "inherit", "inherit", "ipc"] }));
  return new Promise((resolve) => {
    child.on("message", (message) => {
      const { event, port } = JSON.parse(String(message));
      if (event === "DEV_SERVER_READY") resolve(new URL(`http://${HOST}:${port}`));
    });
  });
}
