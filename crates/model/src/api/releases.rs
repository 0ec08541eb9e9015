//! Releases, and going back to an earlier one.

#[cfg(feature = "schema")]
use crate::constraints::*;
use crate::format::is_default;
use crate::units::{ReleaseId, Revision, Seconds, Version};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReleaseList {
    /// The newest release of any source.
    pub release: ReleaseId,
    /// Newest first.
    pub releases: Vec<Release>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Release {
    pub release: ReleaseId,
    pub source: String,
    pub date: Seconds,
    pub kind: ReleaseKind,
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
    /// The first 50.
    pub changes: Vec<Change>,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default)]
    pub author: Option<String>,
    /// The release that a rollback went back to.
    #[serde(default)]
    pub restored: Option<ReleaseId>,
    /// The name of the token that made the change. Null if an earlier build recorded it.
    #[serde(default)]
    pub actor: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ReleaseKind {
    Publish,
    Put,
    Delete,
    Rollback,
    Adopt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Change {
    pub path: String,
    pub change: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

/// How many files a change adds, changes and removes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Counts {
    pub added: u64,
    pub changed: u64,
    pub removed: u64,
}

impl Counts {
    pub fn count(&mut self, change: ChangeKind) {
        *match change {
            ChangeKind::Added => &mut self.added,
            ChangeKind::Changed => &mut self.changed,
            ChangeKind::Removed => &mut self.removed,
        } += 1;
    }

    pub fn total(&self) -> u64 {
        self.added + self.changed + self.removed
    }
}

/// One page of the differences between two releases, in path order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ChangeList {
    pub changes: Vec<Change>,
    /// Asks for the next page. Null on the last.
    pub cursor: Option<String>,
}

/// Give one of `release`, `versioned` with `version`, `config` or `settings`. Only `release` takes `paths`,
/// `if_release` and `keep_assets`. A config and settings take no `force`, and a versioned value takes no `message` or `author`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("oneOf" = [given("release"), given("versioned"), given("config"), given("settings")])))]
#[cfg_attr(feature = "schema", schemars(extend("if" = given("versioned"), "then" = given("version"), "else" = absent("version"))))]
#[serde(deny_unknown_fields)]
pub struct Rollback {
    #[serde(default, skip_serializing_if = "is_default")]
    pub release: Option<ReleaseId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub versioned: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub config: Option<Revision>,
    /// A revision from the history of the settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Option<Revision>,
    /// Restores these paths alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paths: Option<Vec<String>>,
    /// The answer is 412 if the release's source has had a release since this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub if_release: Option<ReleaseId>,
    /// If false, assets that the rollback removes are withdrawn at once instead of staying for a day.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_assets: Option<bool>,
    /// Also restores content that was only ever private, and would now be public.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RolledBack {
    /// The newest release.
    pub release: ReleaseId,
    /// The live version, after a versioned value's rollback.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<Version>,
    /// The new revision, after a rollback of the config or the settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: Option<Revision>,
    /// Sentences about what the editor may not have meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
