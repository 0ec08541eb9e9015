//! `session:<hash>`: written once at login, and once more, as a tombstone, at logout.

use super::{FORMAT, keys};
use kv_patterns::module_cache::{Key, Record};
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

/// What a session's key holds. `None` is a miss.
pub struct StoredSession(pub Option<Session>);

impl StoredSession {
    pub fn key(id: &str) -> Key<Self> {
        Key::new(keys::session(id))
    }
}

impl Record for StoredSession {
    const LAST_GOOD: bool = false;

    fn absent() -> Self {
        Self(None)
    }

    fn parse(value: &[u8], _: Option<&str>) -> kv_patterns::Result<Self> {
        Ok(Self(Some(crate::json::read(value)?)))
    }
}
