//! Header lists. Names are lowercase, and repeated fields arrive joined, except `set-cookie`.

use serde::{Deserialize, Serialize};
use std::time::{Duration, UNIX_EPOCH};

/// Lets a browser keep a copy, but has it ask before each use.
pub const REVALIDATE: &str = "public, max-age=0, must-revalidate";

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

pub fn parse_date(text: &str) -> Option<u64> {
    Some(httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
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
