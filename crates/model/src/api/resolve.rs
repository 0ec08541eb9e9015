//! What an address serves, and why.

use serde::{Deserialize, Serialize};

/// What the live site answers to a GET of one address, for a visitor who may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Resolved {
    /// The address's path, decoded and in normal form.
    pub path: String,
    /// Null if the origin decides it.
    pub status: Option<u16>,
    pub kind: ResolvedKind,
    /// The file that is served or taken down, or whose own address a redirect leads to. It is never a 404 page or a
    /// single-page app that stands in for a missing path.
    pub file: Option<String>,
    /// The name of the versioned value that is served.
    pub versioned: Option<String>,
    /// Where a redirect leads.
    pub location: Option<String>,
    /// Whether a visitor needs a session.
    pub private: bool,
    /// The flags of the flag routes that match. One that depends on the visitor may give them another answer.
    pub flags: Vec<String>,
    /// The reason, in sentences for a person.
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum ResolvedKind {
    File,
    /// An asset that a release removed, which is served for a day more.
    Dropped,
    Versioned,
    Redirect,
    Origin,
    NotFound,
    TakenDown,
}
