//! Takedowns.

use crate::format::is_default;
use crate::format::takedown::Takedown;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewTakedown {
    /// A decoded path, with no query. `*` matches anything.
    pub path: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
}

/// The takedowns that are in force, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TakedownList {
    pub takedowns: Vec<Takedown>,
}
