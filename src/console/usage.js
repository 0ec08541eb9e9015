// The Usage panel: what is left of each quota today, today's traffic, and the last 30 days.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { h, quiet } from "./dom.js";
import { date, number, size } from "./format.js";
import { liveView } from "./live.js";

/** @import { Child } from "./dom.js" */

const CAUSES = ["publishing", "cache", "sessions", "config"];

/** @type {(term: string, value: string, remark: string, meter?: HTMLElement) => HTMLElement} */
const figure = (term, value, remark, meter) =>
  h("div", {}, h("dt", {}, term), h("dd", {}, value, meter, h("small", {}, remark)));

/** @type {(term: string, left: number, limit: number, remark: string, format?: typeof number) => HTMLElement} */
const remainder = (term, left, limit, remark, format = number) =>
  figure(term, `${format(left)} left`, remark, h("progress", { value: left, max: limit, ariaLabel: `${term} left` }));

/** @type {(caption: string, heading: string, rows: [name: string, count: number][]) => HTMLElement} */
function countTable(caption, heading, rows) {
  if (!rows.length) return h("div", {}, h("b", {}, caption), quiet("None in today's sample."));
  const head = h("tr", {}, h("th", {}, heading), h("th", {}, "Requests"));
  const body = rows.map(([name, count]) => h("tr", {}, h("td", {}, h("code", {}, name)), h("td", {}, number(count))));
  return h("table", {}, h("caption", {}, caption), h("thead", {}, head), h("tbody", {}, ...body));
}

/** @type {(today: { statuses: Record<string, number>, not_found: { path: string, count: number }[] }) => HTMLElement} */
function traffic({ statuses, not_found }) {
  const missing = not_found.map(({ path, count }) => /** @type {[string, number]} */ ([path, count]));
  const byStatus = countTable("Statuses, estimated", "Status", Object.entries(statuses));
  return h("div.columns", {}, byStatus, countTable("Not found, estimated", "Path", missing));
}

/** @type {(report: any) => HTMLElement} */
function charts({ plan, quota, days }) {
  /** @type {(counts: (day: any) => Record<string, number>) => import("./chart.js").Chart["days"]} */
  const daily = (counts) => days.map((/** @type {any} */ day) => ({ date: day.date, counts: counts(day) }));
  const limit = (/** @type {string} */ name) => (plan === "free" ? quota[name] : 0);
  const totals = daily((day) => day);
  const writes = daily((day) => day.writes_by_cause);
  return h(
    "div.columns.charts",
    {},
    chart({ title: "Requests a day, estimated", days: totals, keys: ["requests"], quota: limit("requests") }),
    chart({ title: "Reads a day, estimated", days: totals, keys: ["reads"], quota: limit("reads") }),
    chart({ title: "Writes a day", days: writes, keys: CAUSES, quota: limit("writes") }),
  );
}

/** @type {(report: any) => Child[]} */
function draw(report) {
  const { quota, today, runs_out, writes_left } = report;
  const isFree = report.plan === "free";
  /** @type {(term: string, used: number, limit: number, end?: number, format?: typeof number) => HTMLElement} */
  const against = (term, used, limit, end, format = number) => {
    if (!isFree) return figure(term, format(used), "no quota");
    const remark = `${format(used)} of ${format(limit)} used${end ? `, gone by ${date(end)}` : ""}`;
    return remainder(term, Math.max(0, limit - used), limit, remark, format);
  };
  const objects = today.durable_objects;
  const objectQuota = quota.durable_objects;
  const held = number(Math.max(0, quota.writes - today.writes - writes_left));
  return [
    h(
      "dl",
      {},
      against("Worker requests, estimated", today.requests, quota.requests, runs_out.requests),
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
    traffic(today),
    charts(report),
    ...report.advice.map((/** @type {string} */ text) => h("p.advice", {}, text)),
    quiet(report.note),
  ];
}

export async function usage() {
  const read = async () => {
    const [report, { writes_left }] = await Promise.all([get("usage"), get("status")]);
    return { ...report, writes_left };
  };
  return [await liveView(read, draw)];
}
