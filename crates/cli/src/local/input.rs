//! The one file that `put` reads. It may be standard input or a pipe, which can be read only once.

use super::disk;
use anyhow::{Context, Result};
use newsstand_model::limits::{CHUNKED_FILE_BYTES, FILE_BYTES};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use tempfile::{NamedTempFile, TempPath};

pub enum Input {
    /// It fits one request.
    Small(Vec<u8>),
    Large(OnDisk),
}

/// Bytes that can be read again, as a draft's must be.
pub enum OnDisk {
    Original(PathBuf),
    Copy(TempPath),
}

impl Input {
    pub fn read(file: &Path) -> Result<Self> {
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file() && file != Path::new("-"));
        if let Some(size) = metadata.map(|metadata| metadata.len()).filter(|size| *size > FILE_BYTES) {
            disk::check_size(file, size, CHUNKED_FILE_BYTES)?;
            return Ok(Self::Large(OnDisk::Original(file.into())));
        }
        let mut reader = disk::open(file)?.take(CHUNKED_FILE_BYTES + 1);
        let mut first = Vec::new();
        let outcome = reader.by_ref().take(FILE_BYTES + 1).read_to_end(&mut first);
        outcome.with_context(|| format!("Cannot read {}", file.display()))?;
        if first.len() as u64 <= FILE_BYTES {
            return Ok(Self::Small(first));
        }
        let copy = OnDisk::copy_of(first.chain(reader))?;
        disk::check_size(file, copy.path().metadata()?.len(), CHUNKED_FILE_BYTES)?;
        Ok(Self::Large(copy))
    }

    pub fn on_disk(self) -> Result<OnDisk> {
        match self {
            Self::Small(bytes) => OnDisk::copy_of(bytes.as_slice()),
            Self::Large(on_disk) => Ok(on_disk),
        }
    }
}

impl OnDisk {
    fn copy_of(mut bytes: impl Read) -> Result<Self> {
        let mut copy = NamedTempFile::new().context("Cannot make a temporary file")?;
        io::copy(&mut bytes, &mut copy).context("Cannot copy the input to a temporary file")?;
        Ok(Self::Copy(copy.into_temp_path()))
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Original(path) => path,
            Self::Copy(path) => path,
        }
    }
}
