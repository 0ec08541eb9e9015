// examples/patterns on workerd: the five patterns through the `worker` feature of kv-patterns.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { Miniflare, convertV4MiniflareOptions } from "miniflare";
import { Client } from "../../scripts/client.mjs";
import { folder } from "./cli.mjs";
import { COMPATIBILITY_DATE, ROOT, until } from "./harness.mjs";
import { PROBE, probe } from "./probe.mjs";

const built = (file) => readFileSync(join(ROOT, "examples/patterns/build", file));

/** Two isolates of the example on one namespace, each inside the probe, which expects newsstand's exports. */
async function startExample(t) {
  const sources = {
    "probe.js": PROBE,
    "index.js": `export { default } from "./example.js"; export class Writer {} export class Ledger {}`,
    "example.js": built("index.js"),
  };
  const modules = [
    ...Object.entries(sources).map(([file, contents]) => ({ type: "ESModule", path: `/${file}`, contents })),
    { type: "CompiledWasm", path: "/index_bg.wasm", contents: built("index_bg.wasm") },
  ];
  const names = ["editor", "visitor"];
  const shared = { compatibilityDate: COMPATIBILITY_DATE, modulesRoot: "/", modules, kvNamespaces: ["KV"] };
  const workers = names.map((name) => ({ ...shared, name, unsafeDirectSockets: [{ host: "127.0.0.1" }] }));
  const miniflare = new Miniflare(convertV4MiniflareOptions({ cf: false, handleStructuredLogs() {}, workers }));
  t.after(() => miniflare.dispose());
  const [editor, visitor] = await Promise.all(names.map(async (name) => new Client(await miniflare.unsafeGetDirectURL(name))));
  return { editor, visitor, kv: await miniflare.getKVNamespace("KV", "editor") };
}

async function put(isolate, path, body, headers) {
  const { status, text } = await isolate.send("PUT", path, { body, headers });
  assert.equal(status, 200, text);
  return text;
}

const outcome = ({ status, text }) => [status, text];

test("versioned keys: the body is written first, and later read in parallel with the pointer", async (t) => {
  const { editor, visitor } = await startExample(t);
  assert.deepEqual(outcome(await editor.get("/")), [404, "PUT a page to /home first."]);
  const version = await put(editor, "/home", "<h1>One</h1>");
  assert.deepEqual((await probe(editor)).writes, [`homepage-html-${version}`, "homepage-html-version"]);

  const page = await visitor.get("/");
  assert.deepEqual([page.text, page.headers["content-type"]], ["<h1>One</h1>", "text/html; charset=utf-8"]);
  assert.deepEqual((await probe(visitor)).reads, ["homepage-html-version", `homepage-html-${version}`]);

  // The editor's isolate has a pointer that is too old to use, and no body.
  await probe(editor, { advanceS: 26, delayMs: 100 });
  assert.equal((await editor.get("/")).text, "<h1>One</h1>");
  const { reads, roundTrips } = await probe(editor, { delayMs: 0 });
  assert.deepEqual([reads.sort(), roundTrips], [[`homepage-html-${version}`, "homepage-html-version"], 1]);

  await put(editor, "/home", "<h1>Two</h1>");
  await probe(visitor, { advanceS: 26 });
  assert.equal((await visitor.get("/")).text, "<h1>Two</h1>");
});

test("versioned keys: a body that has not arrived gives the version before, or else a 503", async (t) => {
  const { editor, visitor, kv } = await startExample(t);
  const [first, second] = [await put(editor, "/home", "one"), await put(editor, "/home", "two")];
  await kv.delete(`homepage-html-${second}`);
  const fallback = await visitor.get("/");
  assert.deepEqual([...outcome(fallback), fallback.headers["cache-control"]], [200, "one", "no-store"]);
  await kv.delete(`homepage-html-${first}`);
  assert.deepEqual(outcome(await editor.get("/")), [503, "the value is published, but cannot be read here yet"]);
});

