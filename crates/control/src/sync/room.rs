//! The budget for storage. Uploads are counted against it as they are made, and clean-up makes room ahead of them.

use crate::store::storage::{self, Storage};
use crate::store::{Tx, sweeps};
use newsstand_model::error::{Code, Result};
use newsstand_model::limits::DAY;
use newsstand_model::units::Millis;

/// How long a publish counts as recent.
const RECENT: Millis = 7 * DAY;
/// Clean-up waits this long after a change, so that KV has the index first.
const PAUSE: Millis = 10_000;

/// Refuses uploads of `bytes` that would take KV past the budget.
pub fn afford(tx: &Tx, bytes: u64) -> Result<()> {
    let Some(budget) = tx.settings()?.storage_budget().filter(|_| bytes > 0) else { return Ok(()) };
    let left = budget.saturating_sub(storage::get(tx)?.used);
    if bytes <= left {
        return Ok(());
    }
    Err(Code::Quota.because(format!(
        "This needs at least {bytes} bytes of KV storage, and {left} of budget.storage's {budget} are left. If old \
         releases hold the room, clean-up frees it in about 20 minutes. Otherwise remove files or discard drafts, raise \
         budget.storage, or set plan to paid."
    )))
}

/// Has clean-up try to make room for uploads that were refused, if room was what they lacked.
pub fn ask_for(tx: &Tx, bytes: u64) -> Result<()> {
    if afford(tx, bytes).is_ok() {
        return Ok(());
    }
    storage::save(tx, &Storage { wanted: bytes, ..storage::get(tx)? })?;
    sweeps::no_later_than(tx, tx.now)
}

/// Counts an upload that is about to be made.
pub fn take(tx: &Tx, bytes: u64) -> Result<()> {
    afford(tx, bytes)?;
    let storage = storage::get(tx)?;
    storage::save(tx, &Storage { used: storage.used + bytes, uploaded: storage.uploaded + bytes, ..storage })
}

/// Undoes [`take`], for an upload that KV refused.
pub fn give_back(tx: &Tx, bytes: u64) -> Result<()> {
    let storage = storage::get(tx)?;
    let used = storage.used.saturating_sub(bytes);
    storage::save(tx, &Storage { used, uploaded: storage.uploaded.saturating_sub(bytes), ..storage })
}

/// Notes the size of a change that has gone live, and hurries clean-up if another as large would not fit.
pub fn after_change(tx: &Tx) -> Result<()> {
    let mut storage = storage::get(tx)?;
    if storage.uploaded > 0 {
        if storage.uploaded >= spare(tx, &storage) {
            storage.largest = storage.uploaded;
            storage.largest_at = tx.now;
        }
        storage.uploaded = 0;
        storage::save(tx, &storage)?;
    }
    if tx.settings()?.storage_budget().is_some_and(|budget| storage.used + spare(tx, &storage) > budget) {
        sweeps::no_later_than(tx, tx.now + PAUSE)?;
    }
    Ok(())
}

/// The room to keep free: enough for a publish as large as the recent ones.
pub fn spare(tx: &Tx, storage: &Storage) -> u64 {
    if tx.now < storage.largest_at + RECENT { storage.largest } else { 0 }
}

pub fn warnings(tx: &Tx) -> Result<Vec<String>> {
    let Some(budget) = tx.settings()?.storage_budget() else { return Ok(Vec::new()) };
    let storage = storage::get(tx)?;
    let mut warnings = Vec::new();
    if storage.trimmed_at > 0 && tx.now < storage.trimmed_at + RECENT {
        warnings.push(format!(
            "Older releases were given up to keep KV's storage under budget.storage ({budget} bytes), so fewer can be \
             rolled back to."
        ));
    }
    if storage.used + spare(tx, &storage) > budget {
        warnings.push(format!(
            "KV's storage holds {} of budget.storage's {budget} bytes, so a publish as large as the recent ones does \
             not fit just now.",
            storage.used
        ));
    }
    Ok(warnings)
}
