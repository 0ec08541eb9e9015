//! The keys that change, rendered from the Writer's tables: for KV, and for an isolate that cannot wait for KV.

use super::Writer;
use super::reply::{Encoded, key_value};
use kv_patterns::versioned::Pointer;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::Location;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::format::{FORMAT, RecordMetadata};
use newsstand_model::json;
use newsstand_model::ports::{Blob, Body, Platform, Stored};
use newsstand_model::units::{Revision, Seconds};

/// A key that changes.
#[derive(Clone, Debug, PartialEq)]
pub enum MutableKey {
    Index,
    Config,
    /// The pointer of the versioned value with this name.
    Pointer(String),
    /// The session with this id.
    Session(String),
}

impl MutableKey {
    pub fn parse(key: &str) -> Option<Self> {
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
        }
    }
}

pub struct Rendered<B> {
    pub value: B,
    pub metadata: String,
    pub revision: Revision,
    pub expires: Option<Seconds>,
}

impl<B: Blob> Rendered<B> {
    pub fn new(value: &str, revision: Revision) -> Self {
        Self {
            value: B::copy_of(value.as_bytes()),
            metadata: json::write(&RecordMetadata::new(revision)),
            revision,
            expires: None,
        }
    }
}

impl<P: Platform> Writer<P> {
    /// `None` if nothing was ever committed to the key.
    pub(super) fn rendered(&self, key: &MutableKey) -> Result<Option<Rendered<P::Blob>>> {
        let tx = self.view();
        let revision = tx.progress(key)?.revision;
        Ok(Some(match key {
            MutableKey::Session(id) => return tx.session_record(id),
            _ if revision == Revision(0) => return Ok(None),
            MutableKey::Config => Rendered::new(&tx.config(None)?, revision),
            MutableKey::Pointer(name) => {
                let name = tx.name(name)?;
                let pointer = Pointer::new(name.live.map(|live| live.to_string()), revision.0, name.previous);
                let (value, metadata) = pointer.encode();
                Rendered { metadata, ..Rendered::new(value, revision) }
            }
            MutableKey::Index => {
                let value = match self.index.take().filter(|(known, _)| *known == revision) {
                    Some((_, value)) => value,
                    None => Blob::copy_of(json::write(&tx.render_index()?).as_bytes()),
                };
                self.index.replace(Some((revision, value.clone())));
                let metadata = RecordMetadata {
                    min_reader: FORMAT,
                    writer: Some(tx.identity()?.id),
                    ..RecordMetadata::new(revision)
                };
                Rendered { value, metadata: json::write(&metadata), revision, expires: None }
            }
        }))
    }

    /// A key as committed, or the index of a preview, unless the caller holds that revision.
    pub(super) fn record(&self, key: &str, held: Revision) -> Result<Encoded<P>> {
        let tx = self.view();
        let record = match (key.strip_prefix(keys::PREVIEW_PREFIX), MutableKey::parse(key)) {
            (Some(link), _) if tx.newest_revision()? > held => {
                Some(Rendered::new(&json::write(&tx.render_preview(link)?), tx.newest_revision()?))
            }
            // A Writer that has just woken should not render the index only to find that it is not needed.
            (None, Some(MutableKey::Index)) if tx.progress(&MutableKey::Index)?.revision <= held => None,
            (None, Some(key)) => self.rendered(&key)?.filter(|record| record.revision > held),
            _ => None,
        };
        Ok(key_value(key, record.map(|record| (Some(record.metadata), Body::Whole(record.value)))))
    }

    /// An immutable key: a segment from the Writer's own copy, and any other from the location that wrote it, which
    /// sees it first.
    pub(super) async fn body(&self, key: &str) -> Result<Encoded<P>> {
        let found = match ObjectKind::of(key) {
            Some(ObjectKind::Segment) => {
                self.view().segment(key)?.map(|segment| (None, Body::Whole(Blob::copy_of(segment.bytes()))))
            }
            _ => self.read(key).await?.map(|Stored { metadata, value }| (metadata, Body::Streamed(value))),
        };
        Ok(key_value(key, found))
    }

    /// A file's body, for a Worker of format 1, which can make sense only of the keys that format 1 wrote.
    pub(super) async fn legacy_file(&self, path: &str) -> Result<Encoded<P>> {
        match self.view().find_file(path, None)? {
            file if matches!(file.location, Location::Legacy { .. }) => self.body(&file.key(path)).await,
            _ => Err(Code::Unavailable.because("A newer build is being deployed. Try again.")),
        }
    }
}
