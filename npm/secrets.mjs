// The Worker's own secrets, and the files that hold them. Only the owner can read such a file.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { parseEnv } from "node:util";

/** The secrets that are random text. The others come from another service. */
export const SECRET_NAMES = ["ADMIN_TOKEN", "PUBLISH_TOKEN", "APP_TOKEN", "SESSION_SECRET"];

/** Where wrangler finds the secrets for `wrangler dev`. */
export const DEV_VARS = ".dev.vars";

/** @param {string[]} names */
export const newSecrets = (names) => Object.fromEntries(names.map((name) => [name, randomBytes(32).toString("hex")]));

/** @param {string} file */
export const readSecrets = (file) => (existsSync(file) ? parseEnv(new TextDecoder().decode(readFileSync(file))) : {});

/**
 * @param {string} file
 * @param {Record<string, string | undefined>} secrets
 */
export function writeSecrets(file, secrets) {
  const lines = Object.entries(secrets).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(file, lines.join(""), { mode: 0o600 });
}

/**
 * The local admin token. The file is made if there is none, and otherwise never changed.
 * @param {string} file
 */
export function localAdminToken(file = DEV_VARS) {
  if (!existsSync(file)) writeSecrets(file, newSecrets(SECRET_NAMES));
  const { ADMIN_TOKEN } = readSecrets(file);
  if (!ADMIN_TOKEN) throw new Error(`${DEV_VARS} has no ADMIN_TOKEN. Add a line with ADMIN_TOKEN= and a random value.`);
  return ADMIN_TOKEN;
}

/**
 * A shell line that gives the tool the admin token. It reads the token from `file`, so that it is never printed.
 * @param {string} file
 */
export const exportToken = (file) => `  export NEWSSTAND_TOKEN=$(sed -n 's/^ADMIN_TOKEN=//p' ${file})`;
