//! Purges of the origin cache. A webhook's delivery may hold the same request.

use crate::units::Revision;
use serde::{Deserialize, Serialize};

/// The origin's pages to purge. It names 1 to 1,000 paths, prefixes and tags, or everything.
#[derive(Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct PurgeRequest {
    /// Paths or URLs. Each covers all its hosts, queries and variants.
    pub paths: Vec<String>,
    pub prefixes: Vec<String>,
    /// Tags from the origin's `Surrogate-Key`, in any case.
    pub tags: Vec<String>,
    pub everything: bool,
    /// Limits `tags` and `everything` to the pages of this origin. A path has only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// Lets the old page be served while it is refreshed, and stand in for an origin that fails.
    pub soft: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Purged {
    /// The revision of the index that holds the purge.
    pub revision: Revision,
    /// Given if the purge names tags, and no stored page has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
