//! The keys that change, rendered from the Writer's tables.

use crate::store::audit;
use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, configs, identity, names, outbox, sessions};
use crate::sync::index;
use crate::writer::Writer;
use kv_patterns::versioned::Pointer;
use newsstand_model::error::Result;
use newsstand_model::format::{FORMAT, RecordMetadata};
use newsstand_model::json;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::{Revision, Seconds};

/// KV wants an expiry at least a minute ahead.
const SHORTEST_LIFE_S: u64 = 120;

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

/// `None` if nothing was ever committed to the key.
pub fn rendered<P: Platform>(writer: &Writer<P>, key: &MutableKey) -> Result<Option<Rendered<P::Blob>>> {
    let tx = &writer.view();
    let revision = outbox::get(tx, key)?.revision;
    Ok(Some(match key {
        MutableKey::Session(id) => return session_record(tx, id),
        _ if revision == Revision(0) => return Ok(None),
        MutableKey::Audit { number, .. } => {
            let page = audit::get(tx, *number)?.unwrap_or_default();
            Rendered {
                expires: Some(page.expires().max(soonest_expiry(tx))),
                ..Rendered::new(&json::write(&page), revision)
            }
        }
        MutableKey::Config => Rendered::new(&configs::get(tx, None)?, revision),
        MutableKey::Pointer(name) => {
            let name = names::get(tx, name)?;
            let pointer = Pointer::new(name.live.map(|live| live.to_string()), revision.0, name.previous);
            let (value, metadata) = pointer.encode();
            Rendered { metadata, ..Rendered::new(value, revision) }
        }
        MutableKey::Index => {
            let value = match writer.index.take().filter(|(known, _)| *known == revision) {
                Some((_, value)) => value,
                None => Blob::copy_of(json::write(&index::render(tx)?).as_bytes()),
            };
            writer.index.replace(Some((revision, value.clone())));
            let metadata = RecordMetadata {
                min_reader: FORMAT,
                writer: Some(identity::get(tx)?.id),
                ..RecordMetadata::new(revision)
            };
            Rendered { value, metadata: json::write(&metadata), revision, expires: None }
        }
    }))
}

pub fn render_session<B: Blob>(tx: &Tx, record: &str, revision: u64, expires: Seconds) -> Rendered<B> {
    let expires = expires.max(soonest_expiry(tx));
    Rendered { expires: Some(expires), ..Rendered::new(record, Revision(revision)) }
}

fn session_record<B: Blob>(tx: &Tx, id: &str) -> Result<Option<Rendered<B>>> {
    let stored = sessions::get(tx, id)?;
    Ok(stored.map(|stored| render_session(tx, &stored.record, stored.revision, stored.expires)))
}

fn soonest_expiry(tx: &Tx) -> Seconds {
    Seconds(tx.seconds().0 + SHORTEST_LIFE_S)
}
