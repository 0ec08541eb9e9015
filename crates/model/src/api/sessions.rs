//! Sessions.

use crate::format::session::Claims;
use crate::units::Seconds;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewSession {
    pub subject: String,
    /// How many seconds it lasts: a day by default, and 90 days at most.
    pub ttl: Option<u64>,
    pub claims: Option<Claims>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SessionCreated {
    pub id: String,
    /// The bearer token. It is given this once.
    pub token: String,
    /// A link that sets the cookie. It works once, for two minutes.
    pub login_url: String,
    pub expires: Seconds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct OwnSession {
    pub subject: String,
    pub claims: Claims,
    pub expires: Seconds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Revoked {
    /// How many sessions this ended.
    pub revoked: u64,
}

/// One page of the sessions that have neither expired nor been ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SessionList {
    pub sessions: Vec<ListedSession>,
    /// Asks for the next page. Null on the last.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ListedSession {
    pub id: String,
    pub subject: String,
    pub claims: Claims,
    pub expires: Seconds,
}
