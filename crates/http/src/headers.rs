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

/// Reads a date in any of HTTP's three formats (RFC 9110 §5.6.7), as Unix seconds. Case is ignored (RFC 9111 §4.2).
pub fn parse_date(text: &str) -> Option<u64> {
    let mut is_in_word = false;
    let capitalise = |c: char| {
        let was_in_word = std::mem::replace(&mut is_in_word, c.is_ascii_alphabetic());
        if was_in_word { c.to_ascii_lowercase() } else { c.to_ascii_uppercase() }
    };
    let usual_case = text.chars().map(capitalise).collect::<String>().replace("Gmt", "GMT");
    Some(httpdate::parse_http_date(&usual_case).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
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
    fn a_date_has_one_of_the_three_formats_in_any_case() {
        for text in ["Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994", "SUN, 06 NOV 1994 08:49:37 gMT"] {
            assert_eq!(parse_date(text), Some(784_111_777), "{text}");
        }
        for text in [
            "0",
            "-1",
            "",
            "\"a-b\"",
            "Sun 06 Nov 1994 08:49:37 GMT",
            "Sun, 06 Nov 1994 8:49:37 GMT",
            "Sun, 06  Nov 1994 08:49:37 GMT",
            "Sun, 06-Nov-1994 08:49:37 GMT",
            "Sun, 06 Nov 1994 08:49:37 AEST",
            "Sun, 06 Nov 1994 24:49:37 GMT",
            "Sun, 06 Nov 1994 08:49:é GMT",
            "Sun, 00 Nov 1994 08:49:37 GMT",
            "Mon, 01 Jan 0001 00:00:00 GMT",
        ] {
            assert_eq!(parse_date(text), None, "{text}");
        }
    }
}
