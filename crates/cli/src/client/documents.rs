//! Stores the settings and the config.

use super::api::{Api, Body, Headers, Reply};
use anyhow::Result;

/// Replaces the document at `route`: with an `etag`, only if it is still the one that had it.
pub fn store(api: &Api, route: &str, text: &str, etag: Option<String>) -> Result<Reply> {
    let mut headers = Headers::from([("content-type".into(), "application/json".into())]);
    headers.extend(etag.map(|etag| ("if-match".into(), etag)));
    api.put(route, &headers, Body::Bytes(text.as_bytes()))
}
