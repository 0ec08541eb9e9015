// `newsstand dev`: runs the Worker under `wrangler dev`, and `publish --watch` against it.
import { parseArgs } from "node:util";
import { HELP_OPTION, badArguments, exitWith } from "./process.mjs";
import { DEV_VARS, exportLines, localAdminToken } from "./secrets.mjs";
import { findTool, startTool } from "./tool.mjs";
import { requireConfig, startDev } from "./wrangler.mjs";

const HELP = `Serve a folder on this machine, and publish each change to it

Usage: newsstand dev [--port <PORT>] [DIR] [-- <WRANGLER OPTIONS>]

Arguments:
  [DIR]  The built site [default: the folder in newsstand.toml]

Options:
      --port <PORT>  The port to listen on [default: 8787, or the next free one]`;

/** @param {string[]} typed */
export async function dev(typed) {
  const end = typed.includes("--") ? typed.indexOf("--") : typed.length;
  const [args, forWrangler] = [typed.slice(0, end), typed.slice(end + 1)];
  const options = /** @type {const} */ ({ ...HELP_OPTION, port: { type: "string" } });
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  if (values.help) return console.log(HELP);
  if (positionals.length > 1) throw badArguments("Give one folder.");
  if (values.port !== undefined && !(/^\d+$/.test(values.port) && Number(values.port) <= 65_535)) {
    throw badArguments("--port must be a number from 0 to 65535.");
  }
  requireConfig();
  findTool();

  const token = localAdminToken();
  const { origin } = await startDev([...(values.port ? ["--port", values.port] : []), ...forWrangler]);
  console.log(`
newsstand is serving ${origin}/. Its console is at ${origin}/_newsstand/, and asks for the ADMIN_TOKEN in ${DEV_VARS}.
To run other commands against it, in another terminal in this folder:

${exportLines(origin, DEV_VARS)}
`);
  const variables = { NEWSSTAND_URL: origin, NEWSSTAND_TOKEN: token };
  exitWith(startTool(["publish", "--watch", "--unmetered", ...positionals], variables));
}
