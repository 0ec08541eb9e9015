//! When clean-up is next due, and how far it has got.

use crate::store::Tx;
use newsstand_model::error::Result;
use newsstand_model::limits::HOUR;
use newsstand_model::units::Millis;

const MARK_AT: &str = "sweep";
const MARK_CURSOR: &str = "sweep-cursor";
const DELETE_AT: &str = "sweep-deletes";

/// Something has changed, so there may be garbage.
pub fn soon(tx: &Tx) -> Result<()> {
    no_later_than(tx, tx.now + HOUR)
}

pub fn no_later_than(tx: &Tx, latest: Millis) -> Result<()> {
    let due = mark_at(tx)?;
    if due.is_none_or(|due| latest < due) {
        set_mark_at(tx, latest)?;
    }
    tx.wake_at(Some(due.unwrap_or(latest).min(latest)));
    Ok(())
}

/// When marking is next due.
pub fn mark_at(tx: &Tx) -> Result<Option<Millis>> {
    tx.db.document(MARK_AT)
}

pub fn set_mark_at(tx: &Tx, due: Millis) -> Result<()> {
    tx.db.save(MARK_AT, &due)
}

/// The name and number of the body that marking continues after.
pub fn mark_cursor(tx: &Tx) -> Result<(String, u64)> {
    tx.db.document(MARK_CURSOR)
}

pub fn set_mark_cursor(tx: &Tx, last: &(String, u64)) -> Result<()> {
    tx.db.save(MARK_CURSOR, last)
}

/// When deleting may resume after a failure.
pub fn delete_at(tx: &Tx) -> Result<Millis> {
    tx.db.document(DELETE_AT)
}

pub fn set_delete_at(tx: &Tx, due: Millis) -> Result<()> {
    tx.db.save(DELETE_AT, &due)
}
