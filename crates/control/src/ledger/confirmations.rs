//! Pages that come back unchanged after a purge are listed together in one KV key, instead of each being written again.

use crate::store::confirmations::{self, Schedule};
use crate::store::{Tx, counts};
use newsstand_model::error::Result;
use newsstand_model::format::page::Confirmations;
use newsstand_model::limits::{DAY, HOUR, MINUTE};
use newsstand_model::units::Millis;
use newsstand_model::usage::CACHE;
use newsstand_model::wire::{Offer, Outcome};

/// The name of the daily count of the key's writes.
const WRITES: &str = "confirmations";
/// A write waits this long for more pages.
const GATHERING: Millis = 15_000;

/// Records that the offered page is the same as KV's purged copy.
pub fn confirm(tx: &Tx, offer: &Offer) -> Result<()> {
    confirmations::add(tx, &offer.fingerprint, offer.as_of)?;
    let mut schedule = Schedule { budget: offer.budget, ..confirmations::schedule(tx)? };
    if offer.purged > schedule.purge {
        schedule.purge = offer.purged;
        schedule.interval = 0;
    }
    let due = (tx.now + GATHERING).max(schedule.written + schedule.interval);
    // An alarm that is long overdue was lost, so it is set again.
    if schedule.due.is_none_or(|set| due < set || set + MINUTE < tx.now) {
        confirmations::save_schedule(tx, &Schedule { due: Some(due), ..schedule })?;
    }
    Ok(())
}

/// Charges the write to the budget and gives its time and value, unless there is nothing to write or no budget.
pub fn begin_write(tx: &Tx) -> Result<Option<(Millis, Confirmations)>> {
    let schedule = confirmations::schedule(tx)?;
    if schedule.due.is_none() {
        return Ok(None);
    }
    if counts::today(tx, CACHE)? >= schedule.budget || counts::today(tx, WRITES)? >= schedule.budget.div_ceil(4) {
        let tomorrow = tx.now - tx.now % DAY + DAY;
        confirmations::save_schedule(tx, &Schedule { due: Some(tomorrow), ..schedule })?;
        return Ok(None);
    }
    counts::add(tx, tx.now, CACHE, 1)?;
    counts::add(tx, tx.now, WRITES, 1)?;
    let interval = (4 * schedule.interval).clamp(MINUTE, HOUR);
    confirmations::save_schedule(tx, &Schedule { due: None, written: tx.now, interval, ..schedule })?;
    Ok(Some((tx.now, confirmations::latest(tx)?)))
}

/// Arranges to repeat a write that failed.
pub fn retry(tx: &Tx, began: Millis, outcome: Outcome) -> Result<()> {
    if outcome == Outcome::Refused {
        counts::add(tx, began, CACHE, -1)?;
        counts::add(tx, began, WRITES, -1)?;
    }
    let schedule = confirmations::schedule(tx)?;
    let due = tx.now + schedule.interval.max(GATHERING);
    confirmations::save_schedule(tx, &Schedule { due: Some(due), ..schedule })
}
