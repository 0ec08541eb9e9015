//! The headers that a response is sent on with, for browsers and for caches in front.

use super::directives::{Directives, TARGETED};
use super::{policy, proxy};
use newsstand_http::cache_status::{Bypass, How, Provenance};
use newsstand_http::headers::{EDGE_CACHE_CONTROL, Headers};
use newsstand_model::format::index::Index;

/// Adds to the origin's own headers.
pub fn describe(headers: &mut Headers, provenance: Provenance) {
    if let Provenance::Cached { age, .. } = provenance {
        headers.set("age", age.to_string());
    }
    if proxy::is_encoded(headers) && !headers.list("vary").any(|name| name.eq_ignore_ascii_case("accept-encoding")) {
        headers.append("vary", "Accept-Encoding");
    }
}

/// Sets the `headers` of the routes that match `path`. They can let caches keep only a public, successful response.
pub fn set_route_headers(headers: &mut Headers, status: u16, provenance: Provenance, index: &Index, path: &str) {
    let mut routed = index.settings.routes.headers(path).peekable();
    if routed.peek().is_none() {
        return;
    }
    let is_public = match provenance {
        Provenance::Passed(reason) => {
            matches!(reason, Bypass::NoLifetime | Bypass::TooLarge | Bypass::Busy | Bypass::Tags)
        }
        Provenance::Cached { how, .. } => how != How::OriginFailed,
        _ => true,
    };
    let may_keep = is_public && status < 400 && !headers.has("set-cookie");
    let forbids_storing = Directives::general(headers).no_store;
    for (name, value) in routed {
        let name = name.to_ascii_lowercase();
        let is_about_caching = name == "cache-control" || name == "expires" || TARGETED.contains(&name.as_str());
        let Directives { private, no_store, .. } = Directives::parse(value);
        if name == "vary" {
            // Replacing the response's own list would let a cache mix its variants.
            headers.append(&name, value);
        } else if may_keep || !is_about_caching || no_store || (private && !forbids_storing) {
            headers.set(&name, value);
        }
    }
}

/// Keeps a response out of other caches if it may be personal, or stands in for a failed origin.
pub fn restrict(headers: &mut Headers, provenance: Provenance, index: &Index) {
    if index.settings.edge.workers_cache {
        // Workers Cache keys on neither of the headers that make a request personal.
        headers.append("vary", "Cookie, Authorization");
        // It reads tags from this header alone.
        if headers.has("surrogate-key") && !policy::has_too_many_tags(headers) {
            headers.set("cache-tag", policy::tags(headers).join(","));
        }
    }
    // It may have been purged, and a cache in front would keep it after the last purge there.
    if matches!(provenance, Provenance::Cached { how: How::OriginFailed, .. }) {
        headers.remove(&[EDGE_CACHE_CONTROL, "cdn-cache-control", "expires"]);
        headers
            .set("cache-control", if Directives::general(headers).private { "private, no-store" } else { "no-store" });
    }
    let may_be_personal =
        matches!(provenance, Provenance::Passed(reason) if !matches!(reason, Bypass::TooLarge | Bypass::Busy));
    if may_be_personal || headers.has("set-cookie") {
        headers.set_default("cache-control", "private, no-cache");
        headers.set(EDGE_CACHE_CONTROL, "no-store");
    }
}
