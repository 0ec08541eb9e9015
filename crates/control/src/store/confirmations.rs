//! The Ledger's `confirmations` table: the source of the KV record of pages that outlived a purge unchanged.

use super::Tx;
use super::db::args;
use newsstand_model::error::Result;
use newsstand_model::format::page::Confirmations;
use newsstand_model::limits::PAGE_LIFE;
use newsstand_model::units::Millis;
use serde::{Deserialize, Serialize};

const SCHEDULE: &str = "confirmations";
/// The key lists this many of the latest pages, in about 200 kB.
const MAX_PAGES: u64 = 5_000;

/// When the key is written. Most pages come back soon after a purge, so the writes grow further apart until the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Schedule {
    /// Absent if KV has every confirmation.
    pub due: Option<Millis>,
    pub written: Millis,
    pub interval: Millis,
    /// The revision of the newest purge that a page was confirmed after.
    pub purge: u64,
    /// The cache's budget, as the last offer stated it.
    pub budget: u64,
}

pub fn schedule(tx: &Tx) -> Result<Schedule> {
    tx.db.document(SCHEDULE)
}

/// Also asks for the alarm, if a write is due.
pub fn save_schedule(tx: &Tx, schedule: &Schedule) -> Result<()> {
    tx.wake_at(schedule.due);
    tx.db.save(SCHEDULE, schedule)
}

pub fn add(tx: &Tx, fingerprint: &str, as_of: u64) -> Result<()> {
    let sql = "INSERT INTO confirmations VALUES (?, ?) ON CONFLICT DO UPDATE SET as_of = max(as_of, excluded.as_of)";
    tx.db.run(sql, args![fingerprint, as_of])
}

/// Forgets all but the latest confirmations, and gives those.
pub fn latest(tx: &Tx) -> Result<Confirmations> {
    let surplus = "SELECT fingerprint FROM confirmations ORDER BY as_of DESC LIMIT -1 OFFSET ?";
    let sql = format!("DELETE FROM confirmations WHERE as_of + ? < ? OR fingerprint IN ({surplus})");
    tx.db.run(&sql, args![PAGE_LIFE, tx.now, MAX_PAGES])?;
    let rows: Vec<(String, u64)> = tx.db.all("SELECT fingerprint, as_of FROM confirmations", &[])?;
    Ok(Confirmations { pages: rows.into_iter().collect() })
}
