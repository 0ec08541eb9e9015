//! Works out the figures and forecasts of the usage report from the daily counts.

use super::advice::advice;
use super::{
    BYPASS, Counts, DELETES, DayCounts, HITS, LISTS, MISSES, MOST_NOT_FOUND, NOT_FOUND, READS, STALE, STATUS, VARIANT,
    WRITES,
};
use crate::api::usage::{Day, MissingPath, ObjectUsage, OriginCacheUsage, Quota, RunsOut, Usage};
use crate::format::settings::Plan;
use crate::limits::{DAY, FREE_WRITES, HOUR};
use crate::units::Millis;
use crate::usage::{DAYS, REQUESTS, ROWS_READ, ROWS_WRITTEN};
use newsstand_http::headers::format_date;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const GIGABYTE: u64 = 1_000_000_000;
const FREE: Quota = Quota {
    requests: 100_000,
    reads: 100_000,
    writes: FREE_WRITES,
    deletes: FREE_WRITES,
    lists: FREE_WRITES,
    storage_bytes: GIGABYTE,
    durable_objects: ObjectUsage { requests: 100_000, rows_read: 5_000_000, rows_written: 100_000 },
};

pub fn report(writer: &Counts, ledger: &Counts, now: Millis) -> Usage {
    let this_day = now / DAY;
    let counts_of = |day| DayCounts::of([writer, ledger], day);
    let days: Vec<_> =
        (this_day.saturating_sub(DAYS - 1)..=this_day).map(|day| describe(day, &counts_of(day))).collect();
    let today = describe(this_day, &counts_of(this_day));
    let storage_bytes = writer.storage_bytes + ledger.storage_bytes;

    let forecast = |used, quota| runs_out(used, quota, now).filter(|_| writer.plan == Plan::Free);
    let objects = &today.durable_objects;
    let free_objects = FREE.durable_objects;
    let runs_out = RunsOut {
        requests: forecast(today.requests, FREE.requests),
        reads: forecast(today.reads, FREE.reads),
        writes: forecast(today.writes, FREE.writes),
        object_requests: forecast(objects.requests, free_objects.requests),
        rows_read: forecast(objects.rows_read, free_objects.rows_read),
        rows_written: forecast(objects.rows_written, free_objects.rows_written),
    };

    // The days since the first count are taken as typical of a month. Less than a day counts as one.
    let first = writer.days.iter().chain(&ledger.days).map(|(day, ..)| *day).min().unwrap_or(this_day);
    let month = DAYS as f64 / (now.saturating_sub(first * DAY) as f64 / DAY as f64).max(1.0);
    let millions_over = |used: fn(&Day) -> u64, included: f64| {
        (days.iter().map(used).sum::<u64>() as f64 * month / 1e6 - included).max(0.0)
    };
    let changes = millions_over(|day| day.writes, 1.0)
        + millions_over(|day| day.deletes, 1.0)
        + millions_over(|day| day.lists, 1.0);
    let cost = 0.5 * millions_over(|day| day.reads, 10.0)
        + 5.0 * changes
        + 0.5 * storage_bytes.saturating_sub(GIGABYTE) as f64 / GIGABYTE as f64;

    Usage {
        plan: writer.plan,
        quota: FREE,
        reads_estimated: true,
        storage_bytes,
        reads_per_write: (today.writes > 0).then(|| (today.reads as f64 * 10.0 / today.writes as f64).round() / 10.0),
        free_reads_per_write: FREE.reads / FREE.writes,
        paid_month_usd: (cost * 100.0).round() / 100.0,
        advice: advice(&today, &counts_of(this_day), &runs_out, writer, ledger),
        note: "The quotas are the account's, and these counts are this Worker's share alone. Requests and reads \
               are estimated from a sample. The cost is KV's, on top of the paid plan's subscription."
            .into(),
        runs_out,
        today,
        days,
    }
}

fn describe(day: u64, counts: &DayCounts) -> Day {
    let mut writes_by_cause = BTreeMap::new();
    let mut bypasses_by_reason = BTreeMap::new();
    let mut variants = BTreeMap::<String, BTreeMap<String, u64>>::new();
    writes_by_cause.extend(WRITES.map(|cause| (cause.into(), counts.get(cause))));
    bypasses_by_reason.extend(counts.family(BYPASS).map(|(reason, count)| (reason.into(), count)));
    for (name, visits) in counts.family(VARIANT) {
        let (flag, variant) = name.split_once(' ').unwrap_or((name, ""));
        variants.entry(flag.into()).or_default().insert(variant.into(), visits);
    }
    let mut not_found: Vec<_> = counts.family(NOT_FOUND).collect();
    not_found.sort_by_key(|&(path, count)| (Reverse(count), path));
    not_found.truncate(MOST_NOT_FOUND);
    Day {
        date: iso_date(day),
        requests: counts.family(STATUS).map(|(_, count)| count).sum(),
        statuses: counts.family(STATUS).map(|(status, count)| (status.into(), count)).collect(),
        not_found: not_found.into_iter().map(|(path, count)| MissingPath { path: path.into(), count }).collect(),
        reads: counts.get(READS),
        writes: writes_by_cause.values().sum(),
        deletes: counts.get(DELETES),
        lists: counts.get(LISTS),
        writes_by_cause,
        origin_cache: OriginCacheUsage {
            hits: counts.get(HITS),
            stale: counts.get(STALE),
            misses: counts.get(MISSES),
            bypasses: bypasses_by_reason.values().sum(),
            bypasses_by_reason,
        },
        durable_objects: ObjectUsage {
            requests: counts.get(REQUESTS),
            rows_read: counts.get(ROWS_READ),
            rows_written: counts.get(ROWS_WRITTEN),
        },
        variants,
    }
}

