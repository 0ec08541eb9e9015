//! The simulated namespace's locations, and what the oracle asks of its history.

use kv_patterns::metadata::Fields;
use kv_patterns::testing::{LaggingKv, Write};
use newsstand_model::error::Fault;
use newsstand_model::units::Millis;

/// Visitors are at all but the last, which has the Durable Objects.
pub const LOCATIONS: usize = 4;
pub const HOME: usize = LOCATIONS - 1;
/// With a `cacheTtl` of 30 s, this makes the minute that KV usually needs.
pub const LONGEST_LAG: Millis = 30_000;

pub fn server_error(operation: &str) -> Fault {
    Fault(format!("KV {operation} failed: 500 Internal Server Error"))
}

pub fn quota_spent() -> Fault {
    Fault("KV put() limit exceeded for the day.".into())
}

pub fn revision(write: &Write) -> u64 {
    Fields::parse(write.metadata.as_deref()).get("revision").unwrap_or(0)
}

/// Whether the central store has held `key` at this revision or a later one ever since `time`.
pub fn has_held(kv: &LaggingKv, key: &str, least: u64, time: Millis) -> bool {
    let writes = kv.history().get(key).map_or(&[][..], Vec::as_slice);
    let then = writes.iter().rposition(|write| write.at <= time);
    then.is_some_and(|then| writes[then..].iter().all(|write| revision(write) >= least))
}
