// Who is at the console: what their token may do, and the name that their changes carry. The Worker decides access,
// and the console only leaves out what it would refuse.

/** @import { Ability, Grant } from "./replies.js" */

const NAME_KEY = "newsstand-author";

/** @type {Grant} */
let grant = { name: "", can: [] };
let author = "";

/** @type {(token: Grant, name: string) => void} */
export function beginSession(token, name) {
  grant = token;
  author = name;
  try {
    if (name) localStorage.setItem(NAME_KEY, name);
    else localStorage.removeItem(NAME_KEY);
  } catch {
    // A browser that blocks storage asks for the name each time.
  }
}

/** The name that was last given in this browser. */
export function rememberedName() {
  try {
    return localStorage.getItem(NAME_KEY) ?? "";
  } catch {
    return "";
  }
}

/** @type {(...abilities: Ability[]) => boolean} Whether the token has any of these abilities. */
export const may = (...abilities) => grant.can.some((ability) => ability === "admin" || abilities.includes(ability));

/** Whether the token is confined to a source or a prefix. */
export const isConfined = () => Boolean(grant.source || grant.prefix);

/** Whether the token is confined to a prefix. */
export const hasPrefix = () => Boolean(grant.prefix);

/** @type {(message?: string) => { author?: string, message?: string }} What the history keeps about a change. */
export const note = (message) => ({ author: author || undefined, message: message || undefined });
