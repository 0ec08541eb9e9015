// The Usage panel: what is left of each quota today, and the last 30 days.

import { get } from "./api.js";
import { h, quiet } from "./dom.js";
import { date, number, size } from "./format.js";

const CAUSES = ["publishing", "cache", "sessions", "config"];

/**
 * A bar for each day, stacked from `parts`, under a line at `quota` unless that is 0.
 * @type {(title: string, days: any[], keys: string[], parts: (day: any) => Record<string, number>, quota: number) => HTMLElement}
 */
function chart(title, days, keys, parts, quota) {
  const peak = Math.max(0, ...days.map((day) => keys.reduce((sum, key) => sum + parts(day)[key], 0)));
  const share = (/** @type {number} */ count) => `${(100 * count) / Math.max(quota, peak, 1)}%`;
  const bars = days.map((day) =>
    h(
      "div.day",
      { title: `${day.date}: ${keys.map((key) => `${number(parts(day)[key])} ${key}`).join(", ")}` },
      ...keys.map((key) => h(`i.${key}`, { style: `height:${share(parts(day)[key])}` })),
    ),
  );
  const line = h(
    "div.quota.quiet",
    { style: `bottom:${share(quota || peak)}` },
    quota ? `quota ${number(quota)}` : `peak ${number(peak)}`,
  );
  return h(
    "figure",
    {},
    h(
      "figcaption",
      {},
      h("b", {}, title),
      ...(keys.length > 1 ? keys.flatMap((key) => [" ", h(`span.key.${key}`, {}, key)]) : []),
    ),
    h(
      "div.plot",
      { role: "img", ariaLabel: `${title}: at most ${number(peak)} in the last ${days.length} days` },
      ...bars,
      line,
    ),
    h("div.row.quiet", {}, h("span", {}, days[0].date), h("span", {}, "today")),
  );
}

/** @type {(term: string, value: string, remark: string, meter?: HTMLElement) => HTMLElement} */
const figure = (term, value, remark, meter) =>
  h("div", {}, h("dt", {}, term), h("dd", {}, value, meter, h("small", {}, remark)));

/** @type {(term: string, left: number, limit: number, remark: string, format?: typeof number) => HTMLElement} */
const remainder = (term, left, limit, remark, format = number) =>
  figure(term, `${format(left)} left`, remark, h("progress", { value: left, max: limit, ariaLabel: `${term} left` }));

/** @type {import("./console.js").Panel} */
export async function usage() {
  const [report, { writes_left }] = await Promise.all([get("usage"), get("status")]);
  const { quota, today, days, runs_out } = report;
  const isFree = report.plan === "free";
  /** @type {(term: string, used: number, limit: number, end?: number, format?: typeof number) => HTMLElement} */
  const against = (term, used, limit, end, format = number) => {
    if (!isFree) return figure(term, format(used), "no quota");
    const remark = `${format(used)} of ${format(limit)} used${end ? `, gone by ${date(end)}` : ""}`;
    return remainder(term, Math.max(0, limit - used), limit, remark, format);
  };
  const [objects, objectQuota] = [today.durable_objects, quota.durable_objects];
  const held = number(Math.max(0, quota.writes - today.writes - writes_left));
  return [
    h(
      "dl",
      {},
      isFree && remainder("Writes for publishing", writes_left, quota.writes, `${held} more are set aside for other uses`),
      against("All KV writes", today.writes, quota.writes, runs_out.writes),
      against("KV reads, estimated", today.reads, quota.reads, runs_out.reads),
      against("KV deletes", today.deletes, quota.deletes),
      against("KV lists", today.lists, quota.lists),
      against("KV storage", report.storage_bytes, quota.storage_bytes, 0, size),
      against("Durable Object requests", objects.requests, objectQuota.requests, runs_out.object_requests),
      against("SQL rows read", objects.rows_read, objectQuota.rows_read, runs_out.rows_read),
      against("SQL rows written", objects.rows_written, objectQuota.rows_written, runs_out.rows_written),
      figure(
        "Reads per write",
        report.reads_per_write === null ? "–" : number(report.reads_per_write),
        `the free plan allows ${report.free_reads_per_write}`,
      ),
      figure("A month on the paid plan", `$${report.paid_month_usd.toFixed(2)}`, "for KV, at this pace"),
    ),
    h(
      "div.charts",
      {},
      chart("Writes a day", days, CAUSES, (day) => day.writes_by_cause, isFree ? quota.writes : 0),
      chart("Reads a day, estimated", days, ["reads"], (day) => day, isFree ? quota.reads : 0),
    ),
    ...report.advice.map((/** @type {string} */ text) => h("p.advice", {}, text)),
    quiet(report.note),
  ];
}
