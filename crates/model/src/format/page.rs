//! The origin cache's records: a stored response, and the list of those that outlived a purge unchanged.

use super::is_default;
use super::keys::{self, Digest};
use crate::units::Millis;
use kv_patterns::module_cache::{Key, Record};
use newsstand_http::headers::Headers;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The metadata of `cache:<hash>`, whose value is the response's body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub format: u32,
    pub status: u16,
    /// Its tags and its `Vary` are among these.
    pub headers: Headers,
    /// The hash of the body. A body that is too large for KV is not hashed, and this is a random name for it.
    pub sha256: Digest,
    /// The size of the body. Earlier builds did not record it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: Option<u64>,
    /// When the fetch began.
    pub began: Millis,
    /// When its headers arrived.
    pub received: Millis,
    /// Every purge with a revision up to this one was made before the fetch began.
    pub as_of: u64,
    /// A digest of the request headers that it varies on. Empty if there are none.
    pub variant: String,
    /// Whether the request that fetched it had an `Origin` header.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cors: bool,
}

pub const CONFIRMATIONS: Key<Confirmations> = Key::fixed(keys::CONFIRMATIONS);

/// The pages that were fetched again after a purge, and had not changed. Each entry stays true, so a lagging or lost
/// copy of this record costs only fetches.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Confirmations {
    /// For each response's fingerprint, the `as_of` of the latest fetch that gave it.
    pub pages: BTreeMap<String, u64>,
}

impl Record for Confirmations {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], _: Option<&str>) -> kv_patterns::Result<Self> {
        Ok(crate::json::read(value)?)
    }
}
