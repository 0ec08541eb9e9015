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
pub const LEGACY_FILE_PREFIX: &str = "file:";
pub const SESSION_PREFIX: &str = "session:";
pub const AUDIT_PREFIX: &str = "audit:";
pub const PREVIEW_PREFIX: &str = "preview:";

/// KV allows 512 bytes. This leaves room for the prefix, the version and the hash.
const PLAIN_PATH_BYTES: usize = 400;

/// A SHA-256, written as hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Sha256"))]
#[cfg_attr(feature = "schema", schemars(with = "String", extend("pattern" = "^[0-9a-f]{64}$")))]
pub struct Digest(#[serde(with = "hex")] pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    /// Its first `N` bytes.
    pub fn prefix<const N: usize>(&self) -> [u8; N] {
        self.0.first_chunk().copied().unwrap_or([0; N])
    }

    /// The first `bytes` of it, as hex.
    pub fn short(&self, bytes: usize) -> String {
        to_hex(self.0.get(..bytes).unwrap_or(&self.0))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

/// As `hex::encode`, which is slow because it appends each character. Every request for a file needs this.
fn to_hex(bytes: &[u8]) -> String {
    let mut digits = vec![0; 2 * bytes.len()];
    // The length is right, and the digits are ASCII.
    let _ = hex::encode_to_slice(bytes, &mut digits);
    String::from_utf8(digits).unwrap_or_default()
}

pub fn pointer(name: &str) -> String {
    kv_patterns::versioned::pointer_key(name).as_str().into()
}

pub fn pointer_name(key: &str) -> Option<&str> {
    key.strip_suffix("-version")
}

/// The immutable keys that are named by their content.
#[derive(Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Blob,
    Pack,
    Segment,
    Chunk,
    /// It is named by the content of the file that it stands for.
    Manifest,
}

impl ObjectKind {
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Blob => "blob:",
            Self::Pack => "pack:",
            Self::Segment => "segment:",
            Self::Chunk => "chunk:",
            Self::Manifest => "manifest:",
        }
    }

    /// The name of content with this SHA-256, of which half is used. See [`body`] for its key.
    pub fn name(self, sha256: &[u8]) -> String {
        [self.prefix(), &to_hex(sha256.get(..16).unwrap_or(sha256))].concat()
    }

    /// The kind of a name or a key.
    pub fn of(key: &str) -> Option<Self> {
        let kinds = [Self::Blob, Self::Pack, Self::Segment, Self::Chunk, Self::Manifest];
        kinds.into_iter().find(|kind| key.starts_with(kind.prefix()))
    }

    /// Whether `key` is one of this kind for content with this SHA-256.
    pub fn names(self, key: &str, sha256: &Digest) -> bool {
        key.starts_with(&self.name(&sha256.0))
    }
}

/// The key of an immutable body. A versioned value's number is its version. An object's is the time of its write, so
/// that content which is deleted and stored again gets a new key, which no cached miss or late delete can affect.
pub fn body(name: &str, number: u64) -> String {
    [name, "-v", &number.to_string()].concat()
}

/// Undoes [`body`].
pub fn split_body(key: &str) -> Option<(&str, u64)> {
    key.rsplit_once('-').and_then(|(name, version)| Some((name, version_number(version)?)))
}

/// The key under which format 1 stored a file.
pub fn legacy_file(path: &str, number: u64, sha256: &Digest) -> String {
    let name = if path.len() > PLAIN_PATH_BYTES { &Digest::of(path).to_string() } else { path };
    format!("{LEGACY_FILE_PREFIX}{name}-v{number}-{}", sha256.short(4))
}

/// Not a key in KV: the name under which the Writer gives the index of a preview.
pub fn preview(link: &str) -> String {
    [PREVIEW_PREFIX, link].concat()
}

/// `page` identifies a URL. Its first variant is stored under that alone, and any other under both.
pub fn cache(page: &str, variant: &str) -> String {
    format!("cache:{}", Digest::of([page, "\n", variant].concat()))
}

/// `id` is the SHA-256 of the session's token.
pub fn session(id: &str) -> String {
    [SESSION_PREFIX, id].concat()
}

pub fn session_id(key: &str) -> Option<&str> {
    key.strip_prefix(SESSION_PREFIX)
}

/// The rule for names of versioned values, sources and hooks.
pub fn check_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if plain && (1..=100).contains(&name.len()) {
        return Ok(());
    }
    Err(format!("The name {name:.120?} must be 1 to 100 letters, digits, dots, underscores or hyphens."))
}
