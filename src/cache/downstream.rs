//! The headers that an origin's response is sent on with, for browsers and for caches in front.

use super::policy;
use crate::format::index::Index;
use crate::web::cache_status::{Bypass, Provenance};
use crate::web::headers::{EDGE_CACHE_CONTROL, Headers};

/// Adds to the origin's own headers.
pub fn describe(headers: &mut Headers, provenance: Provenance) {
    if let Provenance::Cached { age, .. } = provenance {
        headers.set("age", age.to_string());
    }
}

/// Keeps a response that may be personal out of shared caches.
pub fn restrict(headers: &mut Headers, provenance: Provenance, index: &Index) {
    if index.settings.edge.workers_cache {
        // Workers Cache keys on neither of the headers that make a request personal.
        headers.append("vary", "Cookie, Authorization");
        // It reads tags from this header alone.
        if headers.has("surrogate-key") {
            headers.set("cache-tag", policy::tags(headers).join(","));
        }
    }
    if matches!(provenance, Provenance::Passed(reason) if reason != Bypass::TooLarge) {
        headers.set_default("cache-control", "private, no-cache");
        headers.set(EDGE_CACHE_CONTROL, "no-store");
    }
}
