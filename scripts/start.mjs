// Runs the Worker under `wrangler dev` beside the example origin, and publishes examples/ to an empty store.
// Options: --port, --origin-port, and --persist-to for the store's folder. This file runs on Node 20.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { origin } from "../examples/origin.mjs";
import { DEV_VARS, localAdminToken, readSecrets } from "../npm/secrets.mjs";
import { HOST, startDev } from "../npm/wrangler.mjs";
import { Client } from "./client.mjs";
import { filesUnder } from "./digest.mjs";
import { ENV, ROOT, run, stop } from "./setup.mjs";

/** The password of the example's members' page, unless .dev.vars has a SITE_PASSWORD. */
const EXAMPLE_PASSWORD = "extra-extra";

/** @param {string} file */
const read = (file) => readFileSync(join(ROOT, file));

function adminToken() {
  try {
    return localAdminToken(join(ROOT, DEV_VARS));
  } catch (error) {
    return stop(Object(error).message);
  }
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
  await site.must("PUT", "versioned/homepage-b", read("examples/homepage-b.html"));
  const folder = "examples/site";
  await site.publish(Object.fromEntries(filesUnder(folder).map((file) => [file.slice(folder.length), read(file)])));
}

/**
 * Points the stored settings at the example origin again, if an earlier run had it on another port.
 * @param {Client} site
 * @param {string} originUrl
 */
async function followOrigin(site, originUrl) {
  const settings = await site.must("GET", "settings");
  if (settings.origin === originUrl || !settings.origin?.startsWith(`http://${HOST}:`)) return;
  // An origin that answers is the user's own.
  if (await fetch(settings.origin, { method: "HEAD", signal: AbortSignal.timeout(2000) }).catch(() => false)) return;
  await site.must("PUT", "settings", { ...settings, origin: originUrl });
  console.log(`Nothing answers at ${settings.origin}, so the origin setting is now ${originUrl}.`);
}

/**
 * @param {string} site
 * @param {string} password
 */
const tour = (site, password) => `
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

The homepage is split between two editions by the flag "home", and "maintenance" in the console closes the site.

The members' page, ${site}/members/, asks for ${password}.
To log in as an application would, open the login_url that this prints:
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
const args = ["--port", options.port, "--persist-to", options["persist-to"]];
const hasOwnPassword = Boolean(readSecrets(join(ROOT, DEV_VARS)).SITE_PASSWORD);
if (!hasOwnPassword) args.push("--var", `SITE_PASSWORD:${EXAMPLE_PASSWORD}`);
// The Node on the toolchain's path, because this one may be too old for wrangler.
const site = new Client(await startDev(args, { node: "node", cwd: ROOT, env: ENV }), token);
await ((await isEmpty(site)) ? publishExamples : followOrigin)(site, `http://${HOST}:${port}`);
console.log(tour(site.url.origin, hasOwnPassword ? "the SITE_PASSWORD in .dev.vars" : `the password ${EXAMPLE_PASSWORD}`));
