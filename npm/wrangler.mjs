// Runs the wrangler that was installed with this package, in the current folder.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { exitWith } from "./process.mjs";

export const HOST = "127.0.0.1";

const script = () => join(dirname(createRequire(import.meta.url).resolve("wrangler/package.json")), "bin/wrangler.js");

/** The config in a folder that wrangler would choose. */
export const findConfig = (folder = ".") =>
  ["wrangler.json", "wrangler.jsonc", "wrangler.toml"].map((name) => join(folder, name)).find((file) => existsSync(file));

/** @param {string} config */
export const isForNewsstand = (config) => /["']WRITER["']/.test(readFileSync(config, "utf8"));

/** Refuses to go on with no config, or with some other Worker's. Gives the config's path. */
export function requireConfig(/** @type {string | undefined} */ config) {
  if (!config) throw new Error("This folder has no wrangler config. Run `npx newsstand init` first.");
  if (!isForNewsstand(config)) {
    throw new Error(`${config} has no WRITER binding, so it is not newsstand's. \`npx newsstand init\` says what to add.`);
  }
  return config;
}

/**
 * The config as wrangler reads it, at its top level or for one environment.
 * @param {string} config
 * @param {string} [env]
 */
export async function readConfig(config, env = "") {
  const { unstable_readConfig } = await import("wrangler");
  return unstable_readConfig({ config, env }, { hideWarnings: true });
}

/**
 * Refuses an environment that would not be a site of its own. wrangler gives an environment none of the top level's
 * bindings, and only warns of that.
 * @param {string} config
 * @param {string} env
 */
export async function requireEnvironment(config, env) {
  const top = await readConfig(config);
  const remedy = `\`npx newsstand init --env ${env}\``;
  if (!top.definedEnvironments?.includes(env)) throw new Error(`${config} has no environment ${env}. Add it with ${remedy}.`);

  const own = await readConfig(config, env);
  const bindingsOf = (/** @type {typeof top} */ { kv_namespaces, durable_objects }) => [
    ...kv_namespaces.map((/** @type {{ binding: string }} */ { binding }) => binding),
    ...durable_objects.bindings.map((/** @type {{ name: string }} */ { name }) => name),
  ];
  const missing = ["KV", "WRITER", "LEDGER"].filter((name) => !bindingsOf(own).includes(name));
  if (missing.length) {
    throw new Error(`The environment ${env} in ${config} does not bind ${missing.join(", ")}. ${remedy} says what to add.`);
  }
  const namespaceOf = (/** @type {typeof top} */ { kv_namespaces }) =>
    kv_namespaces.find((/** @type {{ binding: string }} */ { binding }) => binding === "KV")?.id;
  if (namespaceOf(own) && namespaceOf(own) === namespaceOf(top)) {
    throw new Error(`The environment ${env} in ${config} has the top level's KV namespace. Remove its id, and a deploy makes a new one.`);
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
