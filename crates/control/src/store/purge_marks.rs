//! The purge marks of the index, and the `deliveries` table of the webhooks that have been acted on.

use crate::store::Tx;
use crate::store::db::args;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::purge::Mark;
use newsstand_model::json;
use newsstand_model::limits::DAY;

/// The name of the document that holds the marks.
const MARKS: &str = "purges";
/// They must fit a SQL row.
const MARKS_BYTES: usize = 1 << 20;

pub fn all(tx: &Tx) -> Result<Vec<Mark>> {
    tx.db.document(MARKS)
}

pub fn save(tx: &Tx, marks: &[Mark]) -> Result<()> {
    match json::write(&marks) {
        json if json.len() <= MARKS_BYTES => tx.db.save_text(MARKS, &json),
        _ => Err(Code::TooLarge.because("These paths and tags are too long together. Purge a prefix, or everything.")),
    }
}

pub fn forget_old_deliveries(tx: &Tx) -> Result<()> {
    tx.db.run("DELETE FROM deliveries WHERE at + ? < ?", args![DAY, tx.now])
}

/// Records a webhook's delivery, and says whether it is a new one.
pub fn record_delivery(tx: &Tx, id: &str) -> Result<bool> {
    let sql = "INSERT OR IGNORE INTO deliveries VALUES (?, ?) RETURNING 1";
    Ok(tx.db.one::<u64>(sql, args![id, tx.now])?.is_some())
}