test("the module-scope cache: one read serves many requests, and the last good copy outlasts a failure", async (t) => {
  const { editor, visitor } = await startExample(t);
  await put(editor, "/config", '{"greeting": "Hello"}');
  await probe(visitor, { delayMs: 100 });
  const replies = await Promise.all(Array.from({ length: 20 }, () => visitor.get("/greeting")));
  assert.deepEqual(replies.map(outcome), Array(20).fill([200, "Hello"]));
  assert.deepEqual((await probe(visitor, { delayMs: 0 })).reads, ["config"]);

  await put(editor, "/config", '{"greeting": "Hallo"}');
  await probe(visitor, { advanceS: 26 });
  assert.equal((await visitor.get("/greeting")).text, "Hallo");
  await probe(visitor, { advanceS: 26, failing: true });
  assert.deepEqual(outcome(await visitor.get("/greeting")), [200, "Hallo"]);
});

test("a config that is not JSON is refused, and not stored", async (t) => {
  const { editor, kv } = await startExample(t);
  assert.equal((await editor.send("PUT", "/config", { body: "greeting: Hello" })).status, 400);
  assert.equal(await kv.get("config"), null);
});

test("the index key: a listing needs no list(), and a missing file no read", async (t) => {
  const { editor, visitor } = await startExample(t);
  for (const name of ["b", "a"]) await put(editor, `/files/${name}`, name);
  assert.deepEqual((await visitor.get("/files")).json(), ["/files/a", "/files/b"]);
  assert.deepEqual(outcome(await visitor.get("/files/c")), [404, "Not found"]);
  const { reads, lists } = await probe(visitor);
  assert.deepEqual([reads, lists], [["index"], 0]);
});

test("headers from metadata: one read gives the bytes and their type, however long that is", async (t) => {
  const { editor, visitor, kv } = await startExample(t);
  const [bytes, long] = [Buffer.from([0, 255, 10, 128]), `text/plain; note=${"x".repeat(2000)}`];
  await put(editor, "/files/short", bytes, { "content-type": "image/png" });
  await put(editor, "/files/long", bytes, { "content-type": long });
  const { metadata } = await kv.getWithMetadata("/files/short");
  assert.deepEqual(metadata, { headers: [["content-type", "image/png"]], size: 4 });
  for (const [name, type] of Object.entries({ short: "image/png", long })) {
    const reply = await visitor.get(`/files/${name}`);
    assert.deepEqual([reply.bytes, reply.headers["content-type"]], [bytes, type]);
  }
  assert.deepEqual((await probe(visitor)).reads, ["index", "/files/short", "/files/long"]);
});

test("stale-while-revalidate: the stale report is served, and KV is written only when it changes", async (t) => {
  const { editor, visitor, kv } = await startExample(t);
  assert.equal((await editor.get("/report")).text, "There are 0 files.");
  await until(() => kv.get("report"));
  assert.deepEqual((await probe(editor, { advanceS: 3 })).writes, ["report"]);

  // The refresh reads the index, which shows that it has got as far as its result.
  await probe(visitor, { advanceS: 3 });
  assert.equal((await visitor.get("/report")).text, "There are 0 files.");
  const writes = [];
  await until(async () => {
    const seen = await probe(visitor);
    return writes.push(...seen.writes), seen.reads.includes("index");
  });

  await put(visitor, "/files/a", "a");
  writes.push(...(await probe(visitor, { advanceS: 3 })).writes);
  assert.equal((await visitor.get("/report")).text, "There are 0 files.");
  await until(async () => (await visitor.get("/report")).text === "There are 1 files.");
  await until(async () => (await kv.get("report")) === "There are 1 files.");
  assert.deepEqual([...writes, ...(await probe(visitor)).writes], ["/files/a", "index", "report"]);
});

test("npm run patterns serves the example under wrangler dev", async (t) => {
  const args = ["run", "patterns", "--", "--ip=127.0.0.1", "--port=0", `--persist-to=${folder(t)}`];
  // Its own process group, because npm passes no signal on to wrangler.
  const npm = spawn("npm", args, { cwd: ROOT, stdio: ["ignore", "pipe", "pipe"], detached: true });
  const closed = once(npm, "close");
  t.after(() => (npm.exitCode ?? process.kill(-npm.pid), closed));
  let output = "";
  for (const stream of [npm.stdout, npm.stderr]) stream.on("data", (text) => (output += text));
  await until(() => /Ready on http:\S+\d/.test(output) || npm.exitCode !== null, 180_000);
  assert.equal(npm.exitCode, null, output);
  const example = new Client(new URL(output.match(/Ready on (http:\S+\d)/)[1]));
  await put(example, "/home", "<h1>Hello</h1>");
  assert.equal((await example.get("/")).text, "<h1>Hello</h1>");
});
