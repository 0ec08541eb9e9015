//! A file that is too large for one KV value goes in chunks. The Worker says which of them it lacks, so an upload that
//! was stopped carries on, and a file that changed in one place costs one chunk.

use super::transfer;
use super::upload::Upload;
use anyhow::{Context, Result};
use newsstand_model::api::drafts::ChunkList;
use newsstand_model::format::keys::Digest;
use newsstand_model::limits::FILE_BYTES;
use rayon::prelude::*;
use sha2::{Digest as _, Sha256};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

/// A smaller chunk costs more KV writes and reads. A larger one makes a range read more that it does not need.
pub const CHUNK_BYTES: u64 = 8 << 20;

pub fn is_chunked(upload: &Upload) -> bool {
    upload.size > FILE_BYTES
}

/// What a draft must say of a file's chunks. `None` if it goes whole.
pub fn list(upload: &Upload) -> Result<Option<ChunkList>> {
    if !is_chunked(upload) {
        return Ok(None);
    }
    let count = upload.size.div_ceil(CHUNK_BYTES) as usize;
    let progress = transfer::progress("Hashing", count, "chunks")?;
    let digest = |number| {
        let mut hasher = Sha256::new();
        copy(upload, number, &mut hasher)?;
        progress.inc(1);
        Ok(Digest(hasher.finalize().into()))
    };
    let sha256 = (0..count).into_par_iter().map(digest).collect::<Result<_>>()?;
    Ok(Some(ChunkList { size: CHUNK_BYTES, sha256 }))
}

pub fn size(upload: &Upload, number: usize) -> u64 {
    upload.size.saturating_sub(number as u64 * CHUNK_BYTES).min(CHUNK_BYTES)
}

pub fn read(upload: &Upload, number: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size(upload, number) as usize);
    copy(upload, number, &mut bytes)?;
    Ok(bytes)
}

fn copy(upload: &Upload, number: usize, to: &mut impl io::Write) -> Result<u64> {
    let path = upload.file();
    let copied = File::open(&path).and_then(|mut file| {
        file.seek(SeekFrom::Start(number as u64 * CHUNK_BYTES))?;
        io::copy(&mut file.take(size(upload, number)), to)
    });
    copied.with_context(|| format!("Cannot read {}", path.display()))
}
