//! The sampled counts that isolates report, and the Ledger's part of the usage report.

use crate::store::{Tx, counts, pages};
use newsstand_model::error::Result;
use newsstand_model::usage::{CACHE, COOKIE, Counts, DailyCount, PARAMETER, READS, VARIANT};

/// Visitors choose the names of cookies and parameters, so each day has room for only this many names of each kind.
const MAX_NAMES: u64 = 200;

pub fn add(tx: &Tx, name: &str, amount: u64) -> Result<()> {
    if let Some(kind) = [COOKIE, PARAMETER, VARIANT].into_iter().find(|kind| name.starts_with(kind))
        && counts::today(tx, name)? == 0
    {
        let names = ["names of ", kind.trim_end()].concat();
        if counts::today(tx, &names)? >= MAX_NAMES {
            return Ok(());
        }
        counts::add(tx, tx.now, &names, 1)?;
    }
    counts::add(tx, tx.now, name, amount as i64)
}

/// The names of cookies and parameters are needed only for the day's advice.
pub fn forget_old(tx: &Tx) -> Result<()> {
    counts::forget_past_family(tx, COOKIE)?;
    counts::forget_past_family(tx, PARAMETER)?;
    counts::forget_old(tx)
}

/// The counts of KV's reads and writes, and apart from them all the others.
pub fn usage(tx: &Tx) -> Result<(Counts, Vec<DailyCount>)> {
    let (days, others) = counts::all(tx)?.into_iter().partition(|(_, name, _)| name == CACHE || name == READS);
    let counts =
        Counts { days, storage_bytes: pages::bytes(tx)?, busiest: pages::most_written(tx)?, ..Counts::default() };
    Ok((counts, others))
}
