//! Pattern 4, headers from metadata: a value's headers are stored as its KV metadata, so one read gives
//! both, and one version's bytes can never be sent with another's headers.

use super::{FORMAT, Stamp, is_default, keys::Digest};
use crate::json;
use crate::ports::{Blob, Fault, Platform, Stored, Stream};
use crate::web::headers::Headers;
use serde::{Deserialize, Serialize};

/// The headers that an editor may store with a body.
pub const STORED_HEADERS: [&str; 4] = ["cache-control", "content-disposition", "content-language", "content-type"];

const METADATA_BYTES: usize = 1024;
const FRONT_BYTES: u64 = 256 << 10;

/// The metadata of a file or a versioned value. One written by hand may have any of it, or none.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Envelope {
    pub format: u32,
    pub headers: Headers,
    pub size: Option<u64>,
    pub sha256: Option<Digest>,
    pub version: u64,
    /// Unix seconds, as is `expires`.
    pub date: Option<u64>,
    /// Of a versioned value. A file's is in the index.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<u64>,
    /// Of a versioned value: a digest of the private routes that it was published under.
    #[serde(skip_serializing_if = "is_default")]
    pub guard: Option<String>,
    #[serde(rename = "contentType", skip_serializing)]
    pub content_type: Option<String>,
}

/// It holds the version, because a new one may differ only in its headers, and one written by hand has no hash.
pub fn etag(version: u64, sha256: Option<Digest>) -> String {
    format!("\"v{version}{}\"", sha256.map(|sha256| format!("-{}", sha256.short(12))).unwrap_or_default())
}

/// The metadata and the value to put. Metadata that KV has no room for goes in front of the value.
pub fn seal<B: Blob>(metadata: String, body: B) -> (String, B) {
    if metadata.len() <= METADATA_BYTES {
        return (metadata, body);
    }
    let stamp = Stamp { format: FORMAT, front: metadata.len() as u64, ..Stamp::default() };
    (json::write(&stamp), body.behind(metadata.as_bytes()))
}

/// Undoes [`seal`].
pub async fn open<P: Platform>(stored: Stored<P>) -> Result<(Vec<u8>, P::Stream), Fault> {
    match Stamp::read(stored.metadata.as_deref())?.front {
        0 => Ok((stored.metadata.unwrap_or_default().into(), stored.value)),
        front if front > FRONT_BYTES => Err(Fault("a value's headers are too long".into())),
        front => stored.value.split(front).await.map(|(front, rest)| (front.to_vec(), rest)),
    }
}
