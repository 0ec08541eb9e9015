//! Answers for an isolate that cannot wait for KV.

use crate::publish::files;
use crate::reply::{Encoded, key_value};
use crate::store::mutable_key::MutableKey;
use crate::store::{outbox, segments};
use crate::sync::records::{self, Rendered};
use crate::sync::{index, kv};
use crate::writer::Writer;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::Location;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::json;
use newsstand_model::ports::{Blob, Body, Platform, Stored};
use newsstand_model::units::Revision;

/// A key as committed, or the index of a preview, unless the caller holds that revision.
pub fn record<P: Platform>(writer: &Writer<P>, key: &str, held: Revision) -> Result<Encoded<P>> {
    let tx = &writer.view();
    let record = match (key.strip_prefix(keys::PREVIEW_PREFIX), MutableKey::parse(key)) {
        (Some(link), _) if outbox::newest_revision(tx)? > held => {
            Some(Rendered::new(&json::write(&index::render_preview(tx, link)?), outbox::newest_revision(tx)?))
        }
        // A Writer that has just woken should not render the index only to find that it is not needed.
        (None, Some(MutableKey::Index)) if outbox::get(tx, &MutableKey::Index)?.revision <= held => None,
        (None, Some(key)) => records::rendered(writer, &key)?.filter(|record| record.revision > held),
        _ => None,
    };
    Ok(key_value(key, record.map(|record| (Some(record.metadata), Body::Whole(record.value)))))
}

/// An immutable key: a segment from the Writer's own copy, and any other from the location that wrote it, which
/// sees it first.
pub async fn body<P: Platform>(writer: &Writer<P>, key: &str) -> Result<Encoded<P>> {
    let found = match ObjectKind::of(key) {
        Some(ObjectKind::Segment) => {
            segments::get(&writer.view(), key)?.map(|segment| (None, Body::Whole(Blob::copy_of(segment.bytes()))))
        }
        _ => kv::read(writer, key).await?.map(|Stored { metadata, value }| (metadata, Body::Streamed(value))),
    };
    Ok(key_value(key, found))
}

/// A file's body, for a Worker of format 1, which can make sense only of the keys that format 1 wrote.
pub async fn legacy_file<P: Platform>(writer: &Writer<P>, path: &str) -> Result<Encoded<P>> {
    match files::find(&writer.view(), path, None)? {
        file if matches!(file.location, Location::Legacy { .. }) => body(writer, &file.key(path)).await,
        _ => Err(Code::Unavailable.because("A newer build is being deployed. Try again.")),
    }
}
