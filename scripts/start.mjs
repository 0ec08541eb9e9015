// Runs the Worker under `wrangler dev` beside the example origin, and publishes examples/ to an empty store.
// Options: --port, --origin-port, and --persist-to for the store's folder. This file runs on Node 20.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs, parseEnv } from "node:util";
import { origin } from "../examples/origin.mjs";
import { Client } from "./client.mjs";
import { filesUnder } from "./digest.mjs";
import { ENV, ROOT, local, run, stop } from "./setup.mjs";

const HOST = "127.0.0.1";

/** @param {string} file */
const read = (file) => readFileSync(join(ROOT, file));

/** The admin token in .dev.vars, where wrangler finds local secrets. A file that exists is never changed. */
function adminToken() {
  if (!existsSync(join(ROOT, ".dev.vars"))) {
    const names = ["ADMIN_TOKEN", "PUBLISH_TOKEN", "APP_TOKEN", "SESSION_SECRET"];
    const lines = names.map((name) => `${name}=${randomBytes(32).toString("hex")}\n`);
    writeFileSync(join(ROOT, ".dev.vars"), lines.join(""), { mode: 0o600 });
  }
  const { ADMIN_TOKEN } = parseEnv(new TextDecoder().decode(read(".dev.vars")));
  return ADMIN_TOKEN || stop(".dev.vars has no ADMIN_TOKEN. Add one, or delete the file to have a new one made.");
}

/**
 * Starts wrangler, which ends when this process does, and the other way round. Gives the Worker's URL.
 * @param {string[]} args
 * @returns {Promise<URL>}
 */
function startWrangler(...args) {
  const wrangler = spawn(local("wrangler"), ["dev", "--ip", HOST, "--show-interactive-dev-session=false", ...args], {
    cwd: ROOT,
    env: ENV,
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  for (const event of ["exit", "SIGINT", "SIGTERM", "SIGHUP"]) process.on(event, () => wrangler.kill());
  wrangler.on("exit", (code) => process.exit(code ?? 0));
  return new Promise((resolve) => {
    wrangler.on("message", (message) => {
      const { event, port } = JSON.parse(String(message));
      if (event === "DEV_SERVER_READY") resolve(new URL(`http://${HOST}:${port}`));
    });
  });
}

/** @param {Client} site */
async function isEmpty(site) {
  const [{ files }, { versioned }, settings, config] = await Promise.all(
    ["files", "versioned", "settings", "config"].map((route) => site.must("GET", route)),
  );
  return [files, versioned, settings, config].every((stored) => Object.keys(stored).length === 0);
}

/**
 * @param {Client} site
 * @param {string} originUrl
 */
async function publishExamples(site, originUrl) {
  // Settings go first, so that the members' page is never public.
  await site.must("PUT", "settings", { ...JSON.parse(String(read("examples/settings.json"))), origin: originUrl });
  await site.must("PUT", "config", read("examples/config.json"));
  await site.must("PUT", "versioned/homepage-html", read("examples/homepage.html"));
  const folder = "examples/site";
  await site.publish(Object.fromEntries(filesUnder(folder).map((file) => [file.slice(folder.length), read(file)])));
}

/** @param {string} site */
const tour = (site) => `
newsstand is serving ${site}/. To see each pattern, in another terminal in this folder:

  . ./.dev.vars; auth="Authorization: Bearer $ADMIN_TOKEN"

1. Versioned keys and the parallel join. Server-Timing says "join" once the Worker has been idle for 25 s.
  curl -sI ${site}/
  curl -s -H "$auth" -T examples/homepage.html ${site}/_newsstand/versioned/homepage-html

2. The module-scope cache. Run this twice: the second Server-Timing says "memory".
  curl -si -d '{}' ${site}/_newsstand/ofrep/v1/evaluate/flags/banner

3. The index key. A new file is listed and served with no list().
  curl -s -H "$auth" -X PUT -d 'Hello' ${site}/_newsstand/files/hello.txt
  curl -s -H "$auth" ${site}/_newsstand/files

4. Headers from metadata, in the same read as the value.
  curl -si -r 0-27 ${site}/prices.csv

5. Stale-while-revalidate. The origin takes 2 s; only the first request waits, and the page renews after 10 s.
  curl -sI -w '%{time_total} s\\n' ${site}/news/

The members' page needs a session. Open the login_url that this prints:
  curl -s -H "$auth" -d '{"subject":"reader","claims":{"tier":"gold"}}' ${site}/_newsstand/sessions

The console is at ${site}/_newsstand/ and asks for the ADMIN_TOKEN in .dev.vars.
To start again from the examples, stop with Ctrl-C and delete .wrangler/.
`;

const { values: options } = parseArgs({
  options: {
    port: { type: "string", default: "8787" },
    "origin-port": { type: "string", default: "8788" },
    "persist-to": { type: "string", default: ".wrangler/state" },
  },
});

run("node", "scripts/build.mjs");
const token = adminToken();
await once(origin.listen(Number(options["origin-port"]), HOST), "listening").catch((error) =>
  stop(`The example origin could not start: ${error.message}. Try: npm start -- --port 9787 --origin-port 9788`),
);
const { port } = /** @type {import("node:net").AddressInfo} */ (origin.address());
const site = new Client(await startWrangler("--port", options.port, "--persist-to", options["persist-to"]), token);
if (await isEmpty(site)) await publishExamples(site, `http://${HOST}:${port}`);
console.log(tour(site.url.origin));
