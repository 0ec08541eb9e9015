//! The deployment's health.

use crate::format::settings::Plan;
use crate::format::token::Grant;
use crate::units::{ReleaseId, Revision, Seconds};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Status {
    /// The version, and a digest of the sources.
    #[serde(default)]
    pub build: String,
    /// The storage format that this build writes.
    pub format: u32,
    /// False if a write or a purge is failing, a secret is missing, or KV has an index that this Worker did not write.
    pub healthy: bool,
    pub plan: Plan,
    pub release: ReleaseId,
    /// The index's revision.
    pub revision: Revision,
    pub files: u64,
    /// The KV writes that publishing has left today. Null on the paid plan.
    pub writes_left: Option<u64>,
    /// Seconds until the last change holds everywhere. Null while its write is pending.
    pub window_s: Option<u64>,
    pub pending_writes: Vec<PendingWrite>,
    pub pending_purges: Vec<PendingPurge>,
    pub missing_secrets: Vec<String>,
    /// Sentences about anything that needs attention.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Soonest first.
    #[serde(default)]
    pub scheduled: Vec<ScheduledRelease>,
    #[serde(default)]
    pub memory: Memory,
    /// What the caller's token may do.
    #[serde(default)]
    pub token: Option<Grant>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PendingWrite {
    pub key: String,
    pub failures: u32,
    pub error: Option<String>,
    pub retry_in_s: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PendingPurge {
    pub target: String,
    pub waiting: u64,
    pub failures: u32,
    pub error: Option<String>,
    pub retry_in_s: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ScheduledRelease {
    pub draft: String,
    pub name: Option<String>,
    pub source: String,
    pub at: Seconds,
}

/// Bytes that are held by the isolate that answered, and by the Writer's wasm.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Memory {
    /// The isolate's wasm memory.
    pub wasm: u64,
    /// Published content in the isolate's cache.
    pub bodies: u64,
    /// The origin's pages in the isolate's cache.
    pub pages: u64,
    /// The Writer's wasm memory.
    #[serde(default)]
    pub writer: u64,
}
