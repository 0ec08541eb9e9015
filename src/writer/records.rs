//! Renders each key that changes from the tables, for KV and for an isolate that cannot wait for KV.

use super::bodies::Detail;
use super::tx::{PURGES, Tx};
use super::{Said, Writer};
use crate::error::Result;
use crate::format::index::{self, HEADERS_FILE, Index, REDIRECTS_FILE};
use crate::format::{FORMAT, Stamp, keys};
use crate::json;
use crate::limits::{HOUR, SHORT_CACHE_TTL_S};
use crate::ports::{Blob, Body, Millis, Platform, Stored};
use crate::wire::Answer;
use kv_patterns::versioned::Pointer;

/// How long the index goes on listing a file's previous versions. KV needs a minute; this is for a bad day.
pub const PREVIOUS_LIFE: Millis = HOUR;

pub struct Rendered<B> {
    pub value: B,
    pub metadata: String,
    pub revision: u64,
    pub expires: Option<u64>,
}

impl<B: Blob> Rendered<B> {
    pub fn new(value: &str, revision: u64) -> Self {
        Self::of(B::copy_of(value.as_bytes()), revision)
    }

    fn of(value: B, revision: u64) -> Self {
        Self { value, metadata: json::write(&Stamp::new(revision)), revision, expires: None }
    }
}

impl<P: Platform> Writer<P> {
    /// `None` if nothing was ever committed to the key.
    pub(super) fn rendered(&self, key: &str) -> Result<Option<Rendered<P::Blob>>> {
        let tx = Tx::new(&self.db, self.platform.now());
        if let Some(id) = keys::session_id(key) {
            return tx.session_record(id);
        }
        let revision @ 1.. = tx.progress(key)?.revision else { return Ok(None) };
        Ok(Some(match keys::pointer_name(key) {
            Some(name) => {
                let name = tx.name(name)?;
                let pointer = Pointer::new(name.live, revision, name.previous);
                let (value, metadata) = pointer.encode();
                Rendered { metadata, ..Rendered::new(value, revision) }
            }
            None if key == keys::CONFIG => Rendered::new(&tx.config(None)?, revision),
            None => {
                let known = self.index.take().filter(|(known, _)| *known == revision).map(|(_, value)| value);
                let value = match known {
                    Some(value) => value,
                    None => Blob::copy_of(json::write(&tx.index(revision)?).as_bytes()),
                };
                self.index.replace(Some((revision, value.clone())));
                Rendered::of(value, revision)
            }
        }))
    }

    /// A key as committed, unless the caller holds that revision.
    pub(super) fn record(&self, key: &str, held: u64) -> Result<Said<P>> {
        // A Writer that has just woken should not render a large index only to find that it is not needed.
        let unchanged = key == keys::INDEX && Tx::new(&self.db, 0).progress(key)?.revision <= held;
        let record = if unchanged { None } else { self.rendered(key)?.filter(|record| record.revision > held) };
        Ok(attach(key.into(), record.map(|record| (Some(record.metadata), Body::Whole(record.value)))))
    }

    /// A body, from the location that wrote it and so sees it first.
    pub(super) async fn body(&self, key: String) -> Result<Said<P>> {
        let stored = self.read(&key, SHORT_CACHE_TTL_S).await?;
        Ok(attach(key, stored.map(|Stored { metadata, value }| (metadata, Body::Streamed(value)))))
    }
}

fn attach<P: Platform>(key: String, found: Option<(Option<String>, Body<P>)>) -> Said<P> {
    match found {
        Some((metadata, value)) => (Answer { status: 200, key: Some(key), metadata, ..Answer::default() }, value),
        None => (Answer { status: 200, ..Answer::default() }, Body::Empty),
    }
}

impl Tx<'_> {
    fn index(&self, revision: u64) -> Result<Index> {
        let mut files = self.files()?;
        files.retain(|_, file| file.is_served(self.now));
        for file in files.values_mut().filter(|file| file.since * 1000 + PREVIOUS_LIFE < self.now) {
            file.previous.clear();
        }
        let rules = |path| files.get(path).map_or(Ok(Detail::default()), |file| self.detail(path, file.version));
        let names = self.names()?.into_iter().filter(|(_, name)| name.live.is_some());
        Ok(Index {
            format: FORMAT,
            min_reader: 0,
            revision,
            release: self.release()?,
            settings: self.settings()?.clone(),
            redirects: rules(REDIRECTS_FILE)?.redirects,
            headers: rules(HEADERS_FILE)?.headers,
            purges: self.db.document(PURGES)?,
            versioned: names.map(|(key, name)| (key, index::Name { cleared: name.cleared })).collect(),
            files,
        })
    }
}
