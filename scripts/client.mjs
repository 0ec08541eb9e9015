// A small client of the API, for the example, the tests and the benchmark. Paths are sent as typed: `fetch`
// would tidy them, and add headers of its own.
import { createHash } from "node:crypto";
import http from "node:http";

/** @typedef {Record<string, string | string[] | undefined>} RequestHeaders A header set to `undefined` is left out. */
/** @typedef {string | Uint8Array} Bytes */
/** @typedef {{ status: number, headers: http.IncomingHttpHeaders, bytes: Buffer, text: string, json: () => any }} Reply */

const TIMEOUT_MS = 60_000;

/** @param {Bytes} bytes */
export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** @param {string} path */
export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/**
 * Runs `job` on every item, eight at a time.
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => Promise<unknown>} job
 */
export async function eachOf(items, job) {
  const queue = [...items].values();
  const lane = async () => {
    for (const item of queue) await job(item);
  };
  await Promise.all(Array.from({ length: 8 }, lane));
}

export class Client {
  /**
   * @param {URL} url
   * @param {string | undefined} token
   * @param {http.Agent | false} agent By default each request has a connection of its own.
   */
  constructor(url, token, agent = false) {
    this.url = url;
    this.token = token;
    this.agent = agent;
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {{ headers?: RequestHeaders, body?: Bytes }} options
   * @returns {Promise<Reply>}
   */
  async send(method, path, { headers = {}, body } = {}) {
    const request = http.request(this.url, { method, path, agent: this.agent, timeout: TIMEOUT_MS });
    for (const [name, value] of Object.entries(headers)) if (value !== undefined) request.setHeader(name, value);
    if (body !== undefined && !request.hasHeader("transfer-encoding") && !request.hasHeader("content-length")) {
      request.setHeader("content-length", Buffer.byteLength(body));
    }
    request.on("timeout", () => request.destroy(new Error(`No answer to ${method} ${path}.`)));
    /** @type {http.IncomingMessage} */
    const reply = await new Promise((resolve, reject) => request.on("response", resolve).on("error", reject).end(body));
    const bytes = Buffer.concat(await reply.toArray());
    const text = bytes.toString();
    return { status: reply.statusCode ?? 0, headers: reply.headers, bytes, text, json: () => JSON.parse(text) };
  }

  /**
   * @param {string} path
   * @param {RequestHeaders} [headers]
   */
  get(path, headers) {
    return this.send("GET", path, { headers });
  }

  /**
   * Calls `/_newsstand/<route>` with the token. A body that is not text or bytes goes as JSON.
   * @param {string} method
   * @param {string} route
   * @param {Bytes | object} [body]
   * @param {RequestHeaders} [headers]
   */
  api(method, route, body, headers) {
    const raw = body === undefined || typeof body === "string" || body instanceof Uint8Array;
    return this.send(method, `/_newsstand/${route}`, {
      headers: {
        authorization: `Bearer ${this.token}`,
        ...(!raw && { "content-type": "application/json" }),
        ...headers,
      },
      body: raw ? body : JSON.stringify(body),
    });
  }

  /**
   * As `api`, but throws unless the answer is 2xx, and gives its JSON.
   * @param {Parameters<Client["api"]>} call
   */
  async must(...call) {
    const reply = await this.api(...call);
    if (reply.status >= 300) throw new Error(`${call[0]} ${call[1]}: ${reply.status} ${reply.text.slice(0, 400)}`);
    return reply.json();
  }

  /**
   * Opens a draft, uploads what it lacks, and gives its id.
   * @param {Record<string, Bytes>} files
   * @param {object} [options] More members of `POST drafts`.
   * @returns {Promise<string>}
   */
  async draft(files, options) {
    const { draft, missing } = await this.must("POST", "drafts", { files: manifest(files), ...options });
    await eachOf(missing, (path) => this.must("PUT", `drafts/${draft}/files${encodePath(path)}`, files[path]));
    return draft;
  }

  /**
   * @param {Record<string, Bytes>} files
   * @param {object} [options] More members of `POST drafts`.
   */
  async publish(files, options) {
    return this.must("POST", `drafts/${await this.draft(files, options)}/commit`);
  }
}

/**
 * The `files` member of `POST drafts`.
 * @param {Record<string, Bytes>} files
 */
export function manifest(files) {
  return Object.fromEntries(
    Object.entries(files).map(([path, body]) => [path, { sha256: sha256(body), size: Buffer.byteLength(body) }]),
  );
}
