//! `usage`. The Worker works out every figure, and an estimate is shown as one.

use crate::client::api::Api;
use crate::output::report::{Report, table};
use crate::output::time;
use anyhow::Result;
use indicatif::{DecimalBytes, HumanCount};
use newsstand_model::api::usage::{Day, OriginCacheUsage, Usage};
use newsstand_model::format::settings::Plan;
use newsstand_model::units::Seconds;
use std::collections::BTreeMap;

pub fn run(api: &Api) -> Result<Report> {
    let reply = api.get("usage")?;
    let usage: Usage = reply.parse()?;
    let Usage { today, quota, runs_out, .. } = &usage;

    let earlier = usage.days.iter().filter(|day| day.date != today.date && kv_counts(day) != [0; 4]);
    let rows = earlier.map(|day| row(&day.date, kv_counts(day), listed(&day.writes_by_cause))).chain([
        row("today", kv_counts(today), listed(&today.writes_by_cause)),
        row("free quota", [quota.reads, quota.writes, quota.deletes, quota.lists], String::new()),
    ]);
    let plan = if usage.plan == Plan::Free { "free" } else { "paid" };
    let held = DecimalBytes(usage.storage_bytes);
    let room = DecimalBytes(quota.storage_bytes);
    let mut lines = vec![
        table(["DAY (UTC)", "READS (ESTIMATE)", "WRITES", "DELETES", "LISTS", "WRITES BY CAUSE"], rows),
        String::new(),
    ];
    lines.extend(describe_traffic(&usage));
    lines.push(format!("Plan: {plan}. Storage: {held}, of the free plan's {room}."));
    lines.extend(describe_objects(&usage));
    lines.extend(describe_origin_cache(&today.origin_cache));
    lines.extend(
        today.variants.iter().map(|(flag, visits)| format!("Visits today by {flag} (estimate): {}.", listed(visits))),
    );
    if let Some(ratio) = usage.reads_per_write {
        let free = usage.free_reads_per_write;
        let first = if ratio < free as f64 { "writes" } else { "reads" };
        lines.push(format!(
            "Reads per write: {ratio:.1}. The free plan allows {free} reads for each write, so {first} will run out first."
        ));
    }
    for (kind, time) in [
        ("Worker requests", runs_out.requests),
        ("reads", runs_out.reads),
        ("writes", runs_out.writes),
        ("Durable Object requests", runs_out.object_requests),
        ("row reads", runs_out.rows_read),
        ("row writes", runs_out.rows_written),
    ] {
        lines.extend(
            time.map(|time| format!("At this pace today's free {kind} run out at {}.", time::date(Seconds(time)))),
        );
    }
    lines.push(format!("On the paid plan a month of this adds ${:.2} for KV.", usage.paid_month_usd));
    lines.extend(usage.advice.iter().map(|advice| format!("Advice: {advice}")));
    lines.push(usage.note.clone());
    reply.report(lines.join("\n"))
}

fn kv_counts(day: &Day) -> [u64; 4] {
    [day.reads, day.writes, day.deletes, day.lists]
}

fn row(label: &str, counts: [u64; 4], causes: String) -> [String; 6] {
    let [reads, writes, deletes, lists] = counts.map(|count| HumanCount(count).to_string());
    [label.into(), reads, writes, deletes, lists, causes]
}

/// The names with a count above zero, as in `cache 12, publishing 3`.
fn listed(counts: &BTreeMap<String, u64>) -> String {
    let counted = counts.iter().filter(|(_, count)| **count > 0);
    counted.map(|(name, count)| format!("{name} {}", HumanCount(*count))).collect::<Vec<_>>().join(", ")
}

/// The requests of each day that had any, and today's missing paths. An earlier release of the Worker counts neither.
fn describe_traffic(Usage { today, days, quota, .. }: &Usage) -> Vec<String> {
    if quota.requests == 0 {
        return Vec::new();
    }
    let row = |label: &str, day: &Day| {
        let statuses = day.statuses.iter().map(|(status, count)| format!("{status}: {}", HumanCount(*count)));
        [label.into(), HumanCount(day.requests).to_string(), statuses.collect::<Vec<_>>().join(", ")]
    };
    let earlier = days.iter().filter(|day| day.date != today.date && day.requests > 0);
    let free = ["free quota".into(), HumanCount(quota.requests).to_string(), String::new()];
    let rows = earlier.map(|day| row(&day.date, day)).chain([row("today", today), free]);
    let mut lines = vec![table(["DAY (UTC)", "REQUESTS (ESTIMATE)", "BY STATUS"], rows), String::new()];
    if !today.not_found.is_empty() {
        let rows = today.not_found.iter().map(|missing| [missing.path.clone(), HumanCount(missing.count).to_string()]);
        lines.extend([table(["NOT FOUND TODAY", "REQUESTS (ESTIMATE)"], rows), String::new()]);
    }
    lines
}

/// An earlier release of the Worker does not count these.
fn describe_objects(usage: &Usage) -> Option<String> {
    let used = &usage.today.durable_objects;
    let free = &usage.quota.durable_objects;
    let share = |used, free| format!("{} of {}", HumanCount(used), HumanCount(free));
    (free.requests > 0).then(|| {
        format!(
            "Durable Objects today: {} free requests, {} rows read, and {} rows written.",
            share(used.requests, free.requests),
            share(used.rows_read, free.rows_read),
            share(used.rows_written, free.rows_written)
        )
    })
}

fn describe_origin_cache(cache: &OriginCacheUsage) -> Option<String> {
    let [hits, stale, misses, bypasses] = [cache.hits, cache.stale, cache.misses, cache.bypasses].map(HumanCount);
    let reasons = if cache.bypasses > 0 { format!(" ({})", listed(&cache.bypasses_by_reason)) } else { String::new() };
    (*cache != OriginCacheUsage::default()).then(|| {
        format!("Origin cache today (estimate): {hits} hits, {stale} stale hits, {misses} misses, {bypasses} bypasses{reasons}.")
    })
}
