//! The parts of an absolute URL. The runtime has parsed a request's URL already, so splitting it is enough.

use percent_encoding::{CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

#[derive(Clone, Copy, Debug, Default)]
pub struct Url<'a> {
    /// The scheme and host, as `https://example.com`.
    pub origin: &'a str,
    pub scheme: &'a str,
    /// With its port, if it has one.
    pub host: &'a str,
    /// Still percent-encoded.
    pub path: &'a str,
    /// Without its `?`.
    pub query: &'a str,
}

impl<'a> Url<'a> {
    pub fn split(url: &'a str) -> Option<Self> {
        let url = url.split_once('#').map_or(url, |(before, _)| before);
        let (url, query) = url.split_once('?').unwrap_or((url, ""));
        let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| matches!(*scheme, "http" | "https"))?;
        let rest = rest.strip_prefix("//")?;
        let (host, path) = rest.split_at_checked(rest.find('/').unwrap_or(rest.len()))?;
        let origin = url.strip_suffix(path)?;
        (!host.is_empty()).then_some(Self { origin, scheme, host, path, query })
    }

    /// The host without its port.
    pub fn hostname(&self) -> &'a str {
        self.host.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(self.host)
    }

    pub fn is_loopback(&self) -> bool {
        matches!(self.hostname(), "localhost" | "127.0.0.1" | "[::1]")
    }

    /// The first value of a query parameter, decoded.
    pub fn parameter(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
    }
}

pub fn with_query(path: &str, query: &str) -> String {
    if query.is_empty() { path.into() } else { [path, "?", query].concat() }
}

/// Percent-encodes any text as the value of a query parameter.
pub fn escape(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// The `Location` for a `next` that a visitor gave: itself if it is a path of this site, and otherwise `/`.
pub fn local_or_home(next: Option<String>) -> String {
    let next = next.filter(|next| is_local(next)).unwrap_or_else(|| "/".into());
    utf8_percent_encode(&next, const { &CONTROLS.add(b' ') }).to_string()
}

/// Whether a browser would keep this reference within the site. It reads `\` as `/`, and skips tabs.
pub fn is_local(reference: &str) -> bool {
    reference.starts_with('/')
        && !reference.starts_with("//")
        && !reference.contains(|c: char| c == '\\' || c.is_control())
}
