//! The `packs` table lists what each pack holds, so that any later draft with the same path and bytes finds the upload.

use crate::store::Tx;
use crate::store::db::args;
use newsstand_model::error::Result;
use newsstand_model::format::file::Pack;
use newsstand_model::format::keys;
use newsstand_model::format::table::{Record, Segment};
use newsstand_model::units::Millis;

pub fn record(tx: &Tx, pack: &Pack, records: &[Record]) -> Result<()> {
    let [first, last] = [records.first(), records.last()].map(|record| record.map(|(path, _)| path.as_str()));
    let sql = "INSERT OR IGNORE INTO packs VALUES (?, ?, ?, ?)";
    tx.db.run(sql, args![pack.key(), first, last, Segment::encode(records).to_base64()])
}

/// The key, first path and last path of every pack on record, oldest first.
pub fn ranges(tx: &Tx) -> Result<Vec<(String, String, String)>> {
    let mut packs: Vec<(String, _, _)> = tx.db.all("SELECT key, first, last FROM packs", &[])?;
    packs.sort_by_cached_key(|(key, ..)| written(key));
    Ok(packs)
}

/// The files in a pack.
pub fn files(tx: &Tx, key: &str) -> Result<Segment> {
    let data: Option<String> = tx.db.one("SELECT data FROM packs WHERE key = ?", args![key])?;
    Ok(Segment::from_base64(&data.unwrap_or_default())?)
}

/// Keeps drafts from finding a pack that is lost or doomed.
pub fn forget(tx: &Tx, key: &str) -> Result<()> {
    tx.db.run("DELETE FROM packs WHERE key = ?", args![key])
}

/// When the pack with this key was written.
pub fn written(key: &str) -> Millis {
    keys::split_body(key).map_or(0, |(_, written)| written)
}
