// Runs the real command-line tool, on folders made for one test, and through a relay that can inject faults.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { CLI, SECRETS, startOrigin } from "./harness.mjs";

/** A temporary folder that holds `files`, which maps relative paths to contents. */
export function folder(t, files = {}) {
  const root = mkdtempSync(join(tmpdir(), "newsstand-"));
  t.after(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), contents);
  }
  return root;
}

/** `count` small pages. */
export const pages = (count) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`p${n}.html`, `page ${n}`]));

/**
 * The tool, aimed at `site`. A call gives `{ status, stdout, stderr }`, and its promise has the `child`.
 * `ok` and `json` want status 0, and `fails` status 1. `in(folder)` is the tool in that folder. Every run checks
 * that no secret was printed.
 */
export function tool(site, token = SECRETS.ADMIN_TOKEN, variables = {}, cwd = undefined) {
  const env = { NEWSSTAND_URL: site.url.origin, NEWSSTAND_TOKEN: token, ...variables };
  const run = (...args) => {
    const { promise, resolve } = Promise.withResolvers();
    const child = execFile(CLI, args.map(String), { env, cwd }, (error, stdout, stderr) => {
      resolve({ status: error ? (error.signal ?? error.code) : 0, stdout, stderr });
    });
    const checked = promise.then((result) => {
      for (const secret of Object.values(SECRETS)) assert.ok(!(result.stdout + result.stderr).includes(secret));
      return result;
    });
    return Object.assign(checked, { child });
  };
  const wanting = async (status, args) => {
    const result = await run(...args);
    assert.equal(result.status, status, result.stdout + result.stderr);
    return result;
  };
  return Object.assign(run, {
    ok: async (...args) => (await wanting(0, args)).stdout,
    json: async (...args) => JSON.parse((await wanting(0, [...args, "--json"])).stdout),
    fails: async (...args) => (await wanting(1, args)).stderr,
    /** Wants status 0, and gives standard error. */
    notices: async (...args) => (await wanting(0, args)).stderr,
    in: (folder) => tool(site, token, variables, folder),
    /** Runs on a terminal, where `answer` is typed. Gives `{ status, screen }`. */
    answering: (answer, ...args) => onTerminal([CLI, ...args], answer, { env, cwd }),
  });
}

/** The options of a test that calls `answering`. */
export const NEEDS_TERMINAL = {
  skip: !(process.platform === "linux" && existsSync("/usr/bin/script")) && "needs util-linux's `script`, for a terminal",
};

/** `answer` is text, or a function that gives it once the question has been asked. */
async function onTerminal(command, answer, options) {
  const line = command.map((word) => `'${String(word).replaceAll("'", "'\\''")}'`).join(" ");
  const child = spawn("/usr/bin/script", ["--quiet", "--return", "--command", line, "/dev/null"], options);
  let screen = "";
  child.stdout.setEncoding("utf8").on("data", async (text) => {
    screen += text;
    if (screen.endsWith("[y/N] ")) child.stdin.write(`${typeof answer === "function" ? await answer() : answer}\n`);
  });
  const [status] = await once(child, "close");
  return { status, screen: screen.replaceAll("\r\n", "\n") };
}

/** A reply for `startRelay`: the API's problem document. */
export const problem = (status, code) => ({ status, text: JSON.stringify({ status, code, detail: `A test's ${code}.` }) });

/** An `intercept` for `startRelay`: the Worker says that it has format 1, and has no flag routes. */
export async function asFormat1(call, pass) {
  if (/^\w+ flags/.test(call)) return problem(404, "not-found");
  const reply = await pass();
  return call === "GET status" ? { status: 200, text: JSON.stringify({ ...reply.json(), format: 1 }) } : reply;
}

/**
 * Stands between the tool and `site`. `intercept(call, pass)` gets "METHOD route" and gives a reply, which may be
 * that of `pass()`, or null to drop the connection. `calls` is what has arrived.
 */
export async function startRelay(t, site, intercept = (_call, pass) => pass()) {
  const calls = [];
  const { url } = await startOrigin(t, async (request, response) => {
    const body = await request.toArray().then(Buffer.concat, () => null);
    if (!body) return;
    const call = `${request.method} ${request.url.replace("/_newsstand/", "")}`;
    calls.push(call);
    const reply = await intercept(call, () => site.send(request.method, request.url, { headers: request.headers, body }));
    if (reply) response.writeHead(reply.status, reply.headers).end(reply.bytes ?? reply.text);
    else response.destroy();
  });
  return { url, calls };
}
