//! Files, one at a time and as a list.

use crate::format::keys::Digest;
use crate::units::{ReleaseId, Seconds, Version};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One page of the live files, in path order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileList {
    pub release: ReleaseId,
    pub files: Vec<ListedFile>,
    /// Asks for the next page. Null on the last.
    pub cursor: Option<String>,
    /// The prefix of each source that has one.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prefixes: BTreeMap<String, String>,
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
    /// Sentences about what the editor may not have meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileDeleted {
    pub release: ReleaseId,
    /// Sentences about what the editor may not have meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The kept releases that changed one path, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FileHistory {
    pub path: String,
    pub history: Vec<FileEvent>,
    /// The file in the newest kept release that is older than every change listed.
    #[serde(default)]
    pub before: Option<EarlierFile>,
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
    /// When that version expires, if it does. It cannot be restored afterwards.
    #[serde(default)]
    pub expires: Option<Seconds>,
    pub message: Option<String>,
    pub author: Option<String>,
    /// The name of the token that made the change. Null if an earlier build recorded it.
    #[serde(default)]
    pub actor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EarlierFile {
    pub release: ReleaseId,
    pub version: Version,
    pub size: u64,
    pub sha256: Digest,
    pub expires: Option<Seconds>,
}
