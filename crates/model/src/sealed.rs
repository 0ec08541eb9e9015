//! Headers from metadata, over the platform's buffers and streams: `kv_patterns::metadata` keeps a value together with
//! metadata of any length, and no body enters wasm memory. `format/envelope.rs` says what a body's metadata holds.

use crate::error::Fault;
use crate::ports::{Blob, Stored, Stream};
use kv_patterns::metadata;

/// The metadata and the value to put.
pub fn seal<B: Blob>(metadata: String, body: B) -> (String, B) {
    metadata::seal(metadata, body, |front, body| B::concat(&[B::copy_of(front), body]))
}

/// The metadata and the body of a value that was read.
pub async fn open<S: Stream<Blob: Blob>>(stored: Stored<S>) -> Result<(Vec<u8>, S), Fault> {
    let split = async |value: S, length| {
        let (front, body) = value.split(length).await?;
        Ok((front.to_vec(), body))
    };
    Ok(metadata::open(stored, split).await?)
}
