//! The usage report's advice, from today's counts.

use super::{CACHE, CONFIG, COOKIE, Counts, DayCounts, PARAMETER, SESSIONS};
use crate::api::usage::{Day, OriginCacheUsage, RunsOut};

/// Fewer writes than this in a day say nothing about a pattern.
const NOTICEABLE_WRITES: u64 = 20;
/// Nor do fewer requests than this, which is three samples.
const NOTICEABLE_REQUESTS: u64 = 96;

pub(super) fn advice(
    today: &Day,
    counts: &DayCounts,
    runs_out: &RunsOut,
    writer: &Counts,
    ledger: &Counts,
) -> Vec<String> {
    let mut advice = Vec::new();
    let dominates = |cause| counts.get(cause) >= NOTICEABLE_WRITES && 2 * counts.get(cause) > today.writes;
    if dominates(SESSIONS) {
        advice.push(
            "Logins make most of today's writes. Give sessions a longer ttl, and reuse a visitor's session.".into(),
        );
    }
    if dominates(CONFIG) {
        advice
            .push("Config makes most of today's writes. Keep changing state in D1 or a Durable Object instead.".into());
    }
    let share = (writer.cache_budget / 10).clamp(3, NOTICEABLE_WRITES);
    if let Some((path, count)) = ledger.busiest.as_ref().filter(|(_, count)| *count >= share) {
        advice.push(format!(
            "{path} was written {count} times today, so it probably changes with every render. Take the timestamp \
             or nonce out of it, or give its route a longer ttl, or bypass."
        ));
    }
    if counts.get(CACHE) > 0 && counts.get(CACHE) >= writer.cache_budget {
        advice.push(
            "The cache's budget is spent, so new and changed pages are shared only within each location. Raise \
             budget.cache if the origin gets too many requests."
                .into(),
        );
    }

    // A name is worth a mention if it cost a twentieth of the requests.
    let OriginCacheUsage { hits, stale, misses, bypasses, .. } = today.origin_cache;
    let least = NOTICEABLE_REQUESTS.max((hits + stale + misses + bypasses) / 20);
    let costliest = |family| counts.family(family).max_by_key(|(_, count)| *count).filter(|(_, count)| *count >= least);
    if let Some((name, count)) = costliest(COOKIE) {
        advice.push(format!(
            "The cookie {name} took about {count} requests past the origin cache today. If it does not change pages, \
             add it to ignore_cookies, beside \"@defaults\"."
        ));
    }
    if let Some((name, count)) = costliest(PARAMETER) {
        advice.push(format!(
            "About {count} requests with the query parameter {name} missed the origin cache today. If it does not \
             change pages, add it to ignore_query, beside \"@defaults\"."
        ));
    }

    if runs_out.requests.is_some() {
        advice.push(
            "At today's pace the Worker will spend the free plan's requests, and Cloudflare then stops running it until \
             00:00 UTC. Let browsers keep assets, with immutable_assets or _headers, or move to the paid plan."
                .into(),
        );
    }

    let objects = [
        (runs_out.object_requests, "requests"),
        (runs_out.rows_read, "rows read"),
        (runs_out.rows_written, "rows written"),
    ];
    for (_, quota) in objects.iter().filter(|(time, _)| time.is_some()) {
        advice.push(format!(
            "At today's pace the Durable Objects will spend the free plan's {quota}. Changes then fail until 00:00 UTC. \
             Make fewer changes and strict routes, or move to the paid plan."
        ));
    }
    advice
}
