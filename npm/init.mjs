// `newsstand init`: writes the files that a site needs. It asks nothing, and changes no file that exists.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { HELP_OPTION } from "./process.mjs";
import { DEV_VARS, SECRET_NAMES, newSecrets, readSecrets, writeSecrets } from "./secrets.mjs";
import { findConfig, isForNewsstand } from "./wrangler.mjs";

const HELP = `Write a wrangler config, newsstand.toml and local secrets in this folder. No file is overwritten

Usage: newsstand init`;

const PROJECT = `# Defaults for \`newsstand publish\` and \`newsstand dev\`. Flags and variables win. Keep tokens out of this file.
# url = "https://example.com"
# folder = "dist"

# If it is here, this table replaces the site's settings at each publish.
# [settings]
# not_found_handling = "404-page"
`;

const GITIGNORE = `node_modules/\n.wrangler/\n${DEV_VARS}\n`;

/** The folder's name, in the letters that Cloudflare allows a Worker's. */
function workerName() {
  const letters = basename(resolve()).toLowerCase().normalize("NFD").replace(/\p{M}/gu, "");
  return letters.replace(/[^a-z0-9]+/g, "-").slice(0, 54).replace(/^-|-$/g, "") || "newsstand";
}

/** The packaged Worker, through the nearest node_modules if it is in one: that path outlasts an upgrade. */
function workerPath() {
  const folders = resolve().split(/[\\/]/).map((_, up) => `${"../".repeat(up)}node_modules/newsstand/build/index.js`);
  const own = relative(".", join(import.meta.dirname, "../build/index.js")).replaceAll("\\", "/");
  return folders.find((file) => existsSync(file)) ?? own;
}

/** The package's own config, which the tests run on, for this Worker's name and with nothing to build. */
function wranglerConfig() {
  return readFileSync(join(import.meta.dirname, "../wrangler.toml"), "utf8")
    .replaceAll("\r\n", "\n")
    .replace(/^name = .*/m, `name = "${workerName()}"`)
    .replace(/^main = .*/m, () => `main = ${JSON.stringify(workerPath())}`)
    .replace(/^\[build\]\n(.+\n)+\n/m, "");
}

/**
 * @param {string} file
 * @param {() => void} write
 */
function create(file, write) {
  const isNew = !existsSync(file);
  if (isNew) write();
  console.log(`${isNew ? "Created" : "Kept   "} ${file}`);
}

/** What must be added by hand to the files that were kept. */
function* remainingWork(/** @type {string} */ config) {
  if (!isForNewsstand(config)) {
    yield `${config} is another Worker's. Run this in a new folder, or add these bindings to it, and export Writer ` +
      `and Ledger from "newsstand" in that Worker:\n\n${wranglerConfig().replace(/^[^]*?(?=^\[\[)/m, "")}`;
  }
  const missing = SECRET_NAMES.filter((name) => !readSecrets(DEV_VARS)[name]);
  if (missing.length) yield `${DEV_VARS} lacks ${missing.join(", ")}. Give each a random value.`;
  if (!readFileSync(".gitignore", "utf8").includes(DEV_VARS)) {
    yield `Add ${DEV_VARS} and .wrangler/ to .gitignore. They hold the local secrets and the local store.`;
  }
}

/** @param {string[]} args */
export function init(args) {
  if (parseArgs({ args, options: HELP_OPTION }).values.help) return console.log(HELP);
  const config = findConfig() ?? "wrangler.toml";
  create(config, () => writeFileSync(config, wranglerConfig()));
  create("newsstand.toml", () => writeFileSync("newsstand.toml", PROJECT));
  create(DEV_VARS, () => writeSecrets(DEV_VARS, newSecrets(SECRET_NAMES)));
  create(".gitignore", () => writeFileSync(".gitignore", GITIGNORE));
  for (const sentence of remainingWork(config)) console.error(`\nwarning: ${sentence}`);
  console.log(`
Next, with your site's files in dist:

  npx newsstand dev dist    # serve it on this machine
  npx newsstand deploy      # put the Worker on Cloudflare`);
}
