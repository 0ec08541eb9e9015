//! The `outbox` table: how far each key that changes has got on its way to KV.
//!
//! A write whose outcome is unknown may land later, on top of a newer one. So every write is taken to be unknown until
//! it is answered, and an unknown one is followed by another once the window has passed.

use super::records::MutableKey;
use super::tx::Tx;
use crate::db::{Json, args};
use kv_patterns::index_key::next_revision;
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::purge::Scope;
use newsstand_model::json;
use newsstand_model::limits::{KV_TIMEOUT, MINUTE, WINDOW};
use newsstand_model::units::{Millis, Revision};
use newsstand_model::wire::Outcome;
use serde::{Deserialize, Serialize};

/// The name of the document that holds the newest revision given to any key.
const REVISION: &str = "revision";
/// KV takes one write a second to a key.
pub const WRITE_INTERVAL: Millis = 1_050;
/// A write that is not answered by then was cancelled with its request.
const LEASE: Millis = KV_TIMEOUT + WRITE_INTERVAL;
const LONGEST_BACKOFF: Millis = 5 * MINUTE;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// The revision that is committed, the newest that KV has accepted, and when it did.
    pub revision: Revision,
    pub flushed: Revision,
    pub accepted: Millis,
    /// Which daily count its writes go under.
    pub cause: String,
    /// No write begins before this, because one is under way or has just ended.
    #[serde(rename = "rested")]
    pub not_before: Millis,
    /// Nor before this, after a failure or while webhooks share a write.
    #[serde(rename = "retry")]
    pub retry_at: Millis,
    pub failures: u32,
    pub error: Option<String>,
    /// When to write again because of a write whose outcome is unknown.
    #[serde(rename = "doubt")]
    pub rewrite_at: Option<Millis>,
}

/// A write that is under way.
pub struct Attempt {
    before: Progress,
    began: Millis,
}

impl Progress {
    pub fn due(&self) -> Option<Millis> {
        let wanted = if self.flushed < self.revision { Some(0) } else { self.rewrite_at };
        wanted.map(|wanted| wanted.max(self.not_before).max(self.retry_at))
    }

    /// Whether every read of the key should give the committed revision by now.
    pub fn is_settled(&self, now: Millis) -> bool {
        self.due().is_none() && now >= self.accepted + WINDOW
    }
}

/// Doubles with each failure.
pub fn backoff(failures: u32) -> Millis {
    (500 << failures.min(16)).min(LONGEST_BACKOFF)
}

