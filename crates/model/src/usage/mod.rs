//! The usage report: what KV and the Durable Objects have been asked to do, what that would cost, and what to change.

mod advice;
mod report;

pub use report::report;

use crate::format::settings::Plan;
use serde::{Deserialize, Serialize};

// The names of the daily counts. The first four are KV writes, by cause.
pub const PUBLISHING: &str = "publishing";
pub const CACHE: &str = "cache";
pub const SESSIONS: &str = "sessions";
pub const CONFIG: &str = "config";
pub const READS: &str = "reads";
pub const DELETES: &str = "deletes";
pub const LISTS: &str = "lists";
pub const HITS: &str = "origin-hits";
pub const STALE: &str = "origin-stale";
pub const MISSES: &str = "origin-misses";
const WRITES: [&str; 4] = [PUBLISHING, CACHE, SESSIONS, CONFIG];

/// How many days of counts are kept, today included.
pub const DAYS: u64 = 30;

// The names of the daily counts of an object's own use.
pub const REQUESTS: &str = "object-requests";
pub const ROWS_READ: &str = "rows-read";
pub const ROWS_WRITTEN: &str = "rows-written";

// Each of these begins the names of a family of counts.
/// Then a reason why the origin cache stood aside.
pub const BYPASS: &str = "bypass ";
/// Then the name of a cookie that took requests past the origin cache.
pub const COOKIE: &str = "cookie ";
/// Then the name of a query parameter of requests that missed the origin cache.
pub const PARAMETER: &str = "parameter ";
/// Then a flag, a space and a variant.
pub const VARIANT: &str = "variant ";
/// Then the status of responses.
pub const STATUS: &str = "status ";
/// Then a percent-encoded path that was answered with a 404.
pub const NOT_FOUND: &str = "not-found ";

/// How many of a day's paths that were not found are reported.
pub const MOST_NOT_FOUND: usize = 20;

/// An event is sampled with a chance of one in this many, and counts as that many.
pub const SAMPLE_WEIGHT: u64 = 32;

/// A day since the epoch, a name, and its count.
pub type DailyCount = (u64, String, u64);

/// One Durable Object's share of the counts.
#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    pub days: Vec<DailyCount>,
    pub storage_bytes: u64,
    /// From the Writer: the plan, and the cache's budget.
    pub plan: Plan,
    pub cache_budget: u64,
    /// From the Ledger: the page most often written today, and how often.
    pub busiest: Option<(String, u64)>,
}

/// Both objects' counts for one day.
struct DayCounts<'a>(Vec<(&'a str, u64)>);

impl<'a> DayCounts<'a> {
    fn of(objects: [&'a Counts; 2], day: u64) -> Self {
        let counts = objects.into_iter().flat_map(|counts| &counts.days).filter(|(on, ..)| *on == day);
        Self(counts.map(|(_, name, count)| (name.as_str(), *count)).collect())
    }

    fn get(&self, wanted: &str) -> u64 {
        self.0.iter().filter(|(name, _)| *name == wanted).map(|(_, count)| count).sum()
    }

    /// The counts whose names begin with `prefix`, by the rest of the name.
    fn family(&self, prefix: &'a str) -> impl Iterator<Item = (&'a str, u64)> {
        self.0.iter().filter_map(move |(name, count)| Some((name.strip_prefix(prefix)?, *count)))
    }
}
