// Requests to the public API. Published pages share this origin, so the token lives in one variable of this module
// and in no storage. Requests are independent of each other, and each has a deadline.

import { withLocalTimes } from "./format.js";

const TIMEOUT_S = 30;

let token = "";

/** An answer that is not 2xx. The message is the Worker's own. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** For a change that takes no precondition, where the console has seen that someone else got there first. */
  static outdated() {
    return new Refusal(412, "Someone has just changed it. Look at it, and decide again.");
  }
}

/** @param {string} text */
export function setToken(text) {
  if (/[^ -~]/.test(text))
    throw new Error("The token has a curly quote or another character that is not ASCII. Copy it again as plain text.");
  token = text;
}

/**
 * Sends a request, and reads its answer with `read`. Every failure is an error whose message an editor can act on.
 * @template T
 * @param {string} method
 * @param {string} route
 * @param {unknown} body
 * @param {(reply: Response) => Promise<T>} read
 */
export async function request(method, route, body, read) {
  const signal = AbortSignal.timeout(TIMEOUT_S * 1000);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  let reply;
  try {
    reply = await fetch(route, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" });
    if (reply.ok) return await read(reply);
  } catch {
    const cause = signal.aborted ? `The Worker did not answer within ${TIMEOUT_S} s.` : "The Worker was not reached.";
    throw new Error(`${cause} ${method === "GET" ? "Try again." : "Refresh to see whether the change was made."}`);
  }
  const { detail = `The Worker answered ${reply.status}.` } = await reply.json().catch(() => ({}));
  throw new Refusal(reply.status, withLocalTimes(detail));
}

/** @type {(route: string) => Promise<any>} */
export const get = (route) => request("GET", route, undefined, (reply) => reply.json());

/**
 * Makes a change. The answer gains `isPending`, which is true if the change is saved but not yet in KV.
 * @type {(method: string, route: string, body?: object) => Promise<any>}
 */
export const change = (method, route, body) =>
  request(method, route, body, async (reply) => ({ ...(await reply.json()), isPending: reply.status === 202 }));

/**
 * A route with a query. A parameter with no value is left out.
 * @param {string} route
 * @param {Record<string, string | number | null | undefined>} query
 */
export function withQuery(route, query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return pairs.length ? `${route}?${pairs.join("&")}` : route;
}

/**
 * The items of a paged list. A page is fetched when its first item is needed.
 * @param {string} route
 * @param {string} member The member of the answer that holds the items.
 * @param {Parameters<typeof withQuery>[1]} query
 * @returns {AsyncGenerator<any>}
 */
export async function* items(route, member, query = {}) {
  /** @type {string | null} */
  let cursor = null;
  do {
    const page = await get(withQuery(route, { ...query, cursor }));
    yield* page[member];
    cursor = page.cursor;
  } while (cursor);
}

/** @type {(path: string) => string} */
export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** @type {(path: string, query?: Parameters<typeof withQuery>[1]) => string} */
export const fileRoute = (path, query = {}) => withQuery(`files${encodePath(path)}`, query);