impl Tx<'_> {
    pub fn progress(&self, key: &MutableKey) -> Result<Progress> {
        let progress = self.db.one("SELECT progress FROM outbox WHERE key = ?", args![key.name()])?;
        Ok(progress.map(|Json(progress)| progress).unwrap_or_default())
    }

    pub fn save_progress(&self, key: &MutableKey, progress: &Progress) -> Result<()> {
        self.wake_at(progress.due());
        self.db.run(
            "INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)",
            args![key.name(), json::write(progress), progress.due()],
        )
    }

    pub fn forget_progress(&self, key: &MutableKey) -> Result<()> {
        self.db.run("DELETE FROM outbox WHERE key = ?", args![key.name()])
    }

    pub fn newest_revision(&self) -> Result<Revision> {
        self.db.document(REVISION)
    }

    /// A revision above every other so far.
    pub fn next_revision(&self) -> Result<Revision> {
        let revision = Revision(next_revision(self.newest_revision()?.0, self.now));
        self.db.save(REVISION, &revision).map(|()| revision)
    }

    /// Has later revisions follow one that isolates may have seen. They take no notice of a lower one.
    pub fn skip_to_revision(&self, revision: Revision) -> Result<()> {
        self.db.save(REVISION, &revision.max(self.newest_revision()?))
    }

    /// Gives a key a new revision, which the flusher will take to KV.
    pub fn bump_revision(&self, key: &MutableKey, cause: &str) -> Result<Revision> {
        let revision = self.next_revision()?;
        self.save_progress(key, &Progress { revision, cause: cause.into(), retry_at: 0, ..self.progress(key)? })?;
        self.changed.borrow_mut().push((key.clone(), revision));
        self.sweep_soon().map(|()| revision)
    }

    /// Records that KV already has a key at this revision, from someone else.
    pub fn inherit(&self, key: &MutableKey, revision: Revision) -> Result<()> {
        self.skip_to_revision(revision)?;
        self.save_progress(
            key,
            &Progress { revision, flushed: revision, accepted: revision.0.min(self.now), ..Progress::default() },
        )
    }

    /// Takes the right to write a key, if a write is due.
    pub fn begin_write(&self, key: &MutableKey) -> Result<Option<Attempt>> {
        let before = self.progress(key)?;
        if before.due().is_none_or(|due| self.now < due) {
            return Ok(None);
        }
        let (not_before, rewrite_at) = (self.now + LEASE, Some(self.now + LEASE + WINDOW));
        self.save_progress(key, &Progress { not_before, rewrite_at, ..before.clone() })?;
        self.db.add_to_count(self.now, &before.cause, 1)?;
        Ok(Some(Attempt { before, began: self.now }))
    }

    pub fn end_write(
        &self,
        key: &MutableKey,
        Attempt { before, began }: Attempt,
        written: Result<(), Fault>,
    ) -> Result<()> {
        let mut progress = Progress { not_before: self.now + WRITE_INTERVAL, ..self.progress(key)? };
        match Outcome::of(&written) {
            Outcome::Landed => {
                (progress.flushed, progress.accepted) = (before.revision, self.now);
                progress.rewrite_at = before.rewrite_at.filter(|rewrite_at| began < *rewrite_at);
                // An older value may have stood in KV for a while, and been taken up by a cache in front.
                if progress.rewrite_at != before.rewrite_at {
                    self.purge_in_front(&key.name(), before.revision, &[Scope::Everything])?;
                }
                self.start_edge_purges(&key.name(), before.revision)?;
            }
            Outcome::Refused => {
                progress.rewrite_at = before.rewrite_at;
                self.db.add_to_count(began, &before.cause, -1)?;
            }
            Outcome::Unknown => progress.rewrite_at = Some(self.now + WINDOW),
        }
        match written {
            // A change that was committed meanwhile has set its own time, if it has to wait.
            Ok(()) => self.save_progress(key, &Progress { failures: 0, error: None, ..progress }),
            Err(fault) => self.save_progress(key, &progress).and_then(|()| self.record_failure(key, fault)),
        }
    }

    /// Puts off a key's next write, for longer with each failure.
    pub fn record_failure(&self, key: &MutableKey, Fault(cause): Fault) -> Result<()> {
        let progress = self.progress(key)?;
        let failures = progress.failures + 1;
        self.save_progress(
            key,
            &Progress { failures, error: Some(cause), retry_at: self.now + backoff(failures), ..progress },
        )
    }

    pub fn next_flush(&self) -> Result<Option<Millis>> {
        Ok(self.db.one("SELECT min(due) FROM outbox WHERE due IS NOT NULL", &[])?.flatten())
    }

    /// The keys that have a write to come, soonest first.
    pub fn pending(&self, limit: u64) -> Result<Vec<(MutableKey, Progress)>> {
        let sql = "SELECT key, progress FROM outbox WHERE due IS NOT NULL ORDER BY due LIMIT ?";
        let rows: Vec<(String, Json<Progress>)> = self.db.all(sql, args![limit])?;
        Ok(rows.into_iter().filter_map(|(key, Json(progress))| Some((MutableKey::parse(&key)?, progress))).collect())
    }

    pub fn pending_count(&self) -> Result<u64> {
        Ok(self.db.one("SELECT count(*) FROM outbox WHERE due IS NOT NULL", &[])?.unwrap_or(0))
    }

    /// How many of the writes to come are charged to sessions.
    pub fn pending_sessions(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM outbox WHERE due IS NOT NULL AND json_extract(progress, '$.cause') = ?";
        Ok(self.db.one(sql, args![newsstand_model::usage::SESSIONS])?.unwrap_or(0))
    }

    /// When KV last accepted a write of any key.
    pub fn last_accepted(&self) -> Result<Millis> {
        Ok(self.db.one("SELECT max(json_extract(progress, '$.accepted')) FROM outbox", &[])?.flatten().unwrap_or(0))
    }
}
