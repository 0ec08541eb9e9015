// Requests to the public API. Published pages share this origin, so the token lives in one variable of this module
// and in no storage. Requests are independent of each other, and each has a deadline.

const TIMEOUT_S = 30;

let token = "";

/** An answer that is not 2xx. The message is the Worker's own. */
export class Refusal extends Error {
  status = 0;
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
  throw Object.assign(new Refusal(detail), { status: reply.status });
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
 * The items of a paged list. A page is fetched when its first item is needed.
 * @param {string} route
 * @param {string} member The member of the answer that holds the items.
 * @param {Record<string, string>} query
 * @returns {AsyncGenerator<any>}
 */
export async function* items(route, member, query = {}) {
  const parameters = new URLSearchParams(query);
  for (;;) {
    const page = await get(`${route}?${parameters}`);
    yield* page[member];
    if (!page.cursor) return;
    parameters.set("cursor", page.cursor);
  }
}

/** @type {(path: string) => string} */
export const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");

/** @type {(path: string, release: number) => string} */
export const fileRoute = (path, release) => `files${encodePath(path)}?release=${release}`;
