// Child processes and arguments, for the package's commands.
import { constants } from "node:os";

/**
 * Ties this process to `child`: when either ends, so does the other, and the exit status is the child's.
 * @param {import("node:child_process").ChildProcess} child
 */
export function exitWith(child) {
  for (const event of ["exit", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, () => child.kill());
  child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal ?? "SIGTERM"]));
  child.on("error", (error) => {
    console.error(`error: Could not run ${child.spawnfile}: ${error.message}`);
    process.exit(1);
  });
  return child;
}

/**
 * An error that gives the same exit status as one from `parseArgs`.
 * @param {string} message
 */
export const badArguments = (message) => Object.assign(new Error(message), { code: "ERR_PARSE_ARGS" });

export const HELP_OPTION = /** @type {const} */ ({ help: { type: "boolean", short: "h" } });
