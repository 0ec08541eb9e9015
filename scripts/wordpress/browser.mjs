// A visitor who keeps the cookies that the site sets, and the things that WordPress lets a visitor do.
import assert from "node:assert/strict";

/** @typedef {import("../client.mjs").Client} Client */

export class Browser {
  /** @param {Record<string, string>} cookies */
  constructor(cookies = {}) {
    this.cookies = cookies;
  }

  /**
   * @param {Client} isolate
   * @param {string} path
   * @param {{ method?: string, headers?: Record<string, string>, body?: string }} options
   */
  async send(isolate, path, { method = "GET", headers, body } = {}) {
    const pairs = Object.entries(this.cookies).map((pair) => pair.join("="));
    const reply = await isolate.send(method, path, { headers: { cookie: pairs.join("; ") || undefined, ...headers }, body });
    for (const field of reply.headers["set-cookie"] ?? []) {
      const [, name, value] = /^([^=]*)=([^;]*)/.exec(field) ?? [];
      if (/max-age=0/i.test(field)) delete this.cookies[name];
      else this.cookies[name] = value;
    }
    return reply;
  }

  /**
   * Posts a form, and returns the path that it redirects to.
   * @param {Client} isolate
   * @param {string} path
   * @param {Record<string, string>} fields
   */
  async submit(isolate, path, fields) {
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    const reply = await this.send(isolate, path, { method: "POST", headers, body: `${new URLSearchParams(fields)}` });
    assert.equal(reply.status, 302, `${path}: ${reply.text.slice(-400)}`);
    const { pathname, search } = new URL(reply.headers.location ?? "/", isolate.url);
    return pathname + search;
  }

  /**
   * Calls the REST API as the block editor does. The browser must be logged in.
   * @param {Client} isolate
   * @param {string} route
   * @param {object} fields
   */
  async save(isolate, route, fields) {
    const nonce = (await this.send(isolate, "/wp-admin/admin-ajax.php?action=rest-nonce")).text;
    const headers = { "content-type": "application/json", "x-wp-nonce": nonce };
    const body = JSON.stringify(fields);
    const reply = await this.send(isolate, `/wp-json/wp/v2/${route}`, { method: "POST", headers, body });
    assert.ok(reply.status < 300, `${route}: ${reply.text.slice(0, 400)}`);
    return reply.json();
  }
}
