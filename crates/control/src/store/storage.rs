//! How much of KV the bodies take, and how much publishing has lately asked for.

use super::{Tx, bodies};
use newsstand_model::error::Result;
use newsstand_model::units::Millis;
use serde::{Deserialize, Serialize};

const STORAGE: &str = "storage";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Storage {
    /// The bytes of the bodies at the last count, and of those uploaded since.
    pub used: u64,
    /// The bytes uploaded since the last change that went live.
    pub uploaded: u64,
    /// The most that one recent change uploaded, and when.
    pub largest: u64,
    pub largest_at: Millis,
    /// The bytes of a publish that was refused for want of room, until clean-up has tried to make some.
    pub wanted: u64,
    /// When history was last given up for room.
    pub trimmed_at: Millis,
}

pub fn get(tx: &Tx) -> Result<Storage> {
    tx.db.document(STORAGE)
}

pub fn save(tx: &Tx, storage: &Storage) -> Result<()> {
    tx.db.save(STORAGE, storage)
}

/// Adds up the bodies again. It reads a row for each, so only clean-up and recovery do it.
pub fn recount(tx: &Tx) -> Result<()> {
    let storage = get(tx)?;
    let used = bodies::bytes(tx)?;
    if used == storage.used { Ok(()) } else { save(tx, &Storage { used, ..storage }) }
}
