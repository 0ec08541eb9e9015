//! A file as a table lists it, and where its bytes are.

use super::keys::{self, Digest, ObjectKind};
use super::rules::RulesFile;
use crate::limits::PACKED_FILE_BYTES;
use crate::units::{Millis, Seconds, Version};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub sha256: Digest,
    pub size: u64,
    pub version: Version,
    /// When this version was made.
    pub since: Seconds,
    pub expires: Option<Seconds>,
    /// A digest of the headers in its body's metadata. `None` if it has only the content type that its path implies.
    pub headers: Option<HeadersDigest>,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadersDigest(#[serde(with = "hex")] pub [u8; 8]);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Location {
    /// Some bytes of a pack, which hold the file as it is or as gzip.
    Packed { pack: Pack, offset: u32, length: u32, gzip: bool },
    /// A key of its own, named by its content and by when it was written.
    Blob { written: Millis },
    /// Chunks, listed by a manifest whose key is named as a blob's is.
    Chunked { written: Millis },
    /// A key of its own that format 1 wrote, named by its path and this number.
    Legacy { number: u64 },
}

/// A key that holds many small files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pack {
    /// The first half of its SHA-256.
    #[serde(with = "hex")]
    pub digest: [u8; 16],
    pub written: Millis,
    pub size: u32,
}

impl Pack {
    /// Whether a file may be in a pack. A pack has no room for headers, and a rules file is compiled when it is uploaded.
    pub fn may_hold(path: &str, size: u64, headers: Option<HeadersDigest>, prefix: Option<&str>) -> bool {
        size <= PACKED_FILE_BYTES && headers.is_none() && RulesFile::at(path, prefix).is_none()
    }

    pub fn key(&self) -> String {
        keys::body(&ObjectKind::Pack.name(&self.digest), self.written)
    }
}

impl File {
    /// The name and number of the body that holds its bytes, as the Writer records them.
    pub fn body(&self, path: &str) -> (String, u64) {
        match self.location {
            Location::Packed { pack, .. } => (ObjectKind::Pack.name(&pack.digest), pack.written),
            Location::Blob { written } => (ObjectKind::Blob.name(&self.sha256.0), written),
            Location::Chunked { written } => (ObjectKind::Manifest.name(&self.sha256.0), written),
            Location::Legacy { number } => (path.into(), number),
        }
    }

    pub fn pack(&self) -> Option<Pack> {
        if let Location::Packed { pack, .. } = self.location { Some(pack) } else { None }
    }

    /// The key that holds its bytes, or its manifest.
    pub fn key(&self, path: &str) -> String {
        match (self.location, self.body(path)) {
            (Location::Legacy { number }, _) => keys::legacy_file(path, number, &self.sha256),
            (_, (name, number)) => keys::body(&name, number),
        }
    }

    /// A time by which that key had been written.
    pub fn written(&self) -> Millis {
        match self.location {
            Location::Packed { pack: Pack { written, .. }, .. }
            | Location::Blob { written }
            | Location::Chunked { written } => written,
            Location::Legacy { .. } => self.since.millis(),
        }
    }

    pub fn is_served(&self, now: Millis) -> bool {
        self.expires.is_none_or(|expires| !expires.has_come(now))
    }

    /// Whether the two hold the same thing for as long, whatever their version numbers.
    pub fn has_content_of(&self, other: &Self) -> bool {
        (self.sha256, self.headers, self.expires) == (other.sha256, other.headers, other.expires)
    }

    /// Whether a visitor could tell the two apart. Moving a file to another pack changes nothing.
    pub fn differs_from(&self, other: &Self) -> bool {
        let identity = |file: &Self| (file.version, file.sha256, file.headers, file.expires);
        identity(self) != identity(other)
    }
}
