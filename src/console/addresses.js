// Reads addresses as people type and paste them.

const WHOLE_ADDRESS = /^https?:\/\/[^/?#]*/i;
/** A host with no scheme, as some address bars show it. The slash tells it from a file's name. */
const BARE_HOST = /^(?:(?:[a-z\d-]+\.)+[a-z]{2,}|localhost|[\d.]{7,})(?::\d+)?(?=\/)/i;

/** A path may hold a space or a comma, so those divide a line only together, or where another address begins. */
const BETWEEN_PATHS = /[\s,;]*(?:\n|$)|\s*[,;]\s+|[\s,;]+(?=\/|https?:\/\/)/;

/** @type {(text: string) => boolean} */
export const isAddress = (text) => text.startsWith("/") || WHOLE_ADDRESS.test(text) || BARE_HOST.test(text);

/** @type {(text: string) => string} An address as the Worker takes it: whole, or a path that begins with a slash. */
export function asAddress(text) {
  if (BARE_HOST.test(text)) return `https://${text}`;
  return isAddress(text) ? text : `/${text}`;
}

/** @type {(text: string) => string} Text that is not percent-encoded UTF-8, such as `100%`, stays as it is. */
export function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** @type {(text: string) => string} The decoded path of an address, with no host, query or fragment. */
export const pathOf = (text) => decoded(asAddress(text).replace(WHOLE_ADDRESS, "").replace(/[?#].*/s, "")) || "/";

/**
 * The addresses in a list. It throws where a guess could name something that the editor did not mean.
 * @param {string} text
 */
export function splitAddresses(text) {
  const parts = text.split(BETWEEN_PATHS).map((part) => part.trim());
  return parts.filter(Boolean).map((part) => {
    if (!part.includes("/")) throw new Error(`“${part}” is not a path. Begin it with /, or choose By tag.`);
    if (/[\s,;].*\//.test(part))
      throw new Error(`“${part}” may be two paths. Put each on its own line, or write a space as %20 and a comma as %2C.`);
    return asAddress(part);
  });
}
