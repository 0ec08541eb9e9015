//! The settings and the config.

use crate::units::{Revision, Seconds};
use serde::{Deserialize, Serialize};

/// The revision that holds a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Saved {
    pub revision: Revision,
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
}
