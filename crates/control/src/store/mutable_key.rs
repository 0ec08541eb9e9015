//! The keys that change.

use newsstand_model::format::keys;

/// A key that changes.
#[derive(Clone, Debug, PartialEq)]
pub enum MutableKey {
    Index,
    Config,
    /// The pointer of the versioned value with this name.
    Pointer(String),
    /// The session with this id.
    Session(String),
    /// A full page of the audit log. It is written once.
    Audit {
        log: u64,
        number: u64,
    },
}

impl MutableKey {
    pub fn parse(key: &str) -> Option<Self> {
        if let Some((log, number)) = key.strip_prefix(keys::AUDIT_PREFIX).and_then(|rest| rest.split_once(':')) {
            return Some(Self::Audit { log: log.parse().ok()?, number: number.parse().ok()? });
        }
        match key {
            keys::INDEX => Some(Self::Index),
            keys::CONFIG => Some(Self::Config),
            _ => (keys::session_id(key).map(|id| Self::Session(id.into())))
                .or_else(|| keys::pointer_name(key).map(|name| Self::Pointer(name.into()))),
        }
    }

    /// Its name in KV.
    pub fn name(&self) -> String {
        match self {
            Self::Index => keys::INDEX.into(),
            Self::Config => keys::CONFIG.into(),
            Self::Pointer(name) => keys::pointer(name),
            Self::Session(id) => keys::session(id),
            Self::Audit { log, number } => format!("{}{log}:{number}", keys::AUDIT_PREFIX),
        }
    }
}
