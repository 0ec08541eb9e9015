//! The `counts` table: what each UTC day has used.

use crate::store::Tx;
use crate::store::db::{Use, args};
use newsstand_model::error::Result;
use newsstand_model::limits::DAY;
use newsstand_model::units::Millis;
use newsstand_model::usage::{DAYS, DailyCount, REQUESTS, ROWS_READ, ROWS_WRITTEN};

/// The name of the daily count of the writes that KV refused for its quota.
pub const QUOTA_REFUSALS: &str = "quota-refusals";
/// Saving the counts writes rows too, so requests that only read are saved this many at a time.
const UNSAVED_REQUESTS: u64 = 16;

/// The count for this UTC day, which is how Cloudflare's quotas run.
pub fn today(tx: &Tx, name: &str) -> Result<u64> {
    Ok(tx.db.one("SELECT count FROM counts WHERE day = ? AND name = ?", args![tx.now / DAY, name])?.unwrap_or(0))
}

/// Changes the count for the day of `when`.
pub fn add(tx: &Tx, when: Millis, name: &str, change: i64) -> Result<()> {
    let sql = "INSERT INTO counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
    tx.db.run(sql, args![when / DAY, name, change])
}

/// Everything that was counted in the last [`DAYS`].
pub fn all(tx: &Tx) -> Result<Vec<DailyCount>> {
    tx.db.all("SELECT day, name, max(count, 0) FROM counts WHERE day + ? > ?", args![DAYS, tx.now / DAY])
}

pub fn forget_old(tx: &Tx) -> Result<()> {
    tx.db.run("DELETE FROM counts WHERE day <= ?", args![(tx.now / DAY).saturating_sub(DAYS)])
}

/// Forgets earlier days' counts whose names begin with `prefix`.
pub fn forget_past_family(tx: &Tx, prefix: &str) -> Result<()> {
    tx.db.run("DELETE FROM counts WHERE day < ? AND name GLOB ? || '*'", args![tx.now / DAY, prefix])
}

/// Keeps only the `most` largest of each earlier day's counts whose names begin with `prefix`.
pub fn trim_past_family(tx: &Tx, prefix: &str, most: usize) -> Result<()> {
    let sql = "SELECT day, name FROM counts WHERE day < ? AND name GLOB ? || '*' ORDER BY day, count DESC, name";
    let rows: Vec<(u64, String)> = tx.db.all(sql, args![tx.now / DAY, prefix])?;
    for (day, name) in rows.chunk_by(|a, b| a.0 == b.0).flat_map(|of_day| of_day.iter().skip(most)) {
        tx.db.run("DELETE FROM counts WHERE day = ? AND name = ?", args![*day, name])?;
    }
    Ok(())
}

/// Forgets today's counts of up to `rare` whose names begin with `prefix`, and says how many there were.
pub fn forget_rare_today(tx: &Tx, prefix: &str, rare: u64) -> Result<i64> {
    let sql = "DELETE FROM counts WHERE day = ? AND name GLOB ? || '*' AND count <= ? RETURNING name";
    let names: Vec<String> = tx.db.all(sql, args![tx.now / DAY, prefix, rare])?;
    Ok(names.len() as i64)
}

/// Counts a request or an alarm, with the rows that it used. An object that is evicted loses the last few that
/// only read, so these counts are a little low.
pub fn count_request(tx: &Tx) -> Result<()> {
    tx.db.unsaved.update(|used| Use { requests: used.requests + 1, ..used });
    let Use { requests, rows_read, rows_written } = tx.db.unsaved.get();
    if rows_written > 0 || rows_read >= 1000 || requests >= UNSAVED_REQUESTS {
        for (name, count) in [(REQUESTS, requests), (ROWS_READ, rows_read + 3), (ROWS_WRITTEN, rows_written + 3)] {
            add(tx, tx.now, name, count as i64)?;
        }
        tx.db.unsaved.take();
    }
    Ok(())
}
