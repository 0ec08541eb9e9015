//! Finding and mending a key that changes, when KV does not hold what the Writer wrote.

use crate::store::mutable_key::MutableKey;
use crate::store::{Tx, outbox};
use crate::sync::budget::{self, Urgency};
use crate::sync::{kv, records};
use crate::writer::Writer;
use kv_patterns::module_cache::Record;
use kv_patterns::versioned::Pointer;
use newsstand_flags::Config;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::Revision;
use newsstand_model::usage::{CONFIG, PUBLISHING};

/// How to take a key that is absent or old within the window, when it may only be late.
#[derive(Clone, Copy, PartialEq)]
pub enum Lateness {
    Damage,
    Lag,
}

/// Whether KV's value of a key is not what this Writer wrote, and not a valid one that was written by hand.
pub async fn is_damaged<P: Platform>(writer: &Writer<P>, key: &MutableKey, lateness: Lateness) -> Result<bool> {
    let progress = outbox::get(&writer.view(), key)?;
    if progress.revision == Revision(0) || (progress.due().is_some() && lateness == Lateness::Lag) {
        return Ok(false);
    }
    let stored = kv::read_record(writer, &key.name()).await?;
    let Some((revision, value)) = stored.filter(|(revision, _)| !(Revision(1)..progress.revision).contains(revision))
    else {
        return Ok(lateness == Lateness::Damage || progress.is_settled(writer.platform.now()));
    };
    let is_ours = revision == progress.revision && outbox::get(&writer.view(), key)?.revision == revision;
    Ok(match key {
        MutableKey::Index => Index::parse(&value, None).is_err(),
        _ if is_ours => records::rendered(writer, key)?.is_some_and(|rendered| rendered.value.to_vec() != value),
        MutableKey::Config => Config::parse(&value).is_err(),
        _ => Pointer::parse(&value, None).is_err(),
    })
}

/// Has a key written again as it is, under a new revision, so that isolates read it again too.
pub fn rewrite(tx: &Tx, key: &MutableKey) -> Result<()> {
    budget::afford(tx, 1, Urgency::Urgent)?;
    outbox::bump_revision(tx, key, if *key == MutableKey::Config { CONFIG } else { PUBLISHING }).map(drop)
}
