// Finds and starts the command-line tool. The package holds one binary for each platform that it was built for.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";

const PLATFORM = `${process.platform}-${process.arch}`;

/** Where this platform's binary is, from the package's root. */
export const BINARY = join("bin", PLATFORM, process.platform === "win32" ? "newsstand.exe" : "newsstand");

/** The tool's path. `NEWSSTAND_BIN` names one to use instead of the package's. */
export function findTool() {
  const packaged = join(import.meta.dirname, "..", BINARY);
  if (process.env.NEWSSTAND_BIN || existsSync(packaged)) return process.env.NEWSSTAND_BIN || packaged;
  throw new Error(
    `This package has no binary for ${PLATFORM}. Build one with \`cargo install --locked --path .\` in a clone of ` +
      "newsstand, and set NEWSSTAND_BIN to its path.",
  );
}

/**
 * @param {string[]} args
 * @param {Record<string, string>} [variables] Added to this process's environment.
 */
export const startTool = (args, variables) =>
  spawn(findTool(), args, { stdio: "inherit", env: { ...process.env, ...variables } });
