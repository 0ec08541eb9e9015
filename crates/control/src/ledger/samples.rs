//! The sampled counts that isolates report, and the Ledger's part of the usage report.

use crate::store::{Tx, counts, pages};
use newsstand_model::error::Result;
use newsstand_model::usage::{
    CACHE, COOKIE, Counts, DailyCount, MOST_NOT_FOUND, NOT_FOUND, PARAMETER, READS, SAMPLE_WEIGHT, VARIANT,
};

/// Visitors choose the names of cookies, parameters and paths, so each day has room for only this many of each kind.
const MAX_NAMES: u64 = 200;

pub fn add(tx: &Tx, name: &str, amount: u64) -> Result<()> {
    if let Some(kind) = [COOKIE, PARAMETER, VARIANT, NOT_FOUND].into_iter().find(|kind| name.starts_with(kind))
        && counts::today(tx, name)? == 0
        && !make_room(tx, kind)?
    {
        return Ok(());
    }
    counts::add(tx, tx.now, name, amount as i64)
}

/// Takes one of today's places for a name of this kind, and says whether there was one.
fn make_room(tx: &Tx, kind: &str) -> Result<bool> {
    let names = ["names of ", kind.trim_end()].concat();
    let mut freed = 0;
    if counts::today(tx, &names)? >= MAX_NAMES {
        // A scanner asks for each of its paths once, and must not hide a link that breaks later in the day.
        if kind == NOT_FOUND {
            freed = counts::forget_rare_today(tx, kind, SAMPLE_WEIGHT)?;
        }
        if freed == 0 {
            return Ok(false);
        }
    }
    counts::add(tx, tx.now, &names, 1 - freed).map(|()| true)
}

/// The names of cookies and parameters are needed only for the day's advice.
pub fn forget_old(tx: &Tx) -> Result<()> {
    counts::forget_past_family(tx, COOKIE)?;
    counts::forget_past_family(tx, PARAMETER)?;
    counts::forget_old(tx)?;
    counts::trim_past_family(tx, NOT_FOUND, MOST_NOT_FOUND)
}

/// The counts of KV's reads and writes, and apart from them all the others.
pub fn usage(tx: &Tx) -> Result<(Counts, Vec<DailyCount>)> {
    let (days, others) = counts::all(tx)?.into_iter().partition(|(_, name, _)| name == CACHE || name == READS);
    let counts =
        Counts { days, storage_bytes: pages::bytes(tx)?, busiest: pages::most_written(tx)?, ..Counts::default() };
    Ok((counts, others))
}