/// The Unix second at which today's pace would spend the quota, if that is before it resets.
fn runs_out(used: u64, quota: u64, now: Millis) -> Option<u64> {
    let midnight = now - now % DAY;
    let elapsed = (now % DAY).max(HOUR);
    let lasts = (elapsed * quota).checked_div(used)?;
    (lasts < DAY).then(|| (midnight + lasts).max(now) / 1000)
}

fn iso_date(day: u64) -> String {
    // As in "Fri, 25 Dec 2026 00:00:00 GMT".
    let date = format_date(day * 86_400);
    let [day, month, year] = [5..7, 8..11, 12..16].map(|part| date.get(part).unwrap_or_default());
    let month = "JanFebMarAprMayJunJulAugSepOctNovDec".find(month).unwrap_or_default() / 3 + 1;
    format!("{year}-{month:02}-{day}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::usage::{CACHE, PUBLISHING, SESSIONS};
    use serde_json::json;

    const CHRISTMAS: u64 = 20_812;
    const MORNING: Millis = CHRISTMAS * DAY + 6 * HOUR;

    fn today(counts: &[(&str, u64)]) -> Counts {
        let days = counts.iter().map(|&(name, count)| (CHRISTMAS, name.into(), count)).collect();
        Counts { days, cache_budget: 300, ..Counts::default() }
    }

    #[test]
    fn both_objects_add_up_and_the_pace_gives_the_hour() {
        let mut writer = today(&[(SESSIONS, 400)]);
        writer.days.push((CHRISTMAS - 1, PUBLISHING.into(), 7));
        let ledger = Counts { busiest: Some(("/now".into(), 30)), ..today(&[(CACHE, 100), (READS, 1000)]) };
        let usage = report(&writer, &ledger, MORNING);
        assert_eq!((&*usage.today.date, usage.today.writes, usage.days[28].writes), ("2026-12-25", 500, 7));
        assert_eq!(usage.reads_per_write, Some(2.0));
        assert_eq!(usage.runs_out, RunsOut { writes: Some((MORNING + 6 * HOUR) / 1000), ..RunsOut::default() });
        let advice = usage.advice.concat();
        assert!(advice.contains("Logins") && advice.contains("/now was written 30 times"), "{advice}");
    }

    #[test]
    fn requests_are_the_sum_of_the_statuses_and_are_forecast_on_the_free_plan() {
        let ledger =
            today(&[("status 200", 48_000), ("status 404", 2_000), ("not-found /a", 32), ("not-found /b", 96)]);
        let usage = report(&today(&[]), &ledger, MORNING);
        assert_eq!(
            (usage.today.requests, json!(usage.today.statuses)),
            (50_000, json!({ "200": 48_000, "404": 2_000 }))
        );
        assert_eq!(json!(usage.today.not_found), json!([{ "path": "/b", "count": 96 }, { "path": "/a", "count": 32 }]));
        assert_eq!(usage.runs_out, RunsOut { requests: Some((MORNING + 6 * HOUR) / 1000), ..RunsOut::default() });
        assert!(matches!(&*usage.advice, [only] if only.contains("immutable_assets")), "{:?}", usage.advice);
        assert_eq!(report(&Counts { plan: Plan::Paid, ..today(&[]) }, &ledger, MORNING).runs_out, RunsOut::default());
    }

    #[test]
    fn the_month_costs_what_passes_the_included_amounts() {
        let day = today(&[(READS, 1_000_000), (CACHE, 100_000)]);
        let stored = Counts { storage_bytes: 3 * GIGABYTE, ..Counts::default() };
        assert_eq!(report(&stored, &day, CHRISTMAS * DAY + HOUR).paid_month_usd, 10.0 + 10.0 + 1.0);
    }

    #[test]
    fn the_objects_rows_add_up_and_are_warned_of_on_the_free_plan() {
        let writer = today(&[(ROWS_WRITTEN, 20_000)]);
        let ledger = today(&[(ROWS_WRITTEN, 30_000), (REQUESTS, 9)]);
        let usage = report(&writer, &ledger, MORNING);
        assert_eq!(usage.today.durable_objects, ObjectUsage { requests: 9, rows_read: 0, rows_written: 50_000 });
        assert_eq!(usage.runs_out.rows_written, Some((MORNING + 6 * HOUR) / 1000));
        assert!(matches!(&*usage.advice, [only] if only.contains("rows written")), "{:?}", usage.advice);
        assert_eq!(report(&Counts { plan: Plan::Paid, ..writer }, &ledger, MORNING).advice, [""; 0]);
    }

    #[test]
    fn families_of_counts_are_grouped_and_the_costliest_names_are_advised_on() {
        let ledger = today(&[
            (HITS, 640),
            (MISSES, 320),
            ("bypass cookie", 320),
            ("bypass method", 32),
            ("cookie chat", 288),
            ("cookie sid", 128),
            ("parameter ref", 32),
            ("variant home a", 64),
            ("variant home b c", 96),
        ]);
        let usage = report(&today(&[]), &ledger, MORNING);
        assert_eq!(json!(usage.today.variants), json!({ "home": { "a": 64, "b c": 96 } }));
        assert_eq!(json!(usage.today.origin_cache.bypasses_by_reason), json!({ "cookie": 320, "method": 32 }));
        assert_eq!(usage.today.origin_cache.bypasses, 352);
        assert!(matches!(&*usage.advice, [only] if only.contains("cookie chat took about 288")), "{:?}", usage.advice);
    }
}
