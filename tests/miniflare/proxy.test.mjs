// The Worker as a proxy, in what depends on workerd's `fetch`: bodies, encodings, WebSockets and added headers.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import test, { after } from "node:test";
import zlib from "node:zlib";
import { sha256, until } from "./harness.mjs";
import { emptyLocation, startProxy } from "./origin.mjs";

const routes = [
  { path: "/*", ttl: 600 },
  { path: "/members/*", private: true },
];
const options = { others: 1, secrets: { ORIGIN_SECRET: "between-us" } };
const { site, origin, serve, answer, fetches } = await startProxy({ after }, { routes }, options);

test("every other method reaches the origin with its body, and is never answered from the cache", async () => {
  serve(async (request, response) => {
    response.end(`${request.method} ${request.url} ${sha256(await buffer(request))}`);
  });
  await site.get("/form?a=%2F&b");
  const methods = ["POST", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"];
  for (const method of methods) {
    const body = randomBytes(100_000);
    const reply = await site.send(method, "/form?a=%2F&b", { body });
    assert.equal(reply.text, `${method} /form?a=%2F&b ${sha256(body)}`);
    assert.match(reply.headers["cache-status"], /fwd=method/);
  }
  assert.equal(fetches("/form?a=%2F&b"), 1 + methods.length);
});

test("an upload and its reply stream: each side sees bytes before the other has finished", async () => {
  serve((request, response) =>
    request.pipe(response.setHeader("content-type", "application/octet-stream")),
  );
  const upload = http.request(new URL("/echo", site.url), { method: "POST", agent: false });
  upload.write("first ");
  const [reply] = await once(upload, "response", { signal: AbortSignal.timeout(20_000) });
  let received = "";
  reply.on("data", (chunk) => (received += chunk));
  await until(() => received === "first ");
  upload.end("last");
  await once(reply, "end");
  assert.equal(received, "first last");
});

test("an event stream reaches the visitor while the origin holds it open", async () => {
  serve((_, response) =>
    response.writeHead(200, { "content-type": "text/event-stream" }).write("data: 1\n\n"),
  );
  const signal = AbortSignal.timeout(20_000);
  const reply = await fetch(new URL("/events", site.url), { signal, headers: { "accept-encoding": "identity" } });
  const reader = reply.body.getReader();
  assert.equal(Buffer.from((await reader.read()).value).toString(), "data: 1\n\n");
  await reader.cancel();
});

test("the origin learns who asked from the Worker, and not from the visitor's own headers", async () => {
  serve((_, response) => response.end());
  const own = [
    "x-forwarded-host",
    "x-forwarded-proto",
    "x-forwarded-for",
    "newsstand-secret",
    "newsstand-subject",
    "newsstand-claims",
  ];
  // Cloudflare sets CF-Connecting-IP; here the test does.
  const headers = {
    host: "site.test",
    "cf-connecting-ip": "192.0.2.7",
    ...Object.fromEntries(own.map((name) => [name, "made-up"])),
  };
  for (const method of ["GET", "POST"]) {
    const reply = await site.send(method, "/who", { headers });
    const sent = origin.requests.at(-1).headers;
    assert.deepEqual(
      own.map((name) => sent[name]),
      ["site.test", "http", "192.0.2.7", "between-us", undefined, undefined],
      method,
    );
    assert.equal(sent.host, origin.url.host);
    assert.doesNotMatch(JSON.stringify(reply.headers), /between-us/);
  }
});

test("a redirect is passed on, and not followed", async () => {
  answer(() => ({ status: 302, headers: { location: `${origin.origin}/next` } }));
  const { status, headers } = await site.get("/go", { host: "site.test" });
  assert.deepEqual([status, headers.location, fetches("/next")], [302, "http://site.test/next", 0]);
});

test("each of several cookies reaches the visitor", async () => {
  const cookies = ["a=1; Expires=Wed, 01 Jan 2031 00:00:00 GMT", "b=2; HttpOnly"];
  serve((_, response) => response.setHeader("set-cookie", cookies).end());
  for (const method of ["GET", "POST"])
    assert.deepEqual((await site.send(method, "/login")).headers["set-cookie"], cookies);
});

test("a no-transform response keeps its encoded bytes, stored or not", async () => {
  const page = "<p>Grüße</p>".repeat(500);
  const encoded = zlib.gzipSync(page, { level: 0 });
  const respond = ({ url }) => ({
    headers: { "content-encoding": "gzip", etag: '"z"', "cache-control": `${url.slice(1)}, no-transform` },
    body: encoded,
  });
  answer(respond);
  for (const [path, sent] of [["/public"], ["/private"], ["/max-age=1", { authorization: "Basic YW5u" }]]) {
    for (const isolate of [site, ...site.others]) {
      const { bytes, headers } = await isolate.get(path, { "accept-encoding": "gzip", ...sent });
      assert.deepEqual([sha256(bytes), headers["content-encoding"], headers.etag], [sha256(encoded), "gzip", '"z"'], path);
      assert.equal(headers.vary, "Accept-Encoding");
      await emptyLocation(site);
    }
    assert.equal(fetches(path), 2, "a stored one is fetched twice, and then never");
    assert.equal((await site.get(path, { "accept-encoding": "gzip;q=0", ...sent })).text, page, path);
  }
});

test("a WebSocket passes through, past a stored page and on a private route", async (t) => {
  serve((_, response) => response.end("page"));
  // Just enough of RFC 6455 to answer one short text frame.
  origin.server.on("upgrade", ({ headers }, socket) => {
    t.after(() => socket.destroy());
    const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    const accept = `sec-websocket-accept: ${createHash("sha1").update(key).digest("base64")}`;
    const fields = ["connection: upgrade", "upgrade: websocket", "sec-websocket-protocol: chat", accept];
    socket.on("error", () => {}).write(`HTTP/1.1 101 Switching Protocols\r\n${fields.join("\r\n")}\r\n\r\n`);
    socket.once("data", (frame) => {
      const text = frame.subarray(6).map((byte, n) => byte ^ frame[2 + (n % 4)]);
      const answer = Buffer.from(`${text} from ${headers["newsstand-subject"] ?? "anyone"}`);
      socket.write(Buffer.concat([Buffer.from([0x81, answer.length]), answer]));
    });
  });
  const { token } = await site.must("POST", "sessions", { subject: "ada" });
  await site.get("/live");
  for (const [path, headers, expected] of [
    ["/live", {}, "hello from anyone"],
    ["/members/live", { authorization: `Bearer ${token}` }, "hello from ada"],
  ]) {
    const socket = new WebSocket(new URL(path, site.url), { protocols: ["chat"], headers });
    await once(socket, "open", { signal: AbortSignal.timeout(20_000) });
    socket.send("hello");
    assert.deepEqual([(await once(socket, "message"))[0].data, socket.protocol], [expected, "chat"]);
    socket.close();
  }
  assert.equal((await site.get("/members/live", { connection: "upgrade", upgrade: "websocket" })).status, 401);
});

test("the origin is not told no-cache on the cache's behalf", async () => {
  serve((_, response) => response.end());
  await site.get("/reloaded", { "cache-control": "no-cache" });
  await site.get("/personal", { cookie: "a=1" });
  await site.get("/personal", { cookie: "a=1", "cache-control": "no-cache" });
  assert.deepEqual(
    origin.requests.slice(-3).map(({ headers }) => headers["cache-control"]),
    ["max-age=0", "max-age=0", "no-cache"],
  );
});

test("a compressed reply is readable by every visitor, from the origin, memory and KV", async () => {
  const page = "<p>Grüße</p>".repeat(500);
  const encode = { gzip: zlib.gzipSync, br: zlib.brotliCompressSync };
  const decode = { gzip: zlib.gunzipSync, br: zlib.brotliDecompressSync, identity: (bytes) => bytes };
  const respond = ({ url }) => {
    const [, coding, cacheControl] = url.split("/");
    return {
      headers: { "content-encoding": coding, vary: "accept-encoding", "cache-control": cacheControl },
      body: encode[coding](page),
    };
  };
  answer(respond);
  for (const path of ["/gzip/public", "/br/public", "/gzip/private", "/br/private"]) {
    for (const isolate of [site, ...site.others]) {
      for (const accepted of ["gzip", "br", "identity"]) {
        const reply = await isolate.get(path, { "accept-encoding": accepted });
        const coding = reply.headers["content-encoding"] ?? "identity";
        assert.ok([accepted, "identity"].includes(coding), `${path}: ${coding} to a visitor who takes ${accepted}`);
        assert.equal(decode[coding](reply.bytes).toString(), page, `${path} as ${accepted}`);
        await emptyLocation(site);
      }
    }
    assert.equal(fetches(path), path.endsWith("public") ? 1 : 6, path);
  }
});

test("an origin that leads back to the Worker is refused", async () => {
  serve((request, response) => {
    const onward = http.request(new URL(request.url, site.url), {
      method: request.method,
      headers: request.headers,
      agent: false,
    });
    request.pipe(onward.on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))));
  });
  for (const method of ["GET", "POST"]) {
    const reply = await site.send(method, "/loop");
    assert.deepEqual([reply.status, reply.json().code], [508, "loop"]);
  }
  assert.equal(fetches("/loop"), 2, "each went round once");
});

test("no spelling that workerd tidies reaches the origin past a private route", async () => {
  const asked = origin.requests.length;
  for (const path of ["/./members/a", "/open/../members/a", "/open/%2e%2e/members/a", "/members\\a", "//members/a"]) {
    assert.equal((await site.get(path)).status, 401, path);
  }
  assert.equal(origin.requests.length, asked);
});

test("an origin that is down, with nothing stored, is a 502 that no cache keeps", async () => {
  origin.close();
  for (const method of ["GET", "POST"]) {
    const reply = await site.send(method, "/down");
    assert.deepEqual([reply.status, reply.json().code, reply.headers["cache-control"]], [502, "origin", "no-store"]);
  }
});
