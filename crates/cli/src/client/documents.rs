//! Stores and compares the settings and the config.

use super::api::{Api, Body, Headers, Reply, escape};
use crate::json::Object;
use anyhow::Result;
use newsstand_model::api::documents::SettingsComparison;

/// Replaces the document at `route`: with an `etag`, only if it is still the one that had it.
pub fn store(api: &Api, route: &str, text: &str, etag: Option<String>) -> Result<Reply> {
    let mut headers = Headers::from([("content-type".into(), "application/json".into())]);
    headers.extend(etag.map(|etag| ("if-match".into(), etag)));
    api.put(route, &headers, Body::Bytes(text.as_bytes()))
}

/// What these settings would change. Its `exposes` leaves out the files of `source`.
pub fn compare_settings(api: &Api, settings: &Object, source: Option<&str>) -> Result<SettingsComparison> {
    let query = source.map(|source| format!("?source={}", escape(source))).unwrap_or_default();
    api.post(&format!("settings/compare{query}"), settings)?.parse()
}
