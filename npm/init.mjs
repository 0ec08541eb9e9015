// `newsstand init`: writes the files that a site needs. It asks nothing, and changes no line that exists.
import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { HELP_OPTION, badArguments } from "./process.mjs";
import { DEV_VARS, SECRET_NAMES, newSecrets, readSecrets, writeSecrets } from "./secrets.mjs";
import { findConfig, isForNewsstand, readConfig, requireEnvironment } from "./wrangler.mjs";

const HELP = `Write a wrangler config, newsstand.toml and local secrets in this folder. No file is overwritten

Usage: newsstand init [--env <NAME>]

Options:
      --env <NAME>  Also add an environment, such as staging, to the wrangler config and to newsstand.toml`;

const PROJECT = `# Defaults for \`newsstand publish\` and \`newsstand dev\`. Flags and variables win. Keep tokens out of this file.
# url = "https://example.com"
# folder = "dist"

# A promotion or a schedule applies only what it changed, and keeps whatever was published since it was made.
keep_newer = true

# This table replaces the whole site's settings at each publish. If several projects share a site, keep it in one alone.
[settings]
# 404.html answers for a page that is missing. For an app, write "single-page-application".
not_found_handling = "404-page"
# Browsers keep a bundler's hashed files for a year, so a second view asks only for the page.
immutable_assets = true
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

/** The tables of the package's config that bind KV and the Durable Objects, up to the migrations, which are inherited. */
function bindingTables() {
  const config = wranglerConfig();
  return config.slice(config.indexOf("[[kv_namespaces]]"), config.indexOf("[[migrations]]")).trim();
}

/** @param {string} env */
const wranglerEnvironment = (env) => `[env.${env}]
# An environment inherits routes, and would take over the live site's domain.
routes = []
workers_dev = true

${bindingTables().replace(/^\[+/gm, `$&env.${env}.`)}
`;

/** @param {string} env */
const projectEnvironment = (env) => `# For \`--env ${env}\`. Its keys, and those of [env.${env}.settings], replace the ones above.
[env.${env}]
# url = "https://${env}.example.com"
`;

/**
 * Adds lines to the end of a file, with the line ends that the file has.
 * @param {string} file
 * @param {string} env
 * @param {string} lines
 */
function append(file, env, lines) {
  const ending = readFileSync(file, "utf8").includes("\r\n") ? "\r\n" : "\n";
  appendFileSync(file, `\n${lines}`.replaceAll("\n", ending));
  console.log(`Added   [env.${env}] to ${file}`);
}

/**
 * Adds an environment to each of the two files that lacks it.
 * @param {string} config
 * @param {string} env
 */
async function addEnvironment(config, env) {
  const isDefined = (await readConfig(config)).definedEnvironments?.includes(env);
  if (!isDefined && config.endsWith(".toml")) append(config, env, wranglerEnvironment(env));
  const heading = new RegExp(`^\\s*\\[+\\s*env\\s*\\.\\s*["']?${env}["']?\\s*[.\\]]`, "m");
  if (!heading.test(readFileSync("newsstand.toml", "utf8"))) append("newsstand.toml", env, projectEnvironment(env));
  await requireEnvironment(config, env).catch((cause) => {
    throw new Error(`Edit ${config} by hand, so that its environment ${env} has these values:\n\n${wranglerEnvironment(env)}`, { cause });
  });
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
export async function init(args) {
  const { help, env } = parseArgs({ args, options: { ...HELP_OPTION, env: { type: "string", short: "e" } } }).values;
  if (help) return console.log(HELP);
  if (env !== undefined && !/^[a-z0-9]+(-[a-z0-9]+)*$/.test(env)) {
    throw badArguments("--env becomes part of the Worker's name, so give it only lower-case letters, digits and hyphens.");
  }
  const config = findConfig() ?? "wrangler.toml";
  create(config, () => writeFileSync(config, wranglerConfig()));
  create("newsstand.toml", () => writeFileSync("newsstand.toml", PROJECT));
  create(DEV_VARS, () => writeSecrets(DEV_VARS, newSecrets(SECRET_NAMES)));
  create(".gitignore", () => writeFileSync(".gitignore", GITIGNORE));
  for (const sentence of remainingWork(config)) console.error(`\nwarning: ${sentence}`);
  if (env) {
    await addEnvironment(config, env);
    return console.log(`\nNext, put that environment on Cloudflare:\n\n  npx newsstand deploy --env ${env}`);
  }
  console.log(`
Next, with your site's files in dist:

  npx newsstand dev dist    # serve it on this machine
  npx newsstand deploy      # put the Worker on Cloudflare`);
}
