//! The sampled counts that isolates report, and the Ledger's part of the usage report.

use super::Ledger;
use crate::db::args;
use newsstand_model::error::Result;
use newsstand_model::limits::DAY;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use newsstand_model::usage::{CACHE, COOKIE, Counts, DailyCount, PARAMETER, READS, VARIANT};

/// Visitors choose the names of cookies and parameters, so each day has room for only this many names of each kind.
const MAX_NAMES: u64 = 200;

impl<P: Platform> Ledger<P> {
    pub(super) fn count(&self, name: &str, amount: u64, now: Millis) -> Result<()> {
        let Self { db, .. } = self;
        if let Some(kind) = [COOKIE, PARAMETER, VARIANT].into_iter().find(|kind| name.starts_with(kind))
            && db.count(now, name)? == 0
        {
            let names = ["names of ", kind.trim_end()].concat();
            if db.count(now, &names)? >= MAX_NAMES {
                return Ok(());
            }
            db.add_to_count(now, &names, 1)?;
        }
        db.add_to_count(now, name, amount as i64)
    }

    /// The names of cookies and parameters are needed only for the day's advice.
    pub(super) fn delete_old_counts(&self, now: Millis) -> Result<()> {
        let sql = "DELETE FROM counts WHERE day < ? AND (name GLOB ? || '*' OR name GLOB ? || '*')";
        self.db.run(sql, args![now / DAY, COOKIE, PARAMETER])?;
        self.db.forget_old_counts(now)
    }

    /// The counts of KV's reads and writes, and apart from them all the others.
    pub(super) fn usage(&self, now: Millis) -> Result<(Counts, Vec<DailyCount>)> {
        let (days, others) = self.db.counts(now)?.into_iter().partition(|(_, name, _)| name == CACHE || name == READS);
        let (storage_bytes, busiest) = (self.stored_bytes(now)?, self.most_written(now)?);
        Ok((Counts { days, storage_bytes, busiest, ..Counts::default() }, others))
    }
}
