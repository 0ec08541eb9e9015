//! Times as people type and read them. The API has Unix seconds, and tables show UTC.

use jiff::tz::{Disambiguation, TimeZone};
use jiff::{Timestamp, fmt::temporal::DateTimeParser};
use newsstand_model::units::Seconds;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The last second of the year 9999, past which a date has no RFC 3339 spelling.
const LAST: u64 = 253_402_300_799;

#[expect(clippy::disallowed_methods, reason = "the tool never runs in wasm")]
pub fn now() -> Seconds {
    Seconds(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs())
}

pub fn has_passed(time: Option<Seconds>) -> bool {
    time.is_some_and(|time| time <= now())
}

/// Seconds from `90`, `15m`, `1h 30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<u64, String> {
    match text.parse().or_else(|_| humantime::parse_duration(text).map(|duration| duration.as_secs())) {
        Ok(seconds @ 1..=LAST) => Ok(seconds),
        _ => Err("expected a second or more, such as 90s, 15m, 1h or 7d".into()),
    }
}

/// A time from Unix seconds, from `2030-01-31T12:00+01:00`, or from `2030-01-31 12:00` in this machine's time zone.
pub fn parse_date(text: &str) -> Result<Seconds, String> {
    if let Ok(seconds) = text.parse() {
        return Ok(Seconds(seconds));
    }
    let shape = "expected a time such as 2030-01-31T12:00Z, 2030-01-31T12:00+01:00 or \"2030-01-31 12:00\"";
    let parser = DateTimeParser::new().disambiguation(Disambiguation::Reject);
    let time = if text.contains('[') {
        parser.parse_zoned(text).map_err(|error| error.to_string())?.timestamp()
    } else if let Ok(time) = text.parse() {
        time
    } else {
        let local = parser.parse_datetime(text).map_err(|_| shape)?;
        let zone = TimeZone::try_system().map_err(|_| "this machine's time zone is unknown: add an offset, or Z")?;
        let time = zone.to_ambiguous_timestamp(local).unambiguous();
        time.map_err(|_| "the clocks change then, so that local time is skipped or repeated: add an offset")?
    };
    u64::try_from(time.as_second()).map(Seconds).map_err(|_| "expected a time after 1970".into())
}

/// The time of a scheduled release. The Worker makes the same checks, but only once the files are uploaded.
pub fn parse_schedule(text: &str) -> Result<Seconds, String> {
    let time = parse_date(text)?;
    let now = now();
    if time <= now {
        Err(format!("{} has passed", local_and_utc(time)))
    } else if time.0 > now.0 + 366 * 86_400 {
        Err("a release can be scheduled up to a year ahead, and a number is read as Unix seconds".into())
    } else {
        Ok(time)
    }
}

pub fn date(time: Seconds) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.0.min(LAST))).to_string()
}

/// As in `2030-01-31 12:00:00 +01:00 (2030-01-31T11:00:00Z)`, so that a mistaken time zone shows.
pub fn local_and_utc(time: Seconds) -> String {
    let Some(instant) = i64::try_from(time.0).ok().and_then(|seconds| Timestamp::from_second(seconds).ok()) else {
        return date(time);
    };
    format!("{} ({})", instant.to_zoned(TimeZone::system()).strftime("%F %T %:z"), date(time))
}

/// A table's cell for a time that may be absent.
pub fn date_or_dash(time: Option<Seconds>) -> String {
    time.map_or_else(|| "-".into(), date)
}
