//! Drafts: a list of files that is uploaded, and then previewed, scheduled or committed as one release.

use super::releases::Change;
use super::releases::Counts;
#[cfg(feature = "schema")]
use crate::constraints::*;
use crate::format::is_default;
use crate::format::keys::Digest;
use crate::format::routes::Routes;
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
    /// The folder that all its files are in. `_redirects` and `_headers` there are the source's own rules. A merge that
    /// names none keeps its source's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: Option<String>,
    /// The routes that the files were written for. None is served with less protection than the private ones give it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub routes: Option<Routes>,
    /// The paths of up to 16 scripts and styles that most pages load, most needed first. A location reads them ahead
    /// with a browser's first page. A merge keeps its source's instead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "schema", schemars(length(max = crate::limits::SHARED_ASSETS)))]
    pub shared_assets: Vec<String>,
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
    /// Up to 25 MiB, or 1 GiB with `chunks`.
    #[cfg_attr(feature = "schema", schemars(range(max = crate::limits::CHUNKED_FILE_BYTES)))]
    pub size: u64,
    /// Given if the file is to be uploaded in chunks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chunks: Option<ChunkList>,
    /// Any of Content-Type, Cache-Control, Content-Language and Content-Disposition.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Seconds>,
}

/// A file as chunks of one size, but for the last, which has what is left.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ChunkList {
    /// The tool uses 8 MiB.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = crate::limits::FILE_BYTES)))]
    pub size: u64,
    /// Of each chunk, in order.
    #[cfg_attr(feature = "schema", schemars(length(min = 1, max = crate::limits::FILE_CHUNKS)))]
    pub sha256: Vec<Digest>,
}

impl DraftFile {
    /// The hash and size of each of its chunks, in order. It has none if it is uploaded whole.
    pub fn chunks(&self) -> impl Iterator<Item = (Digest, u64)> {
        self.chunks.iter().flat_map(|list| {
            let size = |number: u64| list.size.min(self.size.saturating_sub(number.saturating_mul(list.size)));
            list.sha256.iter().copied().zip((0..).map(size))
        })
    }
}

/// What committing the files of this request would change, and what must be uploaded first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DraftPlan {
    /// Null after a dry run.
    pub draft: Option<String>,
    /// The paths to upload. What an earlier, unfinished draft uploaded is not missing.
    pub missing: Vec<String>,
    /// For each missing path that has chunks, the numbers of those to upload before it is assembled. The first is 0.
    /// Bytes that repeat are listed once.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub missing_chunks: BTreeMap<String, Vec<usize>>,
    /// Unchanged files in packs that are mostly unused. Uploading them again, with the missing ones, frees those packs.
    /// For a merge, they include live files that the draft does not list.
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
    /// The first 50 paths that the draft's `routes` protect, and the site's settings do not protect as well.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unprotected: Vec<String>,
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
    /// Applies only what the draft changed from its base. The default is what its schedule has, or else false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_newer: Option<bool>,
    /// With `keep_newer`, lets the draft win the paths that both it and a later release changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overwrite: bool,
    /// The answer is 412 if the draft's source has had a release since this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_release: Option<ReleaseId>,
    /// Goes ahead although files would lose protection, or the preview's link shows other files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// If false, assets that the release removes are withdrawn at once instead of staying for a day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_assets: Option<bool>,
    /// A settings document, to be saved in the same transaction. It needs `admin`, and cannot be scheduled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Option<String>,
    /// Replaces the draft's own, as `author` does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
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
    /// Sentences about what the editor may not have meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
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
    /// Sentences about what the editor may not have meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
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
    /// Its source's live release when it was opened, or when the first draft of its name was.
    #[serde(default)]
    pub base: ReleaseId,
    #[serde(default)]
    pub prefix: Option<String>,
    /// Whether its schedule follows the later releases of its source.
    #[serde(default)]
    pub keep_newer: bool,
    /// False if its schedule withdraws the assets that it removes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_assets: Option<bool>,
    /// The name of the token that opened it.
    #[serde(default)]
    pub actor: Option<String>,
}

/// What a draft would change if it went live now. The lists are one page of up to 1,000 changes, in path order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DraftReview {
    #[serde(flatten)]
    pub draft: ListedDraft,
    /// The newest release, to send as `if_release`.
    pub release: ReleaseId,
    /// Of all its changes, on every page.
    pub counts: Counts,
    /// Against what is live.
    pub changes: Vec<Change>,
    /// Those that a release since the base changed.
    pub undoes: Vec<Undone>,
    /// The paths among those that the draft changed too.
    pub conflicts: Vec<String>,
    /// The paths whose files would lose protection, and that its preview and schedule therefore leave out.
    pub withheld: Vec<String>,
    /// Asks for the next page. Null on the last.
    pub cursor: Option<String>,
}

/// Newer work that a draft would undo.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Undone {
    pub path: String,
    /// The release that last changed it, or the oldest one that is kept if that has gone.
    pub release: ReleaseId,
    pub message: Option<String>,
    pub author: Option<String>,
    pub actor: Option<String>,
}
