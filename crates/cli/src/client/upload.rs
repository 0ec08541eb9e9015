//! Files on this machine, as the Worker is told of them.

use super::api::Headers;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// What the Worker is told of a file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub sha256: String,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    pub headers: Headers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<u64>,
}

pub struct Upload {
    pub entry: Entry,
    pub file: PathBuf,
}

/// By path on the site.
pub type Files = BTreeMap<String, Upload>;
