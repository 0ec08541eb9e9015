// Rules that rest on something of JavaScript's: its Unicode tables, `request.cf`, the URL parser and decompression.
import assert from "node:assert/strict";
import test, { after } from "node:test";
import { gzipSync } from "node:zlib";
import { encodePath, manifest, startWorker } from "./harness.mjs";
import { assertProblem } from "./problem.mjs";

/** The Worker, with the country that Cloudflare would give taken from a header. */
const WITH_COUNTRY = `
  import inner from "./index.js";
  export * from "./index.js";
  export default {
    fetch: (request, ...rest) => inner.fetch(new Request(request, { cf: { country: request.headers.get("x-country") } }), ...rest),
  };`;

const site = await startWorker({ after }, { entry: WITH_COUNTRY });

test("a name is served in both Unicode forms, and a private route closes both", async () => {
  const forms = (text) => [text.normalize("NFC"), text.normalize("NFD")];
  const statuses = (path) => Promise.all(forms(path).map(async (form) => (await site.get(encodePath(form))).status));
  await site.publish({ ["/café/menü.html".normalize("NFD")]: "menu", ["/größe.txt".normalize("NFC")]: "size" });
  for (const form of forms("/café/menü")) assert.equal((await site.get(encodePath(form))).text, "menu");
  assert.deepEqual(await statuses("/größe.txt"), [200, 200]);
  for (const path of [...forms("/café/*"), ...forms("/café/menü"), ...forms("/café/menü.html")]) {
    await site.must("PUT", "settings", { routes: [{ path, private: true }] });
    assert.deepEqual(await statuses("/café/menü"), [401, 401], encodePath(path));
  }
});

test("no spelling that the URL parser tidies opens a private file", async () => {
  await site.must("PUT", "settings", { routes: [{ path: "/members/*", private: true }] });
  await site.publish({ "/members/a.html": "secret" });
  for (const folder of ["/./members/", "/open/../members/", "/open/%2e%2e/members/", "/members\\", "//members/"]) {
    for (const name of ["a", "a.html"]) assertProblem(await site.get(folder + name), 401, "unauthorized");
  }
});

test("a flag sees the country, on a route and in OFREP", async () => {
  const targeting = { if: [{ in: [{ var: "country" }, ["FR", "BE"]] }, "b", { fractional: [["a", 1]] }] };
  const home = { state: "ENABLED", variants: { a: "a", b: "b" }, defaultVariant: "a", targeting, metadata: { public: true } };
  await Promise.all([
    site.must("PUT", "settings", { routes: [{ path: "/", flag: "home", variants: { b: { rewrite: "/home-b" } } }] }),
    site.must("PUT", "config", { flags: { home } }),
    site.publish({ "/index.html": "a", "/home-b.html": "b" }),
  ]);
  for (const [country, variant] of [["FR", "b"], ["GB", "a"]]) {
    const headers = { "x-country": country };
    assert.equal((await site.get("/", headers)).text, variant);
    assert.equal((await site.send("POST", "/_newsstand/ofrep/v1/evaluate/flags/home", { headers })).json().variant, variant);
  }
});

test("a packed file that is not gzip, or that inflates to 200 MiB in place of 3 bytes, is a 400", async () => {
  const { draft } = await site.must("POST", "drafts", { files: manifest({ "/a": "aaa" }) });
  for (const bytes of [Buffer.from("aaa"), gzipSync(Buffer.alloc(200 << 20), { level: 1 })]) {
    const list = JSON.stringify([{ path: "/a", length: bytes.length, gzip: true }]);
    const reply = await site.api("POST", `drafts/${draft}/packs`, Buffer.concat([Buffer.from(`${list}\n`), bytes]));
    assertProblem(reply, 400, "invalid", /size and SHA-256/);
  }
});

test("a response has its own headers and no other's, however many names have been sent, and whatever they are", async () => {
  const many = Array.from({ length: 60 }, (_, n) => `x-${n}`);
  const rule = (path, names) => `${path}\n${names.map((name) => `  ${name}: ${path}\n`).join("")}`;
  const sent = { "/a.txt": many, "/b.txt": ["x-0", "x-59"], "/c.txt": [], "/d.txt": ["__proto__", "x-0"] };
  const _headers = Object.entries(sent).map(([path, names]) => rule(path, names));
  await site.must("PUT", "settings", {});
  await site.publish({ ...Object.fromEntries(Object.keys(sent).map((path) => [path, path])), "/_headers": _headers.join("") });
  for (const [path, names] of [...Object.entries(sent), ...Object.entries(sent).reverse()]) {
    const { headers } = await fetch(new URL(path, site.url));
    const own = [...headers].filter(([name]) => /^(x-\d|__)/.test(name));
    assert.deepEqual(own, names.toSorted().map((name) => [name, path]));
  }
});

// The optimiser can take a buffer that JavaScript fills for one that is never written.
test("random bytes reach the optimised wasm, so no two tokens are alike", async (t) => {
  const site = await startWorker(t);
  const create = async (name) => (await site.must("POST", "tokens", { name, can: ["purge"] })).token;
  assert.notEqual(await create("a"), await create("b"));
});
