//! `Cache-Control` (RFC 9111 §5.2), and the fields that address a CDN alone (RFC 9213).

use newsstand_http::conditional::digits;
use newsstand_http::headers::Headers;

/// Most specific first. The first that says anything about caching replaces `Cache-Control` and `Expires`.
pub const TARGETED: [&str; 3] = ["cloudflare-cdn-cache-control", "cdn-cache-control", "surrogate-control"];

/// Lifetimes are seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Directives {
    pub max_age: Option<u64>,
    pub s_maxage: Option<u64>,
    pub stale_while_revalidate: Option<u64>,
    pub stale_if_error: Option<u64>,
    pub public: bool,
    pub private: bool,
    pub no_store: bool,
    pub no_cache: bool,
    pub must_revalidate: bool,
    pub must_understand: bool,
}

impl Directives {
    pub fn general(headers: &Headers) -> Self {
        Self::parse(headers.get("cache-control").unwrap_or_default())
    }

    pub fn targeted(headers: &Headers) -> Option<Self> {
        TARGETED
            .iter()
            .filter_map(|name| headers.get(name))
            .map(Self::parse)
            .find(|directives| *directives != Self::default())
    }

    pub fn parse(field: &str) -> Self {
        let mut directives = Self::default();
        let mut quoted = false;
        let members = field.split(|c| {
            quoted ^= c == '"';
            // A semicolon is malformed here, and must not hide a `private` behind it.
            matches!(c, ',' | ';') && !quoted
        });
        for member in members {
            let (name, value) = member.split_once('=').unwrap_or((member, ""));
            // A malformed lifetime counts as none left (§4.2.1). Surrogate-Control may add `+<stale seconds>`.
            let value = value.trim().trim_matches('"').split('+').next().and_then(digits);
            let seconds = |earlier: &mut Option<u64>| *earlier = earlier.or(Some(value.unwrap_or(0).min(1 << 31)));
            match name.trim().to_ascii_lowercase().as_str() {
                "max-age" => seconds(&mut directives.max_age),
                "s-maxage" => seconds(&mut directives.s_maxage),
                "stale-while-revalidate" => seconds(&mut directives.stale_while_revalidate),
                "stale-if-error" => seconds(&mut directives.stale_if_error),
                "public" => directives.public = true,
                // With or without a list of fields, these cover the whole response.
                "private" => directives.private = true,
                "no-cache" => directives.no_cache = true,
                "no-store" | "no-store-remote" => directives.no_store = true,
                "must-revalidate" | "proxy-revalidate" => directives.must_revalidate = true,
                "must-understand" => directives.must_understand = true,
                _ => {}
            }
        }
        directives
    }
}
