//! The drafts that are waiting to go live, soonest first.

use crate::store::Tx;
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::Result;
use newsstand_model::units::Seconds;

/// The name of the document that lists the scheduled releases, soonest first.
const SCHEDULE: &str = "schedule";

pub fn all(tx: &Tx) -> Result<Vec<ScheduledRelease>> {
    tx.db.document(SCHEDULE)
}

pub fn time_of(tx: &Tx, id: &str) -> Result<Option<Seconds>> {
    Ok(all(tx)?.iter().find(|scheduled| scheduled.draft == id).map(|scheduled| scheduled.at))
}

pub fn add(tx: &Tx, new: ScheduledRelease) -> Result<()> {
    let mut schedule = all(tx)?;
    schedule.retain(|scheduled| scheduled.draft != new.draft);
    tx.wake_at(Some(new.at.millis()));
    schedule.insert(schedule.partition_point(|scheduled| scheduled.at <= new.at), new);
    tx.db.save(SCHEDULE, &schedule)
}

pub fn remove(tx: &Tx, id: &str) -> Result<()> {
    let mut schedule = all(tx)?;
    schedule.retain(|scheduled| scheduled.draft != id);
    tx.db.save(SCHEDULE, &schedule)
}
