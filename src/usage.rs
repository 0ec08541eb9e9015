//! What KV has been asked to do, what that would cost, and what to do about it.

use crate::db::DAYS;
use crate::format::settings::Plan;
use crate::limits::{DAY, FREE_WRITES, HOUR};
use crate::ports::Millis;
use crate::web::headers::format_date;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

// The names of the daily counts. The first four are writes, by cause.
pub const PUBLISHING: &str = "publishing";
pub const CACHE: &str = "cache";
pub const SESSIONS: &str = "sessions";
pub const CONFIG: &str = "config";
pub const READS: &str = "reads";
pub const DELETES: &str = "deletes";
pub const LISTS: &str = "lists";
const WRITES: [&str; 4] = [PUBLISHING, CACHE, SESSIONS, CONFIG];

const FREE_READS: u64 = 100_000;
const GIGABYTE: u64 = 1_000_000_000;
/// Fewer writes than this in a day say nothing about a pattern.
const NOTICEABLE: u64 = 20;

/// One Durable Object's share of the account.
#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    /// A day since the epoch, a name, and its count.
    pub days: Vec<(u64, String, u64)>,
    pub storage_bytes: u64,
    /// From the Writer: the plan, and the cache's budget.
    pub plan: Plan,
    pub cache_budget: u64,
    /// From the Ledger: the page most often written today, and how often.
    pub busiest: Option<(String, u64)>,
}

pub fn report(writer: &Counts, ledger: &Counts, now: Millis) -> Value {
    let all = || writer.days.iter().chain(&ledger.days);
    let sum = |day: Option<u64>, names: &[&str]| -> u64 {
        let wanted = all().filter(|(on, name, _)| day.is_none_or(|day| day == *on) && names.contains(&name.as_str()));
        wanted.map(|(.., count)| count).sum()
    };
    let describe = |day: u64| {
        let of = |names: &[&str]| sum(Some(day), names);
        let by_cause: Value = WRITES.into_iter().map(|cause| (cause, of(&[cause]))).collect();
        json!({ "date": iso_date(day), "reads": of(&[READS]), "writes": of(&WRITES), "deletes": of(&[DELETES]),
                "lists": of(&[LISTS]), "writes_by_cause": by_cause })
    };
    let today = now / DAY;
    let of_today = |names: &[&str]| sum(Some(today), names);
    let (reads, writes) = (of_today(&[READS]), of_today(&WRITES));
    let storage = writer.storage_bytes + ledger.storage_bytes;
    let runs_out = |used, quota| runs_out(used, quota, now).filter(|_| writer.plan == Plan::Free);

    // The days since the first count, taken as typical of a month. Less than a day counts as one.
    let first = all().map(|(day, ..)| *day).min().unwrap_or(today);
    let month = DAYS as f64 / (now.saturating_sub(first * DAY) as f64 / DAY as f64).max(1.0);
    let millions_over = |names: &[&str], included: f64| (sum(None, names) as f64 * month / 1e6 - included).max(0.0);
    let cost = 0.5 * millions_over(&[READS], 10.0)
        + 5.0 * (millions_over(&WRITES, 1.0) + millions_over(&[DELETES], 1.0) + millions_over(&[LISTS], 1.0))
        + 0.5 * storage.saturating_sub(GIGABYTE) as f64 / GIGABYTE as f64;

    json!({
        "plan": writer.plan,
        "quota": { "reads": FREE_READS, "writes": FREE_WRITES, "deletes": FREE_WRITES, "lists": FREE_WRITES,
                   "storage_bytes": GIGABYTE },
        "today": describe(today),
        "days": (today.saturating_sub(DAYS - 1)..=today).map(describe).collect::<Vec<_>>(),
        "reads_estimated": true,
        "storage_bytes": storage,
        "reads_per_write": (writes > 0).then(|| (reads as f64 * 10.0 / writes as f64).round() / 10.0),
        "free_reads_per_write": FREE_READS / FREE_WRITES,
        "runs_out": { "reads": runs_out(reads, FREE_READS), "writes": runs_out(writes, FREE_WRITES) },
        "paid_month_usd": (cost * 100.0).round() / 100.0,
        "advice": advice(&|name| of_today(&[name]), writer, ledger),
        "note": "The quotas are the account's, and these counts are this Worker's share alone. Reads are estimated \
                 from a sample. The cost is KV's, on top of the paid plan's subscription.",
    })
}

