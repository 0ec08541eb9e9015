//! Drafts: a list of files that is uploaded, and then previewed, scheduled or committed as one release.

use super::releases::Counts;
#[cfg(feature = "schema")]
use crate::constraints::*;
use crate::format::is_default;
use crate::format::keys::Digest;
use crate::units::{ReleaseId, Seconds};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Files by path.
pub type DraftFiles = BTreeMap<String, DraftFile>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewDraft {
    /// Up to 25,000 files, by path. With `more`, these are the first in byte order of their paths.
    #[cfg_attr(feature = "schema", schemars(extend("maxProperties" = crate::limits::PART_FILES)))]
    pub files: DraftFiles,
    /// Whose files the draft replaces. The default is `site`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(pattern(NAME), extend("default" = crate::format::index::SITE)))]
    pub source: Option<String>,
    /// Adds and replaces files, but removes none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub merge: Option<bool>,
    /// Reports what would happen, and keeps nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: Option<bool>,
    /// More files follow, in parts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
    /// Replaces any open draft of this name, and keeps its preview link.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(pattern(NAME)))]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
}

/// More of a draft's files. Every path comes after those of the parts before it, in byte order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DraftPart {
    #[cfg_attr(feature = "schema", schemars(extend("maxProperties" = crate::limits::PART_FILES)))]
    pub files: DraftFiles,
    /// Another part follows.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DraftFile {
    pub sha256: Digest,
    #[cfg_attr(feature = "schema", schemars(range(max = crate::limits::FILE_BYTES)))]
    pub size: u64,
    /// Any of Content-Type, Cache-Control, Content-Language and Content-Disposition.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Seconds>,
}

/// What committing the files of this request would change, and what must be uploaded first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DraftPlan {
    /// Null after a dry run.
    pub draft: Option<String>,
    /// The paths to upload. What an earlier, unfinished draft uploaded is not missing.
    pub missing: Vec<String>,
    /// Unchanged files in packs that are mostly unused. Uploading them again, with the missing ones, frees those packs.
    #[serde(default)]
    pub movable: Vec<String>,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    /// The first 25,000. `counts` has the full number.
    pub removed: Vec<String>,
    #[serde(default)]
    pub counts: Counts,
    /// The KV writes of uploading the missing files singly, and then committing.
    pub writes_needed: u64,
    /// The KV writes of the commit alone. Null until the last part.
    #[serde(default)]
    pub commit_writes: Option<u64>,
    /// Null on the paid plan.
    pub writes_left: Option<u64>,
}

/// One file of a pack. A pack is sent as a JSON list of these, a line feed, and then the files' bytes in that order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PackedFile {
    pub path: String,
    /// How many of the pack's bytes are this file's.
    pub length: u32,
    /// Whether those bytes are the file as one gzip member, rather than as it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gzip: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Commit {
    /// When the release goes live, up to a year ahead. The default is now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<Seconds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Committed {
    /// The new release. It is the current one if nothing changed, or if the draft is scheduled.
    pub release: ReleaseId,
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    /// When a scheduled draft goes live.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<Seconds>,
    /// Given if `at` is less than 90 s ahead: a location may switch as late as this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub everywhere_by: Option<Seconds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Discarded {
    /// Given if the draft was scheduled less than 90 s ahead: a location may show it until this time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub everywhere_by: Option<Seconds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Preview {
    /// A signed link that sets the preview's cookie.
    pub url: String,
}

/// The open and scheduled drafts, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DraftList {
    pub drafts: Vec<ListedDraft>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ListedDraft {
    pub draft: String,
    pub name: Option<String>,
    pub source: String,
    pub merge: bool,
    pub files: u64,
    pub opened: Seconds,
    pub message: Option<String>,
    pub author: Option<String>,
    /// Whether it has a preview link.
    pub previewed: bool,
    /// When it goes live, if it is scheduled.
    pub at: Option<Seconds>,
}
