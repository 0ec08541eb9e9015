//! Versioned values.

use crate::format::keys::Digest;
use crate::units::{Seconds, Version};
use serde::{Deserialize, Serialize};

/// The version that an upload has.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Uploaded {
    pub version: Version,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NameList {
    pub versioned: Vec<ListedName>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ListedName {
    pub name: String,
    pub version: Version,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct VersionList {
    pub name: String,
    /// The live version. Null if the name has been deleted.
    pub version: Option<Version>,
    /// Newest first.
    pub versions: Vec<KeptVersion>,
}

/// Of a version that was written to KV by hand, only the number is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct KeptVersion {
    pub version: Version,
    pub size: Option<u64>,
    pub sha256: Option<Digest>,
    pub date: Option<Seconds>,
    pub expires: Option<Seconds>,
}
