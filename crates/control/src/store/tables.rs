//! The `tables` table, with each kept release's files, and the table of dropped assets.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::Json;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::guard::Guard;
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::limits::{KEPT, TABLE_BYTES};
use newsstand_model::units::{ReleaseId, Version};

/// The name of the document that holds the table of dropped assets.
const DROPPED: &str = "dropped";
/// The name of the document that holds [`version_floor`].
const FLOOR: &str = "floor";

/// A table's JSON, if that fits a row.
pub fn encode(table: &Table) -> Result<String> {
    let json = json::write(table);
    if json.len() > TABLE_BYTES {
        return Err(Code::TooLarge.because(format!(
            "The list of this source's segments would be over {TABLE_BYTES} bytes, because it has so many long paths. \
             Shorten them, or split the files among several sources."
        )));
    }
    Ok(json)
}

pub fn get(tx: &Tx, release: ReleaseId) -> Result<Option<Table>> {
    Ok(tx.db.one("SELECT json FROM tables WHERE release = ?", args![release])?.map(|Json(table)| table))
}

/// The newest release of a source, up to `release`, whose table is kept.
pub fn release_at(tx: &Tx, source: &str, release: ReleaseId) -> Result<Option<ReleaseId>> {
    let sql = "SELECT release FROM tables WHERE release <= ? AND source = ? ORDER BY release DESC LIMIT 1";
    tx.db.one(sql, args![release, source])
}

/// Keeps a release's table, and gives the length of its JSON.
pub fn save(tx: &Tx, release: ReleaseId, source: &str, table: &Table) -> Result<u64> {
    let json = encode(table)?;
    tx.db
        .run("INSERT INTO tables (release, source, json) VALUES (?, ?, ?)", args![release, source, json])
        .map(|()| json.len() as u64)
}

/// The release and the source of every kept table, newest first.
pub fn kept(tx: &Tx) -> Result<Vec<(ReleaseId, String)>> {
    tx.db.all("SELECT release, source FROM tables ORDER BY release DESC", &[])
}

/// The protection that a table's files were under when it stopped being live.
pub fn guard(tx: &Tx, release: ReleaseId) -> Result<Guard> {
    let guard = tx.db.one("SELECT guard FROM tables WHERE release = ?", args![release])?.flatten();
    Ok(guard.map(|Json(guard)| guard).unwrap_or_default())
}

pub fn save_guard(tx: &Tx, release: ReleaseId, guard: &Guard) -> Result<()> {
    if guard.is_empty() {
        return Ok(());
    }
    tx.db.run("UPDATE tables SET guard = ? WHERE release = ?", args![json::write(guard), release])
}

pub fn forget(tx: &Tx, release: ReleaseId) -> Result<()> {
    tx.db.run("DELETE FROM tables WHERE release = ?", args![release])
}

/// Forgets all but each source's newest tables and those in `spared`. One more is kept than can be rolled back to,
/// so that the oldest kept release can be compared with the one before it.
pub fn forget_old(tx: &Tx, spared: &[ReleaseId]) -> Result<()> {
    let sql = "DELETE FROM tables WHERE release IN (
                     SELECT release FROM (
                       SELECT release, row_number() OVER (PARTITION BY source ORDER BY release DESC) AS place FROM tables)
                     WHERE place > ?) AND release NOT IN (SELECT value FROM json_each(?))";
    tx.db.run(sql, args![KEPT + 1, json::write(&spared)])
}

pub fn dropped(tx: &Tx) -> Result<Table> {
    tx.db.document(DROPPED)
}

pub fn save_dropped(tx: &Tx, table: &Table) -> Result<()> {
    tx.db.save_text(DROPPED, &encode(table)?)
}

/// The highest version that any file has had and may no longer have. A new version is above both this and the one
/// that it replaces, so no path has one number twice.
pub fn version_floor(tx: &Tx) -> Result<Version> {
    tx.db.document(FLOOR).map(Version)
}

pub fn raise_version_floor(tx: &Tx, version: Version) -> Result<()> {
    if version > version_floor(tx)? { tx.db.save(FLOOR, &version.0) } else { Ok(()) }
}
