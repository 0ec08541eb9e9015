// `newsstand deploy`: deploys with wrangler, then gives the Worker each secret that it lacks. It never replaces one.
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { HELP_OPTION } from "./process.mjs";
import { SECRET_NAMES, exportToken, newSecrets, readSecrets, writeSecrets } from "./secrets.mjs";
import { findConfig, requireConfig, requireEnvironment, wrangler } from "./wrangler.mjs";

const HELP = `Deploy the Worker to Cloudflare, and set the secrets that it lacks

Usage: newsstand deploy [--env <NAME>] [--dry-run] [WRANGLER OPTIONS]

Options:
  -e, --env <NAME>  Deploy this environment, which \`newsstand init --env\` adds
      --dry-run     Check the config and the Worker, and upload nothing

Other options, such as --profile, go to \`wrangler deploy\`. Log in first with \`npx wrangler login\`.`;

/** The options that choose the account and the Worker, and so go to `wrangler secret` too. */
const SELECTORS = /** @type {const} */ ({
  config: { type: "string", short: "c" },
  cwd: { type: "string" },
  env: { type: "string", short: "e" },
  "env-file": { type: "string" },
  name: { type: "string" },
  profile: { type: "string" },
});

/** Holds a copy of each secret that was set, because Cloudflare never shows one again. Git ignores the folder. */
const VAULT = ".newsstand";

/**
 * The selectors among the arguments, in order. wrangler reads each word after `--env-file` as one more file.
 * @param {NonNullable<ReturnType<typeof parseArgs>["tokens"]>} tokens
 */
function selectorsIn(tokens) {
  const selectors = [];
  let option = "";
  for (const token of tokens) {
    if (token.kind === "option") {
      option = token.name;
      if (Object.hasOwn(SELECTORS, option)) selectors.push(`--${option}=${token.value}`);
    } else if (token.kind === "positional" && option === "env-file") {
      selectors.push(`--env-file=${token.value}`);
    }
  }
  return selectors;
}

/**
 * Deploys, and gives wrangler's record of it.
 * @param {string[]} args
 * @returns {{ worker_name: string, targets?: string[] } | undefined}
 */
function upload(args) {
  const folder = mkdtempSync(join(tmpdir(), "newsstand-"));
  try {
    const log = join(folder, "output.ndjson");
    wrangler(["deploy", ...args], { env: { ...process.env, WRANGLER_OUTPUT_FILE_PATH: log } });
    const records = readFileSync(log, "utf8").trim().split("\n");
    return records.map((line) => JSON.parse(line)).findLast(({ type }) => type === "deploy");
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * Sets the missing secrets, and gives their names. They are saved in `file` first, so that none can be lost.
 * @param {string[]} selectors
 * @param {string} file
 */
function setMissingSecrets(selectors, file) {
  const listing = wrangler(["secret", "list", "--format=json", ...selectors], { stdio: ["inherit", "pipe", "inherit"] });
  /** @type {{ name: string }[]} wrangler may print notices before the list. */
  const existing = JSON.parse(listing.slice(listing.search(/^\[/m)));
  const missing = SECRET_NAMES.filter((name) => !existing.some((secret) => secret.name === name));
  if (!missing.length) return missing;

  const secrets = newSecrets(missing);
  mkdirSync(VAULT, { recursive: true });
  writeFileSync(join(VAULT, ".gitignore"), "*\n");
  const saved = readSecrets(file);
  if (missing.some((name) => saved[name])) {
    const copy = `${file}.${Date.now()}`;
    copyFileSync(file, copy);
    console.error(`warning: ${file} held the secrets of another Worker of this name. They are now in ${copy}.`);
  }
  writeSecrets(file, { ...saved, ...secrets });
  wrangler(["secret", "bulk", ...selectors], { input: JSON.stringify(secrets), stdio: ["pipe", "inherit", "inherit"] });
  return missing;
}

/**
 * The first address among wrangler's targets, which also include route patterns and schedules.
 * @param {string[]} targets
 */
function addressOf(targets) {
  const domain = targets.find((target) => target.includes(" (custom domain"))?.split(" ")[0];
  return domain ? `https://${domain}` : (targets.find((target) => target.startsWith("https://")) ?? "<its address>");
}

/** @param {string[]} args */
export async function deploy(args) {
  const options = /** @type {const} */ ({ ...HELP_OPTION, ...SELECTORS, "dry-run": { type: "boolean" } });
  const { values, tokens } = parseArgs({ args, options, strict: false, tokens: true });
  if (values.help) return console.log(HELP);
  const cwd = String(values.cwd ?? ".");
  const config = requireConfig(values.config ? resolve(cwd, String(values.config)) : findConfig(cwd));
  const env = String(values.env ?? process.env.CLOUDFLARE_ENV ?? "");
  if (env) await requireEnvironment(config, env);

  const deployed = upload(args);
  if (values["dry-run"] && values["dry-run"] !== "false") {
    return console.log(`\nDry run: nothing was uploaded. A deploy also sets any of ${SECRET_NAMES.join(", ")} that is missing.`);
  }
  if (!deployed?.targets) throw new Error("wrangler did not deploy, so no secret was set.");

  const file = `${VAULT}/${deployed.worker_name}.env`;
  const added = setMissingSecrets(selectorsIn(tokens), file);
  const url = addressOf(deployed.targets);
  const token = readSecrets(file).ADMIN_TOKEN ? exportToken(file) : "  export NEWSSTAND_TOKEN=<its ADMIN_TOKEN>";
  const secrets = added.length
    ? `Set ${added.join(", ")}. The only copy is in ${file}: keep it in a password manager.`
    : "The Worker has its secrets already.";
  const next = env
    ? `Next, put url = "${url}" under [env.${env}] in newsstand.toml. Then check the deployment and publish:

${token}
  npx newsstand doctor --env ${env}
  npx newsstand publish dist --env ${env}`
    : `Next, check the deployment and publish:

  export NEWSSTAND_URL=${url}
${token}
  npx newsstand doctor
  npx newsstand publish dist`;
  console.log(`\n${secrets}\n${next}`);
}
