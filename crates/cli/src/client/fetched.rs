//! A stored body that has been read. One that is too large for a KV value is kept on disk.

use anyhow::{Context, Result};
use newsstand_model::format::keys::Digest;
use newsstand_model::limits::FILE_BYTES;
use sha2::{Digest as _, Sha256};
use std::io::{self, Seek};
use tempfile::{SpooledData, SpooledTempFile};

pub struct Fetched {
    pub sha256: Digest,
    pub size: u64,
    /// At its first byte.
    data: SpooledData,
}

impl Fetched {
    /// Somewhere to write a body as it arrives.
    pub fn spool() -> SpooledTempFile {
        SpooledTempFile::new(FILE_BYTES as usize)
    }

    pub fn new(mut spool: SpooledTempFile) -> Result<Self> {
        let mut hasher = Sha256::new();
        spool.rewind()?;
        let size = io::copy(&mut spool, &mut hasher).context("Cannot read a temporary file")?;
        spool.rewind()?;
        Ok(Self { sha256: Digest(hasher.finalize().into()), size, data: spool.into_inner() })
    }

    /// `None` if it is on disk.
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.data {
            SpooledData::InMemory(bytes) => Some(bytes.get_ref()),
            SpooledData::OnDisk(_) => None,
        }
    }

    pub fn into_reader(self) -> Box<dyn io::Read> {
        match self.data {
            SpooledData::InMemory(bytes) => Box::new(bytes),
            SpooledData::OnDisk(file) => Box::new(file),
        }
    }
}
