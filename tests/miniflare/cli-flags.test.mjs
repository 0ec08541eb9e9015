import assert from "node:assert/strict";
import { join } from "node:path";
import test from "node:test";
import { asFormat1, folder, startRelay, tool } from "./cli.mjs";
import { emptySite } from "./empty-site.mjs";

const CONFIG = {
  version: "1.9",
  flags: {
    theme: {
      variants: { light: "#fff", dark: "#000" },
      state: "ENABLED",
      defaultVariant: "light",
      targeting: { if: [{ "==": [{ var: "targetingKey" }, "owl"] }, "dark", null] },
      metadata: { public: true },
    },
    limit: 10,
  },
  beta: false,
};

async function start() {
  const site = await emptySite();
  await site.must("PUT", "config", CONFIG);
  const newsstand = tool(site);
  return { site, newsstand, valueOf: async (key) => (await newsstand.json("flag", "eval", key)).value };
}

test("flags are listed and evaluated for a user", async () => {
  const { newsstand } = await start();
  const list = await newsstand.ok("flag", "list");
  assert.match(list, /^theme +enabled +yes +- +"#fff"\nlimit +constant +no +- +10\nversion .* "1\.9"\nbeta .* false$/m);
  assert.match(await newsstand.ok("flag", "eval", "theme", "--user", "owl"), /^theme +dark +TARGETING_MATCH +"#000"$/m);
  assert.equal((await newsstand.json("flag", "eval", "theme", "--context", '{"targetingKey": "owl"}')).value, "#000");
  assert.match(await newsstand.ok("flag", "eval"), /^limit .* 10$/m);
  assert.match(await newsstand.fails("flag", "eval", "nothing"), /no such flag/);
});

test("set changes one value, and keeps its type and the order of all else", async () => {
  const { site, newsstand } = await start();
  assert.match(await newsstand.ok("flag", "set", "theme", "#000"), /Set theme = "#000"\. Its targeting/);
  await newsstand.ok("flag", "set", "version", "1.10");
  await newsstand.ok("flag", "set", "limit", "-5");
  await newsstand.ok("flag", "set", "beta", "on");
  assert.match(await newsstand.fails("flag", "set", "beta", "no"), /beta takes on or off, not no/);
  assert.match(await newsstand.fails("flag", "set", "theme", "blue"), /Choose one of: light, dark/);
  const theme = { ...CONFIG.flags.theme, defaultVariant: "dark" };
  assert.equal(JSON.stringify(await site.must("GET", "config")), JSON.stringify({ version: "1.10", flags: { theme, limit: -5 }, beta: true }));
});

test("--for ends a flag by itself, a plain set takes the end away, and --disable ends it now", async () => {
  const { site, newsstand, valueOf } = await start();
  assert.match(await newsstand.ok("flag", "set", "sale", "on", "--for", "1h"), /Created sale = true until \d{4}-/);
  await newsstand.ok("flag", "set", "beta", "on", "--for", "1h");
  const { flags, beta } = await site.must("GET", "config");
  assert.ok(Math.abs(flags.sale.metadata.expires - Date.now() / 1000 - 3600) < 120);
  assert.deepEqual([beta, await valueOf("beta"), await valueOf("sale")], [undefined, true, true]);

  await site.must("PUT", "config", { flags: { sale: { ...flags.sale, metadata: { expires: 1, public: true } } } });
  assert.match(await newsstand.ok("flag", "list"), /^sale +expired/m);
  await newsstand.ok("flag", "set", "sale", "true");
  assert.deepEqual([(await site.must("GET", "config")).flags.sale.metadata, await valueOf("sale")], [{ public: true }, true]);

  await newsstand.ok("flag", "set", "sale", "--disable");
  assert.match(await newsstand.ok("flag", "list"), /^sale +disabled/m);
  assert.match(await newsstand.fails("flag", "set", "nothing", "--disable"), /no flag nothing/);
});

test("an edit made between the read and the write is kept, with the flag routes or without", async (t) => {
  for (const worker of [(_call, pass) => pass(), asFormat1]) {
    const { site, valueOf } = await start();
    const relay = await startRelay(t, site, async (call, pass) => {
      if (!call.startsWith("GET")) await site.must("PUT", "config", { ...CONFIG, theirs: 1 });
      const reply = await worker(call, pass);
      // As Cloudflare's edge does.
      if (reply.headers?.etag) reply.headers.etag = `W/${reply.headers.etag}`;
      return reply;
    });
    await tool(relay).ok("flag", "set", "limit", 11);
    assert.deepEqual([await valueOf("theirs"), await valueOf("limit")], [1, 11]);
  }
});