/// The Unix second at which today's pace would spend the quota, if that is before it resets.
fn runs_out(used: u64, quota: u64, now: Millis) -> Option<u64> {
    let (midnight, elapsed) = (now - now % DAY, (now % DAY).max(HOUR));
    let lasts = (elapsed * quota).checked_div(used)?;
    (lasts < DAY).then(|| (midnight + lasts).max(now) / 1000)
}

fn advice(today: &dyn Fn(&str) -> u64, writer: &Counts, ledger: &Counts) -> Vec<String> {
    let writes: u64 = WRITES.into_iter().map(today).sum();
    let dominates = |cause| today(cause) >= NOTICEABLE && 2 * today(cause) > writes;
    let mut advice = Vec::new();
    if dominates(SESSIONS) {
        advice.push(
            "Logins make most of today's writes. Give sessions a longer ttl, and reuse a visitor's session.".into(),
        );
    }
    if dominates(CONFIG) {
        advice
            .push("Config makes most of today's writes. Keep changing state in D1 or a Durable Object instead.".into());
    }
    let share = (writer.cache_budget / 10).clamp(3, NOTICEABLE);
    if let Some((path, count)) = ledger.busiest.as_ref().filter(|(_, count)| *count >= share) {
        advice.push(format!(
            "{path} was written {count} times today, so it probably changes with every render. Take the timestamp \
             or nonce out of it, or give its route a longer ttl, or bypass."
        ));
    }
    if today(CACHE) > 0 && today(CACHE) >= writer.cache_budget {
        advice.push(
            "The cache's budget is spent, so new pages stay in each isolate's memory. List query parameters that \
             change nothing in ignore_query, or raise budget.cache."
                .into(),
        );
    }
    advice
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

    const CHRISTMAS: u64 = 20_812;

    fn counts(days: &[(u64, &str, u64)]) -> Counts {
        let days = days.iter().map(|&(day, name, count)| (day, name.into(), count)).collect();
        Counts { days, cache_budget: 300, ..Counts::default() }
    }

    #[test]
    fn both_objects_add_up_and_the_pace_gives_the_hour() {
        let writer = counts(&[(CHRISTMAS, SESSIONS, 400), (CHRISTMAS - 1, PUBLISHING, 7)]);
        let ledger = Counts {
            busiest: Some(("/now".into(), 30)),
            ..counts(&[(CHRISTMAS, CACHE, 100), (CHRISTMAS, READS, 1000)])
        };
        let report = report(&writer, &ledger, CHRISTMAS * DAY + 6 * HOUR);
        assert_eq!((&report["today"]["date"], &report["today"]["writes"]), (&json!("2026-12-25"), &json!(500)));
        assert_eq!((&report["days"][28]["writes"], &report["reads_per_write"]), (&json!(7), &json!(2.0)));
        assert_eq!(report["runs_out"], json!({ "reads": null, "writes": (CHRISTMAS * DAY + 12 * HOUR) / 1000 }));
        let advice = report["advice"].to_string();
        assert!(advice.contains("Logins") && advice.contains("/now was written 30 times"), "{advice}");
    }

    #[test]
    fn the_month_costs_what_passes_the_included_amounts() {
        let day = counts(&[(CHRISTMAS, READS, 1_000_000), (CHRISTMAS, CACHE, 100_000)]);
        let stored = Counts { storage_bytes: 3 * GIGABYTE, ..Counts::default() };
        assert_eq!(report(&stored, &day, CHRISTMAS * DAY + HOUR)["paid_month_usd"], json!(10.0 + 10.0 + 1.0));
    }
}
