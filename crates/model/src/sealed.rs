//! A value together with metadata of any length, over the platform's buffers and streams.

use crate::error::Fault;
use crate::ports::{Blob, Stored, Stream};
use kv_patterns::metadata::{self, Fields};

/// The metadata and the value to put. Metadata that KV has no room for goes in front of the value.
pub fn seal<B: Blob>(metadata: String, body: B) -> (String, B) {
    match metadata::fit(metadata) {
        (metadata, front) if front.is_empty() => (metadata, body),
        (metadata, front) => (metadata, B::concat(&[B::copy_of(&front), body])),
    }
}

/// Undoes [`seal`].
pub async fn open<S: Stream<Blob: Blob>>(stored: Stored<S>) -> Result<(Vec<u8>, S), Fault> {
    match Fields::parse(stored.metadata.as_deref()).front()? {
        0 => Ok((stored.metadata.unwrap_or_default().into(), stored.value)),
        front => stored.value.split(front).await.map(|(front, rest)| (front.to_vec(), rest)),
    }
}
