//! The `outbox` table: how far each key that changes has got on its way to KV.

use crate::store::db::args;
use crate::store::mutable_key::MutableKey;
use crate::store::values::Json;
use crate::store::{Tx, sweeps};
use kv_patterns::index_key;
use newsstand_model::error::Result;
use newsstand_model::json;
use newsstand_model::limits::WINDOW;
use newsstand_model::units::{Millis, Revision};
use serde::{Deserialize, Serialize};

/// The name of the document that holds the newest revision given to any key.
const REVISION: &str = "revision";
/// KV takes one write a second to a key.
pub const WRITE_INTERVAL: Millis = 1_050;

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

pub fn get(tx: &Tx, key: &MutableKey) -> Result<Progress> {
    let progress = tx.db.one("SELECT progress FROM outbox WHERE key = ?", args![key.name()])?;
    Ok(progress.map(|Json(progress)| progress).unwrap_or_default())
}

pub fn save(tx: &Tx, key: &MutableKey, progress: &Progress) -> Result<()> {
    tx.wake_at(progress.due());
    tx.db
        .run("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", args![key.name(), json::write(progress), progress.due()])
}

pub fn forget(tx: &Tx, key: &MutableKey) -> Result<()> {
    tx.db.run("DELETE FROM outbox WHERE key = ?", args![key.name()])
}

pub fn newest_revision(tx: &Tx) -> Result<Revision> {
    tx.db.document(REVISION)
}

/// A revision above every other so far.
pub fn next_revision(tx: &Tx) -> Result<Revision> {
    let revision = Revision(index_key::next_revision(newest_revision(tx)?.0, tx.now));
    tx.db.save(REVISION, &revision).map(|()| revision)
}

/// Has later revisions follow one that isolates may have seen. They take no notice of a lower one.
pub fn skip_to_revision(tx: &Tx, revision: Revision) -> Result<()> {
    tx.db.save(REVISION, &revision.max(newest_revision(tx)?))
}

/// Gives a key a new revision, which the flusher will take to KV.
pub fn bump_revision(tx: &Tx, key: &MutableKey, cause: &str) -> Result<Revision> {
    let revision = next_revision(tx)?;
    save(tx, key, &Progress { revision, cause: cause.into(), retry_at: 0, ..get(tx, key)? })?;
    tx.changed.borrow_mut().push((key.clone(), revision));
    sweeps::soon(tx).map(|()| revision)
}

/// Records that KV already has a key at this revision, from someone else.
pub fn inherit(tx: &Tx, key: &MutableKey, revision: Revision) -> Result<()> {
    skip_to_revision(tx, revision)?;
    save(tx, key, &Progress { revision, flushed: revision, accepted: revision.0.min(tx.now), ..Progress::default() })
}

pub fn next_due(tx: &Tx) -> Result<Option<Millis>> {
    Ok(tx.db.one("SELECT min(due) FROM outbox WHERE due IS NOT NULL", &[])?.flatten())
}

/// The keys that have a write to come, soonest first.
pub fn pending(tx: &Tx, limit: u64) -> Result<Vec<(MutableKey, Progress)>> {
    let sql = "SELECT key, progress FROM outbox WHERE due IS NOT NULL ORDER BY due LIMIT ?";
    let rows: Vec<(String, Json<Progress>)> = tx.db.all(sql, args![limit])?;
    Ok(rows.into_iter().filter_map(|(key, Json(progress))| Some((MutableKey::parse(&key)?, progress))).collect())
}

pub fn pending_count(tx: &Tx) -> Result<u64> {
    Ok(tx.db.one("SELECT count(*) FROM outbox WHERE due IS NOT NULL", &[])?.unwrap_or(0))
}

/// How many of the writes to come are charged to sessions.
pub fn pending_sessions(tx: &Tx) -> Result<u64> {
    let sql = "SELECT count(*) FROM outbox WHERE due IS NOT NULL AND json_extract(progress, '$.cause') = ?";
    Ok(tx.db.one(sql, args![newsstand_model::usage::SESSIONS])?.unwrap_or(0))
}

/// When KV last accepted a write of any key.
pub fn last_accepted(tx: &Tx) -> Result<Millis> {
    Ok(tx.db.one("SELECT max(json_extract(progress, '$.accepted')) FROM outbox", &[])?.flatten().unwrap_or(0))
}
