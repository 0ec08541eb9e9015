//! Everything that is stored in KV. What one release wrote, every later release must open:
//! `tests/fixtures/` holds each format's records.
//!
//! Readers ignore fields that they don't know. A change that is unsafe to ignore sets `min_reader`.

pub mod envelope;
pub mod index;
pub mod keys;
pub mod page;
pub mod pointer;
pub mod purge;
pub mod routes;
pub mod session;
pub mod settings;

use crate::ports::Fault;
use serde::{Deserialize, Serialize};

/// The format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// The fields that any record's metadata may have.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    pub format: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub min_reader: u32,
    /// Of a key that changes. Zero if it was written by hand.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: u64,
    /// The length of the metadata that did not fit, and stands in front of the value.
    #[serde(skip_serializing_if = "is_default")]
    pub front: u64,
}

impl Stamp {
    pub fn new(revision: u64) -> Self {
        Self { format: FORMAT, revision, ..Self::default() }
    }

    /// Metadata of some other shape is somebody's own, and says nothing.
    pub fn read(metadata: Option<&str>) -> Result<Self, Fault> {
        let stamp: Self = metadata.and_then(|json| crate::json::read(json).ok()).unwrap_or_default();
        check_reader(stamp.min_reader)?;
        Ok(stamp)
    }
}

pub fn check_reader(min_reader: u32) -> Result<(), Fault> {
    if min_reader > FORMAT {
        return Err(Fault(format!("a record needs format {min_reader} and this build reads {FORMAT}: upgrade it")));
    }
    Ok(())
}

/// A key that changes, and that isolates keep a parsed copy of.
pub trait Record: Sized + 'static {
    /// Whether an old copy is better than none while KV fails.
    const LAST_GOOD: bool = true;

    /// What a key that was never written means.
    fn absent() -> Self;
    fn parse(value: &[u8], metadata: Option<&str>) -> Result<Self, Fault>;
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
