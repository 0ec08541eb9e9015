//! The name of every KV key. No two kinds can collide: a versioned name holds no colon.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use std::fmt;

pub use kv_patterns::versioned::{body_key as versioned, version_number};

pub const INDEX: &str = "index";
pub const CONFIG: &str = "config";
/// The origin's pages that outlived a purge unchanged.
pub const CONFIRMATIONS: &str = "cache:confirmed";
/// The versioned value that answers `/` when nothing else does.
pub const HOMEPAGE: &str = "homepage-html";
pub const FILE_PREFIX: &str = "file:";

/// KV allows 512 bytes. This leaves room for the prefix, the version and the hash.
const PLAIN_PATH_BYTES: usize = 400;

/// A SHA-256, written as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    /// The first `bytes` of it, as hex.
    pub fn short(&self, bytes: usize) -> String {
        hex::encode(self.0.get(..bytes).unwrap_or(&self.0))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

pub fn pointer(name: &str) -> String {
    kv_patterns::versioned::pointer_key(name).as_str().into()
}

pub fn pointer_name(key: &str) -> Option<&str> {
    key.strip_suffix("-version")
}

/// What tells one body of a file from its others, as `v3-9f86d081`.
pub fn file_id(version: u64, sha256: &Digest) -> String {
    format!("v{version}-{}", sha256.short(4))
}

pub fn file(path: &str, id: &str) -> String {
    if path.len() > PLAIN_PATH_BYTES {
        return format!("{FILE_PREFIX}{}-{id}", Digest::of(path));
    }
    [FILE_PREFIX, path, "-", id].concat()
}

/// `page` identifies a URL. Its first variant is stored under that alone, and any other under both.
pub fn cache(page: &str, variant: &str) -> String {
    format!("cache:{}", Digest::of([page, "\n", variant].concat()))
}

/// `id` is the SHA-256 of the session's token.
pub fn session(id: &str) -> String {
    ["session:", id].concat()
}

pub fn session_id(key: &str) -> Option<&str> {
    key.strip_prefix("session:")
}

/// The rule for names of versioned values, sources and hooks.
pub fn check_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if plain && (1..=100).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("The name {name:.120?} must be 1 to 100 letters, digits, dots, underscores or hyphens."))
}
