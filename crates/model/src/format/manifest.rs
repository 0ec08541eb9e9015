//! A file that is stored in chunks. Its table names a manifest, and the manifest names the chunks.

use super::file::File;
use super::keys::{self, Digest, ObjectKind};
use crate::error::Fault;
use crate::json;
use crate::limits::FILE_CHUNKS;
use crate::ports::ByteRange;
use crate::units::Millis;
use serde::{Deserialize, Serialize};

/// The value of a manifest's key, as JSON. The file's headers are in that key's metadata.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// Of the whole file, as `size` is.
    pub sha256: Digest,
    pub size: u64,
    /// In the file's order. Bytes that repeat are the same chunk.
    pub chunks: Vec<Chunk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    pub sha256: Digest,
    pub size: u64,
    pub written: Millis,
}

/// Some or all of a chunk's bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Piece {
    pub chunk: Chunk,
    /// Counted from the start of the chunk. `None` is all of it.
    pub range: Option<ByteRange>,
}

impl Chunk {
    pub fn name(&self) -> String {
        ObjectKind::Chunk.name(&self.sha256.0)
    }

    pub fn key(&self) -> String {
        keys::body(&self.name(), self.written)
    }
}

impl Manifest {
    /// Fails unless the bytes are a manifest of `file`.
    pub fn parse(bytes: &[u8], file: &File) -> Result<Self, Fault> {
        let manifest: Self = json::read(bytes)?;
        let total = manifest.chunks.iter().try_fold(0, |total: u64, chunk| total.checked_add(chunk.size));
        let is_whole = total == Some(file.size) && manifest.chunks.len() <= FILE_CHUNKS;
        let is_right = is_whole && manifest.sha256 == file.sha256 && manifest.size == file.size;
        is_right.then_some(manifest).ok_or_else(|| Fault("a manifest is not that of its file".into()))
    }

    /// The pieces that make up a range of the file.
    pub fn pieces(&self, wanted: ByteRange) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut offset = 0;
        for &chunk in &self.chunks {
            let start = wanted.start.saturating_sub(offset);
            let end = (wanted.start + wanted.length).saturating_sub(offset).min(chunk.size);
            if start < end {
                let length = end - start;
                pieces.push(Piece { chunk, range: (length < chunk.size).then_some(ByteRange { start, length }) });
            }
            offset += chunk.size;
        }
        pieces
    }
}
