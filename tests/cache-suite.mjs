// Runs http-cache-tests through the built Worker on loopback, prints the cases that fail and the score beside the
// suite's published results, and exits with 1 below the targets. With a case's id, shows that case's exchanges.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { determineTestResult } from "http-cache-tests/lib/display.mjs";
import published from "http-cache-tests/results/index.mjs";
import config from "http-cache-tests/server/handle-config.mjs";
import state from "http-cache-tests/server/handle-state.mjs";
import test from "http-cache-tests/server/handle-test.mjs";
import suites from "http-cache-tests/tests/index.mjs";
import { startOrigin, startWorker } from "./miniflare/harness.mjs";

// Two required cases want an `Age` of -7200 or 7200.0 to make a page stale. RFC 9111, which is newer, ignores both.
const TARGETS = { required: 142, optimal: 70 };
const PACKAGE = new URL(".", import.meta.resolve("http-cache-tests/package.json"));

const casesOf = (kind) =>
  suites.flatMap(({ tests }) => tests).filter((one) => !one.browser_only && (one.kind ?? "required") === kind);
const failures = (kind, results) =>
  casesOf(kind).filter(({ id }) => determineTestResult(suites, id, results)[2] !== "✅");
const passes = (kind, results) => casesOf(kind).length - failures(kind, results).length;
const score = (results) =>
  Object.keys(TARGETS)
    .map((kind) => `${passes(kind, results)} of ${casesOf(kind).length} ${kind}`)
    .join(", ");

/** The suite's own origin, whose `server.mjs` would listen on every interface. */
function origin(request, response) {
  const [, area, ...rest] = request.url.split("?")[0].split("/");
  const handle = { config, state, test }[area];
  return handle ? handle(rest, request, response) : response.writeHead(404).end();
}

async function run(only) {
  const cleanups = [];
  const scope = { after: (cleanup) => cleanups.push(cleanup) };
  try {
    const site = await startWorker(scope);
    await site.must("PUT", "settings", { plan: "paid", origin: (await startOrigin(scope, origin)).origin });
    const env = { ...process.env, npm_config_base: site.url.origin, npm_package_config_id: only };
    const client = spawn(process.execPath, ["--no-warnings", "cli.mjs"], {
      cwd: PACKAGE,
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    return await text(client.stdout);
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

function report(results) {
  for (const kind of Object.keys(TARGETS)) {
    console.log(`Failing ${kind} cases:`);
    for (const { id, depends_on } of failures(kind, results)) {
      console.log(`  ${id}: ${results[id] === true ? `depends on ${depends_on.join(", ")}` : results[id]?.[1]}`);
    }
  }
  console.log();
  for (const { name, version, file } of published.filter(({ type }) => type !== "browser")) {
    console.log(`${name} ${version}: ${score(JSON.parse(readFileSync(new URL(`results/${file}`, PACKAGE), "utf8")))}`);
  }
  console.log(`newsstand: ${score(results)} (targets: ${Object.values(TARGETS).join(" and ")})`);
  if (Object.entries(TARGETS).some(([kind, target]) => passes(kind, results) < target)) process.exitCode = 1;
}

const [only = ""] = process.argv.slice(2);
const output = await run(only);
if (only) console.log(output);
else report(JSON.parse(output));
