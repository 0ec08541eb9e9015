//! The config's flags, as an editor lists and changes them.

use serde::{Deserialize, Serialize};

/// A change to one flag. Each field changes one thing, and what no field names is left alone, so an editor with a
/// stale view cannot undo a colleague's change to another part of the flag.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FlagEdit {
    /// The new default variant, by its name or its value. For a constant or a new key: `on`, `off`, JSON or text.
    pub value: Option<String>,
    pub enabled: Option<bool>,
    /// Unix seconds from which the flag counts as disabled.
    pub expires: Option<u64>,
    /// Removes the flag's own expiry. One that it inherits from the top-level `metadata` still applies.
    pub drop_expiry: bool,
    /// Removes the targeting rule, so that everyone gets the default variant.
    pub drop_targeting: bool,
}

/// The config's flags, and then its constants, each in the order written.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FlagList {
    pub flags: Vec<FlagSummary>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FlagSummary {
    pub key: String,
    pub kind: FlagKind,
    /// A constant is always enabled. An enabled flag that has expired gives no value either.
    pub state: FlagState,
    /// Unix seconds. Like `expired` and `public`, it takes inherited metadata into account.
    pub expires: Option<u64>,
    pub expired: bool,
    pub public: bool,
    /// In the order written. A constant has none.
    pub variants: Vec<VariantSummary>,
    /// The name of the default variant.
    pub default: Option<String>,
    /// A constant's value, or that of the default variant.
    pub json: Option<String>,
    pub targeting: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct VariantSummary {
    pub name: String,
    pub json: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FlagKind {
    Constant,
    Flag,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FlagState {
    Enabled,
    Disabled,
}
