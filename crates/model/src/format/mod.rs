//! Everything that is stored in KV. What one release wrote, every later release must open:
//! `tests/fixtures/` holds each format's records.
//!
//! Readers ignore fields that they don't know. A change that is unsafe to ignore sets `min_reader`.

pub mod config;
pub mod envelope;
pub mod file;
pub mod guard;
pub mod index;
pub mod index_v1;
pub mod index_v2;
pub mod keys;
pub mod login;
pub mod manifest;
pub mod page;
pub mod purge;
pub mod routes;
pub mod rules;
pub mod session;
pub mod settings;
pub mod stored_headers;
pub mod table;
pub mod takedown;
pub mod token;

use crate::error::Fault;
use crate::units::Revision;
use kv_patterns::metadata::Fields;
use serde::Serialize;

/// The format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 3;

/// The fields that any record's metadata may have.
#[derive(Debug, Default, Serialize)]
pub struct RecordMetadata {
    pub format: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub min_reader: u32,
    /// Of a key that changes. Zero if it was written by hand.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Revision,
    /// Of `index`: the id of the Writer that wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub writer: Option<String>,
}

impl RecordMetadata {
    pub fn new(revision: Revision) -> Self {
        Self { format: FORMAT, revision, ..Self::default() }
    }
}

/// Refuses a value whose metadata says that only a later build can read it.
pub fn check_metadata(metadata: Option<&str>) -> Result<(), Fault> {
    let marked = metadata.filter(|json| json.contains("min_reader"));
    check_reader(Fields::parse(marked).get("min_reader").unwrap_or(0))
}

pub fn check_reader(min_reader: u32) -> Result<(), Fault> {
    if min_reader > FORMAT {
        return Err(Fault(format!("a record needs format {min_reader} and this build reads {FORMAT}: upgrade it")));
    }
    Ok(())
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
