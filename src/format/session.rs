//! `session:<hash>`: written once at login, and once more, as a tombstone, at logout.

use super::{FORMAT, Record};
use crate::ports::Fault;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Claims = Map<String, Value>;

/// The cookie that holds a session's token.
pub const COOKIE: &str = "newsstand";

/// A session's key has only these two revisions, so a copy of the tombstone is never replaced.
pub const LOGIN_REVISION: u64 = 1;
pub const LOGOUT_REVISION: u64 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub format: u32,
    pub subject: String,
    pub claims: Claims,
    /// Unix seconds.
    pub expires: u64,
    /// A miss could not stand in for this: a miss is also what a login looks like until it arrives.
    pub revoked: bool,
}

impl Session {
    pub fn tombstone() -> Self {
        Self { format: FORMAT, revoked: true, ..Self::default() }
    }
}

impl Record for Option<Session> {
    const LAST_GOOD: bool = false;

    fn absent() -> Self {
        None
    }

    fn parse(value: &[u8], _: Option<&str>) -> Result<Self, Fault> {
        crate::json::read(value).map(Some)
    }
}
