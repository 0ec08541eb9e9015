//! Header lists. Names are lowercase, and repeated fields arrive joined, except `set-cookie`.

use serde::{Deserialize, Serialize};
use std::time::{Duration, UNIX_EPOCH};

/// Lets a browser keep a copy, but has it ask before each use.
pub const REVALIDATE: &str = "public, max-age=0, must-revalidate";

/// Lets a browser keep a copy for a year without asking.
pub const IMMUTABLE: &str = "public, max-age=31536000, immutable";

/// The `Cache-Control` that only Cloudflare's caches in front of the Worker obey.
pub const EDGE_CACHE_CONTROL: &str = "cloudflare-cdn-cache-control";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// The members of a comma-separated field.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.get(name).unwrap_or_default().split(',').map(str::trim).filter(|member| !member.is_empty())
    }

    pub fn is_html(&self) -> bool {
        self.get("content-type").is_some_and(|kind| kind.starts_with("text/html"))
    }

    /// A date field, in Unix seconds.
    pub fn date(&self, name: &str) -> Option<u64> {
        parse_date(self.get(name)?)
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.remove(&[name]);
        self.0.push((name.into(), value.into()));
    }

    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.set(name, value);
        self
    }

    pub fn set_default(&mut self, name: &str, value: &str) {
        if !self.has(name) {
            self.set(name, value);
        }
    }

    /// Adds a member to a comma-separated field.
    pub fn append(&mut self, name: &str, member: &str) {
        let value = self.get(name).map_or_else(|| member.into(), |before| format!("{before}, {member}"));
        self.set(name, value);
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|(name, _)| !names.contains(&name.as_str()));
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.len()).sum()
    }
}

/// Reads a date in any of HTTP's three formats (RFC 9110 §5.6.7), as Unix seconds. Case, spacing and the name of
/// the day are not checked, but a zone other than GMT makes it invalid (RFC 9111 §4.2).
pub fn parse_date(text: &str) -> Option<u64> {
    const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
    let text = text.to_ascii_lowercase();
    let parts: Vec<_> = text.split([' ', '\t', ',', '-', ':']).filter(|part| !part.is_empty()).take(9).collect();
    let ([_, day, month, year, hour, minute, second, "gmt"] | [_, month, day, hour, minute, second, year]) = *parts
    else {
        return None;
    };
    let month = MONTHS.iter().position(|name| *name == month)? as u64;
    let below = |text: &str, limit| text.parse::<u64>().ok().filter(|number| *number < limit);
    let year = match (year.len(), below(year, 10_000)?) {
        (2, year @ 70..) => 1900 + year,
        (2, year) => 2000 + year,
        (_, year) => year,
    };
    // Years are counted from March here, so that a leap day is the last day of its year.
    let (year, month) = if month < 2 { (year.checked_sub(1)?, month + 10) } else { (year, month - 2) };
    let days =
        365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + below(day, 32)?.checked_sub(1)?;
    let seconds = ((days * 24 + below(hour, 24)?) * 60 + below(minute, 60)?) * 60 + below(second, 61)?;
    // 1 January 1970 is day 719,468.
    Some(seconds.saturating_sub(719_468 * 86_400))
}

pub fn format_date(seconds: u64) -> String {
    // httpdate panics past the year 9999.
    httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(seconds.min(253_402_300_799)))
}

/// The `name=value` pairs of a `Cookie` field, each with its name.
pub fn cookies(field: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = field.split(';').map(str::trim).filter(|pair| !pair.is_empty());
    pairs.map(|pair| (pair.split_once('=').map_or(pair, |(name, _)| name), pair))
}

/// The token of an `Authorization` field.
pub fn bearer(field: &str) -> Option<&str> {
    let (scheme, token) = field.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_formatted_date_is_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for seconds in (0..5000).map(|_| random.u64(..253_402_300_799)).chain([0, 951_782_400]) {
            assert_eq!(parse_date(&format_date(seconds)), Some(seconds));
        }
    }

    #[test]
    fn dates_are_read_leniently_but_only_in_gmt() {
        for text in [
            "Sunday, 06-Nov-94 08:49:37 GMT",
            "Sun Nov  6 08:49:37 1994",
            "SUN, 06 NOV 1994 08:49:37 gMT",
            "Mon 6  Nov 1994 8:49:37 GMT",
            "Sun, 06-Nov-1994 08:49:37 GMT",
        ] {
            assert_eq!(parse_date(text), Some(784_111_777), "{text}");
        }
        for text in ["0", "-1", "", "Sun, 06 Nov 1994 08:49:37 AEST", "Sun, 06 Nov 1994 24:49:37 GMT", "\"a-b\""] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }
}
