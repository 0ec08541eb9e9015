// `newsstand dev`: runs the Worker under `wrangler dev`, and `publish --watch` against it.
import { parseArgs } from "node:util";
import { HELP_OPTION, badArguments, exitWith } from "./process.mjs";
import { DEV_VARS, exportToken, localAdminToken } from "./secrets.mjs";
import { findTool, startTool } from "./tool.mjs";
import { findConfig, requireConfig, startDev } from "./wrangler.mjs";

const HELP = `Serve a folder on this machine, and publish each change to it

Usage: newsstand dev [--port <PORT>] [--env <NAME>] [DIR] [-- <WRANGLER OPTIONS>]

Arguments:
  [DIR]  The built site [default: the folder in newsstand.toml]

Options:
      --port <PORT>  The port to listen on [default: 8787, or the next free one]
      --env <NAME>   Use the folder and settings of this environment in newsstand.toml`;

/** @param {string[]} typed */
export async function dev(typed) {
  const end = typed.includes("--") ? typed.indexOf("--") : typed.length;
  const args = typed.slice(0, end);
  const forWrangler = typed.slice(end + 1);
  const options = /** @type {const} */ ({ ...HELP_OPTION, port: { type: "string" }, env: { type: "string" } });
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  if (values.help) return console.log(HELP);
  if (positionals.length > 1) throw badArguments("Give one folder.");
  if (values.port !== undefined && !(/^\d+$/.test(values.port) && Number(values.port) <= 65_535)) {
    throw badArguments("--port must be a number from 0 to 65535.");
  }
  requireConfig(findConfig());
  findTool();

  const token = localAdminToken();
  const { origin } = await startDev([...(values.port ? ["--port", values.port] : []), ...forWrangler]);
  console.log(`
newsstand is serving ${origin}/. Its console is at ${origin}/_newsstand/, and asks for the ADMIN_TOKEN in ${DEV_VARS}.
To run other commands against it, in another terminal in this folder:

  export NEWSSTAND_URL=${origin}
${exportToken(DEV_VARS)}
`);
  const env = values.env ? [`--env=${values.env}`] : [];
  const publish = ["publish", "--watch", "--unmetered", `--url=${origin}`, ...env, ...positionals];
  exitWith(startTool(publish, { NEWSSTAND_TOKEN: token }));
}
