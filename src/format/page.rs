//! `cache:<hash>`: an origin's response. This is its metadata, and the value is its body, decoded.

use super::keys::Digest;
use crate::ports::Millis;
use crate::web::headers::Headers;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub format: u32,
    pub status: u16,
    /// Its tags and its `Vary` are among these.
    pub headers: Headers,
    pub sha256: Digest,
    /// When the fetch began.
    pub began: Millis,
    /// When its headers arrived.
    pub received: Millis,
    /// Every purge with a revision up to this one was made before the fetch began.
    pub as_of: u64,
    /// A digest of the request headers that it varies on. Empty if there are none.
    pub variant: String,
}
