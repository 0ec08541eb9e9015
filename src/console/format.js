// Numbers, sizes, times and authors as text.

/** @import { Note } from "./replies.js" */

/** @type {(n: number) => string} */
export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: 1 });

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = [1e3, 1e6, 1e9].filter((unit) => bytes >= unit).length;
  return `${number(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

/** @type {(seconds: number) => string} */
export const date = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * A time to the second, in the browser's zone and in UTC.
 * @param {number} seconds
 */
export function exactTime(seconds) {
  const [local, utc] = [undefined, "UTC"].map((timeZone) =>
    new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", timeZone }),
  );
  return local === utc ? utc : `${local} (${utc})`;
}

/** @type {(text: string) => string} The Worker writes times as HTTP does, and the editor thinks in the browser's zone. */
export const withLocalTimes = (text) =>
  text.replace(/\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT/g, (time) => exactTime(Date.parse(time) / 1000));

/**
 * Joins the facts that apply.
 * @type {(...parts: unknown[]) => string}
 */
export const facts = (...parts) => parts.filter(Boolean).join(" · ");

/** @type {(seconds?: number | null) => boolean} */
export const hasPassed = (seconds) => typeof seconds === "number" && seconds * 1000 <= Date.now();

/** @type {(seconds?: number | null) => string} Empty for something that does not expire. */
export const expiry = (seconds) => (seconds ? `${hasPassed(seconds) ? "expired" : "expires"} ${date(seconds)}` : "");

/**
 * Who made a change: the name that they gave, and the token that the Worker saw.
 * @param {Note} note
 */
export function who({ author, actor }) {
  if (!actor) return author ?? "";
  return author ? `${author}, with ${actor}` : actor;
}
