//! Times as people type and read them. The API speaks Unix seconds; people get UTC.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The last second of the year 9999, past which a date has no RFC 3339 spelling.
const LAST: u64 = 253_402_300_799;

#[expect(clippy::disallowed_methods, reason = "the tool never runs in wasm")]
pub fn now() -> u64 {
    unix(SystemTime::now())
}

fn unix(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub fn has_passed(time: Option<u64>) -> bool {
    time.is_some_and(|time| time <= now())
}

/// Seconds from `90`, `15m`, `1h 30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<u64, String> {
    match text.parse().or_else(|_| humantime::parse_duration(text).map(|duration| duration.as_secs())) {
        Ok(seconds @ 1..=LAST) => Ok(seconds),
        _ => Err("expected a second or more, such as 90s, 15m, 1h or 7d".into()),
    }
}

/// Unix seconds from themselves, or from `2030-01-31T12:00:00Z`.
pub fn parse_date(text: &str) -> Result<u64, String> {
    let parsed = text.parse().or_else(|_| humantime::parse_rfc3339(text).map(unix));
    parsed.map_err(|_| "expected Unix seconds, or a UTC time such as 2030-01-31T12:00:00Z".into())
}

pub fn date(time: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.min(LAST))).to_string()
}

/// A table's cell for a time that may be absent.
pub fn date_or_dash(time: Option<u64>) -> String {
    time.map_or_else(|| "-".into(), date)
}
