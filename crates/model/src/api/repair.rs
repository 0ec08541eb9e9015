//! Comparing KV with the Writer's records.

use crate::format::is_default;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Repair {
    /// Mends what it finds, instead of only reporting it.
    pub apply: bool,
    /// Also reads and hashes the bodies, up to 200 in each request.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verify: bool,
    /// First takes over an index that this Writer did not write, as new releases.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// Continues a verification. It goes with `verify`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Findings {
    /// Files and versions whose bodies are absent or damaged. They must be published again.
    pub missing: Vec<MissingBody>,
    /// Keys of newsstand's own kinds that nothing names.
    pub orphaned: Vec<String>,
    /// Keys that are absent, damaged or out of date, and that the Writer can write again from its records.
    #[serde(default)]
    pub damaged: Vec<String>,
    /// Whether `index` is among those.
    pub index_stale: bool,
    pub applied: bool,
    /// Whether another Writer's index was adopted.
    #[serde(default)]
    pub adopted: bool,
    /// Continues the verification. Null once it is complete.
    #[serde(default)]
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MissingBody {
    /// A live file's path, or a versioned name. For a body that only the history needs, it is the key.
    pub path: String,
    pub key: String,
}
