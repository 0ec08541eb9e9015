//! Named tokens, and the audit log of what each token has changed.

#[cfg(feature = "schema")]
use crate::constraints::*;
use crate::format::is_default;
use crate::format::token::{Grant, Permission};
use crate::units::Seconds;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    #[cfg_attr(feature = "schema", schemars(pattern(NAME)))]
    pub name: String,
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub can: Vec<Permission>,
    /// Confines it to one source, which is also the default of its drafts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
    /// Confines it to one folder, likewise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Seconds>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TokenCreated {
    pub name: String,
    /// The bearer token. It is given this once.
    pub token: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TokenList {
    pub tokens: Vec<ListedToken>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ListedToken {
    #[serde(flatten)]
    pub grant: Grant,
    pub expires: Option<Seconds>,
    pub created: Seconds,
}

/// One page of the changes of the last 90 days, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditLog {
    pub events: Vec<AuditEvent>,
    /// Asks for the next page. Null on the last.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditEvent {
    pub date: Seconds,
    /// The name of the token that acted. Null if the Writer acted by itself, as in an adoption.
    pub actor: Option<String>,
    /// Such as `publish`, `put`, `flag-set` or `token-create`.
    pub action: String,
    /// The source, path, draft, flag, subject or token that it acted on.
    pub target: String,
    pub message: Option<String>,
}
