//! Files, one at a time and as a list.

use crate::format::keys::Digest;
use crate::units::{ReleaseId, Seconds, Version};
use serde::{Deserialize, Serialize};

/// One page of the live files, in path order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileList {
    pub release: ReleaseId,
    pub files: Vec<ListedFile>,
    /// Asks for the next page. Null on the last.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ListedFile {
    pub path: String,
    pub version: Version,
    pub size: u64,
    pub sha256: Digest,
    pub source: String,
    pub expires: Option<Seconds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FilePut {
    pub release: ReleaseId,
    pub version: Version,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileDeleted {
    pub release: ReleaseId,
}

/// The kept releases that changed one path, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileHistory {
    pub path: String,
    pub history: Vec<FileEvent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileEvent {
    pub release: ReleaseId,
    pub source: String,
    pub date: Seconds,
    pub change: super::releases::ChangeKind,
    /// Null if the release removed the file, as are `size` and `sha256`.
    pub version: Option<Version>,
    pub size: Option<u64>,
    pub sha256: Option<Digest>,
    pub message: Option<String>,
    pub author: Option<String>,
}
