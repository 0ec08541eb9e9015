// The environments of `init` and `deploy`, with the real wrangler against a stand-in of Cloudflare's API.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { parseEnv } from "node:util";
import { folder } from "./cli.mjs";
import { QUIET_WRANGLER, startCloudflareApi } from "./cloudflare-api.mjs";
import { CLI, ROOT } from "./harness.mjs";

test("environments", async (t) => {
  const root = join(folder(t, { "my-site/dist/index.html": "" }), "my-site");
  const read = (file) => readFileSync(join(root, file), "utf8");
  const write = (file, text) => writeFileSync(join(root, file), text);
  const base = { ...QUIET_WRANGLER, HOME: folder(t), NEWSSTAND_BIN: CLI };
  async function run(status, args, variables) {
    const { promise, resolve } = Promise.withResolvers();
    const options = { cwd: root, env: { ...base, ...variables } };
    execFile(process.execPath, [join(ROOT, "npm/cli.mjs"), ...args], options, (...outcome) => resolve(outcome));
    const [error, stdout, stderr] = await promise;
    assert.equal(error?.code ?? 0, status, stdout + stderr);
    return stdout + stderr;
  }
  await run(0, ["init"]);

  await t.test("an environment is refused until it has bindings, which init adds", async () => {
    const original = read("wrangler.toml");
    const dryRun = ["deploy", "--dry-run", "--env", "staging"];
    assert.match(await run(1, dryRun), /has no environment staging.*init --env staging/);
    write("wrangler.toml", `${original}\n[env.staging]\n`);
    assert.match(await run(1, dryRun), /staging in wrangler\.toml does not bind KV, WRITER, LEDGER/);

    write("wrangler.toml", `routes = [{ pattern = "example.com", custom_domain = true }]\n${original}`);
    const added = (await run(0, ["init", "--env", "staging"])).match(/^Added .*/gm);
    assert.deepEqual(added, ["Added   [env.staging] to wrangler.toml", "Added   [env.staging] to newsstand.toml"]);
    assert.doesNotMatch(await run(0, ["init", "--env", "staging"]), /Added/);
    assert.match(await run(1, ["status", "--env", "staging"]), /\[env\.staging\] in newsstand\.toml has no url/);
  });

  await t.test("an environment is deployed off the live domain, with its secrets in the account that was chosen", async (t) => {
    const { variables, secrets, requests, uploads } = await startCloudflareApi(t, {});
    const account = "1".repeat(32);
    const others = { ...variables, CLOUDFLARE_ACCOUNT_ID: undefined };
    write("account.env", `CLOUDFLARE_ACCOUNT_ID=${account}\n`);
    const output = await run(0, ["deploy", "--env", "staging", "--env-file", "account.env"], others);
    assert.match(output, /put url = "https:\/\/my-site-staging\.example\.workers\.dev" under \[env\.staging\]/);
    assert.deepEqual(secrets, { ...parseEnv(read(".newsstand/my-site-staging.env")) });
    assert.equal(Object.keys(secrets).length, 4);
    const paths = requests.map(({ url }) => url);
    assert.ok(paths.includes(`/accounts/${account}/workers/scripts/my-site-staging/secrets-bulk`), paths.join("\n"));
    assert.deepEqual(paths.filter((path) => /domains/.test(path)), []);
    assert.match(uploads.join(), /"code_update_strategy":\{"mode":"immediate"\}/);
  });
});
