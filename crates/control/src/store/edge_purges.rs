//! The `edge` table: the purges that a cache in front is owed. One stays on record until a call that covers it succeeds.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::Json;
use newsstand_model::error::Result;
use newsstand_model::format::purge::Scope;
use newsstand_model::format::settings::Edge;
use newsstand_model::json;
use newsstand_model::limits::{CLOCK_SKEW, MINUTE, WINDOW};
use newsstand_model::units::{Millis, Revision};
use serde::{Deserialize, Serialize};

pub const ZONE: &str = "zone";
const WORKERS_CACHE: &str = "workers_cache";
pub const TARGETS: [&str; 2] = [ZONE, WORKERS_CACHE];
/// Both take five calls a minute, of a hundred items each.
const CALLS_A_MINUTE: usize = 5;
pub const MOST_ITEMS: usize = 100;

/// How calls to one target are going.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    /// When the last few calls began, oldest first.
    pub calls: Vec<Millis>,
    pub retry: Millis,
    pub failures: u32,
    pub error: Option<String>,
}

impl Pace {
    /// A quiet target is called at once. A busy one's calls are spread out, so that no purge waits a minute.
    fn not_before(&self) -> Millis {
        let Some(last) = self.calls.last() else { return self.retry };
        let recent: Vec<_> = self.calls.iter().filter(|call| *call + MINUTE > *last).collect();
        let allowed =
            recent.first().filter(|_| recent.len() >= CALLS_A_MINUTE).map_or(0, |first| *first + MINUTE + CLOCK_SKEW);
        self.retry.max(allowed).max(last + 500 * (1 << recent.len().min(CALLS_A_MINUTE)))
    }
}

pub fn is_on(edge: &Edge, target: &str) -> bool {
    if target == ZONE { edge.zone_id.is_some() } else { edge.workers_cache }
}

/// Records the purges that must follow `key` to KV.
pub fn add(tx: &Tx, key: &str, revision: Revision, scopes: &[Scope]) -> Result<()> {
    add_for(tx, &tx.settings()?.edge, key, revision, scopes)
}

pub fn add_for(tx: &Tx, edge: &Edge, key: &str, revision: Revision, scopes: &[Scope]) -> Result<()> {
    let scopes = if scopes.len() > MOST_ITEMS { &[Scope::Everything] } else { scopes };
    for target in TARGETS.into_iter().filter(|target| is_on(edge, target)) {
        for scope in scopes {
            let sql = "INSERT INTO edge (target, scope, key, revision) VALUES (?, ?, ?, ?)";
            tx.db.run(sql, args![target, json::write(scope), key, revision])?;
        }
    }
    Ok(())
}

/// Starts the purges that were waiting for KV to accept this revision.
pub fn start(tx: &Tx, key: &str, revision: Revision) -> Result<()> {
    const WAITING: &str = "FROM edge WHERE due IS NULL AND key = ?2 AND revision <= ?3";
    for due in [tx.now, tx.now + WINDOW + CLOCK_SKEW] {
        let columns = "target, scope, key, revision";
        let sql = format!("INSERT INTO edge ({columns}, due) SELECT DISTINCT target, scope, key, ?3, ?1 {WAITING}");
        tx.db.run(&sql, args![due, key, revision])?;
    }
    tx.db.run(&format!("DELETE {WAITING}"), args![0_u64, key, revision])?;
    tx.wake_at(next_due(tx)?);
    Ok(())
}

pub fn waiting(tx: &Tx, target: &str) -> Result<u64> {
    Ok(tx.db.one("SELECT count(*) FROM edge WHERE target = ?", args![target])?.unwrap_or(0))
}

pub fn pace_of(tx: &Tx, target: &str) -> Result<Pace> {
    tx.db.document(target)
}

/// When a target's next call is due, if any purge of it has started.
pub fn due_at(tx: &Tx, target: &str) -> Result<Option<Millis>> {
    let due = tx.db.one::<Option<Millis>>("SELECT min(due) FROM edge WHERE target = ?", args![target])?.flatten();
    due.map(|due| Ok(due.max(pace_of(tx, target)?.not_before()))).transpose()
}

pub fn next_due(tx: &Tx) -> Result<Option<Millis>> {
    Ok([due_at(tx, ZONE)?, due_at(tx, WORKERS_CACHE)?].into_iter().flatten().min())
}

/// The purges of a target whose time has come, each with its id, oldest first.
pub fn ready(tx: &Tx, target: &str) -> Result<Vec<(u64, Scope)>> {
    let sql = "SELECT id, scope FROM edge WHERE target = ? AND due <= ? ORDER BY due";
    Ok(tx.db.all(sql, args![target, tx.now])?.into_iter().map(|(id, Json(scope))| (id, scope)).collect())
}

pub fn forget(tx: &Tx, id: u64) -> Result<()> {
    tx.db.run("DELETE FROM edge WHERE id = ?", args![id])
}

pub fn forget_target(tx: &Tx, target: &str) -> Result<()> {
    tx.db.run("DELETE FROM edge WHERE target = ?", args![target])
}

pub fn save_pace(tx: &Tx, target: &str, pace: &Pace) -> Result<()> {
    tx.db.save(target, pace)
}
