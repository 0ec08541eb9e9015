//! The reply to `GET usage`.

use crate::format::settings::Plan;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What this Worker has used, against the free plan's quotas and the paid plan's prices.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Usage {
    /// The plan in the settings.
    pub plan: Plan,
    /// The free plan's, on either plan.
    pub quota: Quota,
    pub today: Day,
    /// The last 30 days, oldest first and ending with today.
    pub days: Vec<Day>,
    /// Always true: reads are estimated from a sample.
    pub reads_estimated: bool,
    /// An estimate of what KV holds.
    pub storage_bytes: u64,
    /// Today's reads over today's writes, or null if there were no writes.
    pub reads_per_write: Option<f64>,
    /// The ratio of the two quotas. A site below it runs out of writes first.
    pub free_reads_per_write: u64,
    pub runs_out: RunsOut,
    /// What a month of this use of KV would add to the paid plan's subscription.
    pub paid_month_usd: f64,
    /// Changes that would save writes or win hits, and what to do about a quota that is running out.
    pub advice: Vec<String>,
    /// A fixed reminder of what the figures cover.
    pub note: String,
}

/// The free plan's quotas. All but storage are for one day.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Quota {
    /// Requests to the Worker.
    #[serde(default)]
    pub requests: u64,
    pub reads: u64,
    pub writes: u64,
    pub deletes: u64,
    pub lists: u64,
    pub storage_bytes: u64,
    #[serde(default)]
    pub durable_objects: ObjectUsage,
}

/// One UTC day's use.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Day {
    /// As in 2026-12-25.
    pub date: String,
    /// Requests to the Worker, the API's included. They are estimated from a sample, as `statuses` and `not_found` are.
    #[serde(default)]
    pub requests: u64,
    /// The requests, by the status code of their responses.
    #[serde(default)]
    pub statuses: BTreeMap<String, u64>,
    /// The 20 paths that were most often answered with a 404, the commonest first.
    #[serde(default)]
    pub not_found: Vec<MissingPath>,
    pub reads: u64,
    pub writes: u64,
    pub deletes: u64,
    pub lists: u64,
    /// The writes for `publishing`, `cache`, `sessions` and `config`.
    #[cfg_attr(feature = "schema", schemars(extend("required" = ["publishing", "cache", "sessions", "config"])))]
    pub writes_by_cause: BTreeMap<String, u64>,
    #[serde(default)]
    pub origin_cache: OriginCacheUsage,
    #[serde(default)]
    pub durable_objects: ObjectUsage,
    /// For each flag that a route uses, an estimate of each variant's visits.
    #[serde(default)]
    pub variants: BTreeMap<String, BTreeMap<String, u64>>,
}

/// A path that visitors asked for in vain.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MissingPath {
    /// Percent-encoded, with no query, and cut to 200 bytes.
    pub path: String,
    pub count: u64,
}

/// What became of the requests for the origin, estimated from a sample.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OriginCacheUsage {
    /// Answered with a fresh copy.
    pub hits: u64,
    /// Answered with a stale copy, while it was refreshed or because the origin failed.
    pub stale: u64,
    /// Waited for the origin.
    pub misses: u64,
    /// Went past the cache, or got a response that it could not store.
    pub bypasses: u64,
    /// The bypasses, by the `detail` in their `Cache-Status`.
    pub bypasses_by_reason: BTreeMap<String, u64>,
}

/// The use of the two Durable Objects together.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ObjectUsage {
    /// Requests and alarms.
    pub requests: u64,
    pub rows_read: u64,
    pub rows_written: u64,
}

/// The Unix second at which today's pace will spend each free quota. Null if it lasts the day, and on the paid plan.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RunsOut {
    pub requests: Option<u64>,
    pub reads: Option<u64>,
    pub writes: Option<u64>,
    pub object_requests: Option<u64>,
    pub rows_read: Option<u64>,
    pub rows_written: Option<u64>,
}
