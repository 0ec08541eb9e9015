//! The KV metadata of a body that is stored under a key of its own, with its headers: see `kv_patterns::metadata`.

use super::{is_default, keys::Digest};
use crate::units::{Seconds, Version};
use kv_patterns::metadata::Fields;
use newsstand_http::headers::Headers;
use serde::Serialize;

/// The metadata of a blob, a pack or a versioned value. One written by hand may have any of it, or none.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Envelope {
    pub format: u32,
    pub headers: Headers,
    pub size: Option<u64>,
    pub sha256: Option<Digest>,
    pub date: Option<Seconds>,
    /// Of a versioned value. A file's is in its table.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Seconds>,
    /// Of a versioned value: a digest of the private routes that it was published under.
    #[serde(skip_serializing_if = "is_default")]
    pub guard: Option<String>,
}

/// It holds the version, because a new one may differ only in its headers, and one written by hand has no hash.
pub fn etag(version: Version, sha256: Option<Digest>) -> String {
    match sha256 {
        Some(sha256) => ["\"v", &version.0.to_string(), "-", &sha256.short(12), "\""].concat(),
        None => format!("\"{version}\""),
    }
}

impl Envelope {
    /// Reads each field on its own, so that one of the wrong type does not hide the others.
    pub fn parse(metadata: &[u8]) -> Self {
        let fields = Fields::parse_bytes(metadata);
        Self {
            format: fields.get("format").unwrap_or(0),
            headers: Headers(fields.headers()),
            size: fields.size(),
            sha256: fields.get("sha256"),
            date: fields.get("date"),
            expires: fields.get("expires"),
            guard: fields.get("guard"),
        }
    }
}