test("--everyone ends a split, and rm removes one flag", async () => {
  const { site, newsstand } = await start();
  assert.equal(await newsstand.ok("flag", "set", "theme", "light", "--everyone"), 'Set theme = "#fff".\n');
  assert.equal((await newsstand.json("flag", "eval", "theme", "--user", "owl")).value, "#fff");
  for (const key of ["theme", "beta"]) assert.equal(await newsstand.ok("flag", "rm", key), `Removed ${key}.\n`);
  assert.deepEqual(await site.must("GET", "config"), { version: "1.9", flags: { limit: 10 } });
  assert.match(await newsstand.fails("flag", "rm", "theme"), /no flag theme/);
  const limit = { key: "limit", state: "constant", value: 10, targeting: false, expires: null };
  assert.deepEqual((await newsstand.json("flag", "list")).flags[0], limit);
});

test("set says so if an inherited expiry keeps the flag off", async () => {
  const { site, newsstand } = await start();
  await site.must("PUT", "config", { ...CONFIG, metadata: { expires: 1 } });
  const { status, stdout } = await newsstand("flag", "set", "theme", "dark");
  assert.equal(status, 3);
  assert.match(stdout, /gives no value: the config's top-level metadata expired/);
});

test("six editors at once all have their way", async () => {
  const site = await emptySite();
  const keys = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(keys.map((key) => tool(site).ok("flag", "set", key, "on")));
  assert.deepEqual(Object.keys((await site.must("GET", "config")).flags).sort(), keys);
});

test("an earlier config can be listed, read and restored", async (t) => {
  const { newsstand, valueOf } = await start();
  await newsstand.ok("config", "set", join(folder(t, { "c.toml": "limit = 99\nlaunch = 2030-01-31" }), "c.toml"));
  assert.deepEqual(await newsstand.json("config", "get"), { limit: 99, launch: "2030-01-31" });
  const { revision } = (await newsstand.json("config", "history")).configs[1];
  assert.match(await newsstand.ok("config", "history"), new RegExp(`^${revision} `, "m"));
  assert.deepEqual(await newsstand.json("config", "get", revision), CONFIG);
  await newsstand.ok("config", "restore", revision);
  assert.equal(await valueOf("limit"), 10);
});

test("a config comes from flagd's YAML as people save it, and a bad file changes nothing", async (t) => {
  const { site, newsstand } = await start();
  const yaml = `# Checkout
flags:
  checkout: &switch
    state: ENABLED
    variants: { on: true, off: false }
    defaultVariant: off
    targeting:
      if:
        - "!=": [{ var: targetingKey }, owl]
        - on

  search:
    <<: *switch
    targeting: {}
`;
  const dir = folder(t, {
    "a.flagd.yaml": yaml,
    "b.YML": `\ufeff${yaml.replaceAll("\n", "\r\n")}`,
    "tabs.yaml": yaml.replaceAll("  ", "\t"),
    "typo.yaml": yaml.replace("defaultVariant: off", "defaultVariant: of"),
    "empty.yaml": "\n",
  });
  const search = { state: "ENABLED", variants: { on: true, off: false }, defaultVariant: "off", targeting: {} };
  const expected = { flags: { checkout: { ...search, targeting: { if: [{ "!=": [{ var: "targetingKey" }, "owl"] }, "on"] } }, search } };
  for (const name of ["a.flagd.yaml", "b.YML"]) {
    await site.must("PUT", "config", {});
    await newsstand.ok("config", "set", join(dir, name));
    assert.deepEqual(await site.must("GET", "config"), expected);
  }
  assert.equal((await newsstand.json("flag", "eval", "checkout", "--user", "ann")).value, true);
  assert.match(await newsstand.fails("config", "set", join(dir, "tabs.yaml")), /tabs\.yaml: line 3: .*tab/);
  assert.match(await newsstand.fails("config", "set", join(dir, "typo.yaml")), /typo\.yaml.*"checkout".*"of"/);
  assert.match(await newsstand.fails("config", "set", join(dir, "empty.yaml")), /empty\.yaml is empty/);
  assert.deepEqual(await site.must("GET", "config"), expected);
});
