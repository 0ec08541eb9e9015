//! One attempt to write a key that changes.
//!
//! A write whose outcome is unknown may land later, on top of a newer one. So every write is taken to be unknown until
//! it is answered, and an unknown one is followed by another once the window has passed.

use crate::store::mutable_key::MutableKey;
use crate::store::outbox::{self, Progress, WRITE_INTERVAL};
use crate::store::{Tx, counts, edge_purges, releases, sources};
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::purge::Scope;
use newsstand_model::limits::{KV_TIMEOUT, MINUTE, WINDOW};
use newsstand_model::units::{Millis, ReleaseId};
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Outcome;

/// A write that is not answered by then was cancelled with its request.
const LEASE: Millis = KV_TIMEOUT + WRITE_INTERVAL;
const LONGEST_BACKOFF: Millis = 5 * MINUTE;

/// A write that is under way.
pub struct Attempt {
    before: Progress,
    began: Millis,
    /// If it is a write of the index, the newest release in it.
    release: Option<ReleaseId>,
}

/// Gives the index a new revision. Rewrites, aliases and fallback pages let any file change any URL, so a cache in
/// front is purged of everything.
pub fn change_site(tx: &Tx) -> Result<()> {
    let revision = outbox::bump_revision(tx, &MutableKey::Index, PUBLISHING)?;
    edge_purges::add(tx, &MutableKey::Index.name(), revision, &[Scope::Everything])
}

/// Doubles with each failure.
pub fn backoff(failures: u32) -> Millis {
    (500 << failures.min(16)).min(LONGEST_BACKOFF)
}

/// Takes the right to write a key, if a write is due.
pub fn begin(tx: &Tx, key: &MutableKey) -> Result<Option<Attempt>> {
    let before = outbox::get(tx, key)?;
    if before.due().is_none_or(|due| tx.now < due) {
        return Ok(None);
    }
    let not_before = tx.now + LEASE;
    let rewrite_at = Some(tx.now + LEASE + WINDOW);
    outbox::save(tx, key, &Progress { not_before, rewrite_at, ..before.clone() })?;
    counts::add(tx, tx.now, &before.cause, 1)?;
    let release = (*key == MutableKey::Index).then(|| releases::newest(tx)).transpose()?;
    Ok(Some(Attempt { before, began: tx.now, release }))
}

pub fn end(tx: &Tx, key: &MutableKey, attempt: Attempt, written: Result<(), Fault>) -> Result<()> {
    let Attempt { before, began, release } = attempt;
    let mut progress = Progress { not_before: tx.now + WRITE_INTERVAL, ..outbox::get(tx, key)? };
    match Outcome::of(&written) {
        Outcome::Landed => {
            progress.flushed = before.revision;
            progress.accepted = tx.now;
            release.map_or(Ok(()), |newest| sources::note_in_kv(tx, newest))?;
            progress.rewrite_at = before.rewrite_at.filter(|rewrite_at| began < *rewrite_at);
            // An older value may have stood in KV for a while, and been taken up by a cache in front.
            if progress.rewrite_at != before.rewrite_at {
                edge_purges::add(tx, &key.name(), before.revision, &[Scope::Everything])?;
            }
            edge_purges::start(tx, &key.name(), before.revision)?;
        }
        Outcome::Refused => {
            progress.rewrite_at = before.rewrite_at;
            counts::add(tx, began, &before.cause, -1)?;
        }
        Outcome::Unknown => progress.rewrite_at = Some(tx.now + WINDOW),
    }
    match written {
        // A change that was committed meanwhile has set its own time, if it has to wait.
        Ok(()) => outbox::save(tx, key, &Progress { failures: 0, error: None, ..progress }),
        Err(fault) => outbox::save(tx, key, &progress).and_then(|()| record_failure(tx, key, fault)),
    }
}

/// Puts off a key's next write, for longer with each failure.
pub fn record_failure(tx: &Tx, key: &MutableKey, Fault(cause): Fault) -> Result<()> {
    let progress = outbox::get(tx, key)?;
    let failures = progress.failures + 1;
    outbox::save(tx, key, &Progress { failures, error: Some(cause), retry_at: tx.now + backoff(failures), ..progress })
}
