//! The settings and the config.

use crate::units::{Revision, Seconds};
use serde::{Deserialize, Serialize};

/// The revision that holds a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Saved {
    pub revision: Revision,
    /// Sentences about what the editor may not have meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The last 20 configs, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ConfigHistory {
    pub configs: Vec<KeptDocument>,
}

/// The last 20 settings, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SettingsHistory {
    pub settings: Vec<KeptDocument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct KeptDocument {
    pub revision: Revision,
    pub date: Seconds,
    pub size: u64,
    #[serde(default)]
    pub message: Option<String>,
    #[serde(default)]
    pub author: Option<String>,
    /// The name of the token that made the change. Null if an earlier build recorded it.
    #[serde(default)]
    pub actor: Option<String>,
}

impl Saved {
    pub fn at(revision: Revision) -> Self {
        Self { revision, warnings: Vec::new() }
    }
}

/// What putting a settings document would change.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SettingsComparison {
    /// The top-level settings whose values differ from the live ones, once defaults are filled in.
    pub differs: Vec<String>,
    /// For each other source, the first of its live files that would lose protection.
    pub exposes: Vec<ExposedFile>,
    /// The first 50 live paths that would gain protection.
    pub covers: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ExposedFile {
    pub source: String,
    /// Null if it is outside the token's source or prefix.
    pub path: Option<String>,
}
