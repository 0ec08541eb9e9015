//! Pattern 3, the manual index key: one value that lists every path, so that nothing calls `list()` and a
//! 404 costs no read. KV orders nothing across keys, so all that must agree is in here too.

use super::keys::{self, Digest};
use super::{check_reader, is_default, purge::Mark, settings::Settings};
use crate::json;
use crate::ports::Millis;
use crate::web::{header_rules::HeaderRules, redirects::Redirects};
use kv_patterns::{module_cache::Record, versioned::Previous};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const HEADERS_FILE: &str = "/_headers";
pub const REDIRECTS_FILE: &str = "/_redirects";
/// The source of a draft that names none.
pub const SITE: &str = "site";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_reader: u32,
    pub revision: u64,
    #[serde(default)]
    pub release: u64,
    #[serde(default)]
    pub settings: Settings,
    #[serde(default)]
    pub redirects: Redirects,
    #[serde(default)]
    pub headers: HeaderRules,
    /// Oldest first.
    #[serde(default)]
    pub purges: Vec<Mark>,
    #[serde(default)]
    pub versioned: BTreeMap<String, Name>,
    #[serde(default, deserialize_with = "json::sorted_map")]
    pub files: BTreeMap<String, File>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Name {
    /// A version that was published under other private routes than this index has, and may be served anyway.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<String>,
}

/// Times here are Unix seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub version: u64,
    pub sha256: Digest,
    pub size: u64,
    /// When this version went live.
    pub since: u64,
    /// A digest of its stored headers, unless it has none but those of its extension.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: String,
    /// Absent for [`SITE`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<u64>,
    /// No longer in the release, and served until it `expires` for the pages that are still open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous: Vec<Previous>,
}

impl File {
    pub fn id(&self) -> String {
        keys::file_id(self.version, &self.sha256)
    }

    pub fn key(&self, path: &str) -> String {
        keys::file(path, &self.id())
    }

    pub fn source(&self) -> &str {
        self.source.as_deref().unwrap_or(SITE)
    }

    pub fn is_served(&self, now: Millis) -> bool {
        self.expires.is_none_or(|expires| now / 1000 < expires)
    }

    pub fn is_live(&self, now: Millis) -> bool {
        !self.dropped && self.is_served(now)
    }
}

impl Index {
    /// The file that visitors get at exactly this path.
    pub fn file(&self, path: &str, now: Millis) -> Option<&File> {
        self.files.get(path).filter(|file| file.is_served(now) && !is_rules_file(path))
    }
}

/// Whether a Unix second is ahead, by less than a century. A ttl or a time in milliseconds is not.
pub fn is_expiry(expires: u64, now: Millis) -> bool {
    (1..100 * 365 * 86_400).contains(&expires.saturating_sub(now / 1000))
}

/// Whether the file is compiled into the index instead of being served.
pub fn is_rules_file(path: &str) -> bool {
    path == HEADERS_FILE || path == REDIRECTS_FILE
}

impl Record for Index {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], _: Option<&str>) -> kv_patterns::Result<Self> {
        let index: Self = json::read(value)?;
        check_reader(index.min_reader)?;
        Ok(index)
    }
}
