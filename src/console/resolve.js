// What an address serves, and why. The Worker's own routing answers, so the console has no rules of its own to drift.

import { asAddress } from "./addresses.js";
import { get, withQuery } from "./api.js";

/** @import { Resolved } from "./replies.js" */

const MOST_REDIRECTS = 5;

/** @type {(address: string) => Promise<Resolved>} */
export const resolve = (address) => get(withQuery("resolve", { url: asAddress(address) }));

/**
 * Follows an address through the site's own redirects. The last step is what a visitor ends up with.
 * @param {string} address
 */
export async function follow(address) {
  const steps = [await resolve(address)];
  while (steps.length <= MOST_REDIRECTS) {
    const { kind, location } = steps[steps.length - 1];
    if (kind !== "redirect" || !location || !/^\/(?!\/)/.test(location)) break;
    steps.push(await resolve(location));
  }
  return steps;
}
