#!/usr/bin/env node
// The npm package's `newsstand` command. It runs the three commands that need wrangler, and hands the rest to the tool.
import { deploy } from "./deploy.mjs";
import { dev } from "./dev.mjs";
import { init } from "./init.mjs";
import { exitWith } from "./process.mjs";
import { startTool } from "./tool.mjs";

const COMMANDS = new Map(Object.entries({ init, dev, deploy }));

const typed = process.argv.slice(2);
const [name, ...args] = typed[0] === "help" && COMMANDS.has(typed[1]) ? [typed[1], "--help"] : typed;
try {
  const command = COMMANDS.get(name);
  if (command) await command(args);
  else exitWith(startTool(typed));
} catch (error) {
  const { code, message } = /** @type {NodeJS.ErrnoException} */ (error);
  console.error(`error: ${message}`);
  // As in the tool, status 2 means bad arguments.
  process.exit(code?.startsWith("ERR_PARSE_ARGS") ? 2 : 1);
}
