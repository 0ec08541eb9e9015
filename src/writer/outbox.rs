//! How far each changing key has got on its way to KV: the index, config, pointers and tombstones alike.
//!
//! A write whose outcome is unknown may land later, on top of a newer one. So every write is taken to be
//! unknown until it is answered, and an unknown one is followed by another once the window has passed.

use super::tx::{REVISION, Tx};
use crate::db::args;
use crate::error::Result;
use crate::format::purge::Scope;
use crate::json;
use crate::limits::{KV_TIMEOUT, MINUTE, WINDOW};
use crate::ports::{Fault, Millis};
use crate::wire::Outcome;
use serde::{Deserialize, Serialize};

/// KV takes one write a second to a key.
pub const REST: Millis = 1_050;
/// A write that is not answered by then was cancelled with its request.
const LEASE: Millis = KV_TIMEOUT + REST;
const LONGEST_BACKOFF: Millis = 5 * MINUTE;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The revision that is committed, and the newest that KV has accepted, and when.
    pub revision: u64,
    pub flushed: u64,
    pub accepted: Millis,
    /// Which count its writes go under.
    pub cause: String,
    /// No write begins before this, because one is under way or has just ended.
    pub rested: Millis,
    /// Nor before this, after a failure.
    pub retry: Millis,
    pub failures: u32,
    pub error: Option<String>,
    /// When to write again because of a write whose outcome is unknown.
    pub doubt: Option<Millis>,
}

/// A write that is under way.
pub struct Attempt {
    pub before: Progress,
    began: Millis,
}

impl Progress {
    pub fn due(&self) -> Option<Millis> {
        let wanted = if self.flushed < self.revision { Some(0) } else { self.doubt };
        wanted.map(|wanted| wanted.max(self.rested).max(self.retry))
    }
}

/// Doubles with each failure.
pub fn backoff(failures: u32) -> Millis {
    (500 << failures.min(16)).min(LONGEST_BACKOFF)
}

impl Tx<'_> {
    pub fn progress(&self, key: &str) -> Result<Progress> {
        let row = self.db.row("SELECT progress FROM outbox WHERE key = ?", args![key])?;
        row.map_or(Ok(Progress::default()), |row| row.json(0))
    }

    pub fn save_progress(&self, key: &str, progress: &Progress) -> Result<()> {
        self.wake_at(progress.due());
        self.db.run("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", args![key, json::write(progress), progress.due()])
    }

    /// Gives a key a new revision, which the flusher will take to KV.
    pub fn touch(&self, key: &str, cause: &str) -> Result<u64> {
        let revision = kv_patterns::index_key::next_revision(self.db.document(REVISION)?, self.now);
        self.db.save(REVISION, &revision)?;
        self.save_progress(key, &Progress { revision, cause: cause.into(), retry: 0, ..self.progress(key)? })?;
        self.changed.borrow_mut().push((key.into(), revision));
        self.sweep_soon()?;
        Ok(revision)
    }

    /// Records that KV has a key at a revision that some earlier Writer gave it.
    pub fn inherit(&self, key: &str, revision: u64) -> Result<()> {
        self.db.save(REVISION, &revision.max(self.db.document(REVISION)?))?;
        self.save_progress(key, &Progress { revision, flushed: revision, accepted: revision, ..Progress::default() })
    }

    /// Takes the right to write a key, if a write is due.
    pub fn begin_write(&self, key: &str) -> Result<Option<Attempt>> {
        let before = self.progress(key)?;
        if before.due().is_none_or(|due| self.now < due) {
            return Ok(None);
        }
        let (rested, doubt) = (self.now + LEASE, Some(self.now + LEASE + WINDOW));
        self.save_progress(key, &Progress { rested, doubt, ..before.clone() })?;
        self.db.tally(self.now, &before.cause, 1)?;
        Ok(Some(Attempt { before, began: self.now }))
    }

    pub fn end_write(&self, key: &str, Attempt { before, began }: Attempt, written: Result<(), Fault>) -> Result<()> {
        let mut progress = Progress { rested: self.now + REST, ..self.progress(key)? };
        match Outcome::of(&written) {
            Outcome::Landed => {
                (progress.flushed, progress.accepted) = (before.revision, self.now);
                progress.doubt = before.doubt.filter(|doubt| began < *doubt);
                // An older value may have stood in KV for a while, and been taken up by a cache in front.
                if progress.doubt != before.doubt {
                    self.purge_in_front(key, before.revision, &[Scope::Everything])?;
                }
                self.start_edge_purges(key, before.revision)?;
            }
            Outcome::Refused => {
                progress.doubt = before.doubt;
                self.db.tally(began, &before.cause, -1)?;
            }
            Outcome::Unknown => progress.doubt = Some(self.now + WINDOW),
        }
        progress.error = written.err().map(|Fault(cause)| cause);
        progress.failures = if progress.error.is_some() { progress.failures + 1 } else { 0 };
        progress.retry = if progress.error.is_some() { self.now + backoff(progress.failures) } else { 0 };
        self.save_progress(key, &progress)
    }

    pub fn next_flush(&self) -> Result<Option<Millis>> {
        Ok(self.db.row("SELECT min(due) FROM outbox WHERE due IS NOT NULL", &[])?.and_then(|row| row.maybe_int(0)))
    }

    /// The keys that KV needs something of, soonest first.
    pub fn pending(&self, limit: u64) -> Result<Vec<(String, Progress)>> {
        let sql = "SELECT key, progress FROM outbox WHERE due IS NOT NULL ORDER BY due LIMIT ?";
        self.db.rows(sql, args![limit])?.iter().map(|row| Ok((row.text(0).into(), row.json(1)?))).collect()
    }
}
