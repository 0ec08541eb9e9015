// A bar chart of the last days' counts.

import { h } from "./dom.js";
import { number } from "./format.js";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {{ date: string, counts: Record<string, number> }[]} days Oldest first.
 * @property {string[]} keys The counts that each bar stacks. Each is also the class that colours its part.
 * @property {number} quota Where the line is drawn. With 0, it is drawn at the peak.
 */

/** @type {(chart: Chart) => HTMLElement} */
export function chart({ title, days, keys, quota }) {
  const peak = Math.max(0, ...days.map(({ counts }) => keys.reduce((sum, key) => sum + counts[key], 0)));
  const share = (/** @type {number} */ count) => `${(100 * count) / Math.max(quota, peak, 1)}%`;
  const bars = days.map(({ date, counts }) => {
    const tooltip = `${date}: ${keys.map((key) => `${number(counts[key])} ${key}`).join(", ")}`;
    const parts = keys.map((key) => h(`i.${key}`, { style: `height:${share(counts[key])}` }));
    return h("div.day", { title: tooltip }, ...parts);
  });
  const level = quota ? `quota ${number(quota)}` : `peak ${number(peak)}`;
  const line = h("div.quota.quiet", { style: `bottom:${share(quota || peak)}` }, level);
  const legend = keys.length > 1 ? keys.flatMap((key) => [" ", h(`span.key.${key}`, {}, key)]) : [];
  const ariaLabel = `${title}: at most ${number(peak)} in the last ${days.length} days`;
  return h(
    "figure",
    {},
    h("figcaption", {}, h("b", {}, title), ...legend),
    h("div.plot", { role: "img", ariaLabel }, ...bars, line),
    h("div.row.quiet", {}, h("span", {}, days[0].date), h("span", {}, "today")),
  );
}
