//! The body of `POST purge`, which a webhook's delivery may also hold.

use serde::{Deserialize, Serialize};

/// The origin's pages to purge. It names 1 to 1,000 paths, prefixes and tags, or everything.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PurgeRequest {
    /// Paths or URLs. Each covers all its hosts, queries and variants.
    pub paths: Vec<String>,
    pub prefixes: Vec<String>,
    /// Tags from the origin's `Surrogate-Key`, in any case.
    pub tags: Vec<String>,
    pub everything: bool,
    /// Lets the old page be served while it is refreshed, and stand in for an origin that fails.
    pub soft: bool,
}
