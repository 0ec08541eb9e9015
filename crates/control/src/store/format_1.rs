//! The tables that only a database of format 1 has. They are read once, by the upgrade.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::Json;
use newsstand_model::error::Result;
use newsstand_model::format::index_v1::FileV1;
use newsstand_model::units::{Millis, ReleaseId, Seconds, Version};

const PAGE: u64 = 2_000;

/// Takes a path, and its entry if it had one.
type Visitor<'a> = &'a mut dyn FnMut(String, Option<FileV1>) -> Result<()>;

/// Runs a query of paths and entries a page at a time.
fn each_file(tx: &Tx, sql: &str, visit: Visitor) -> Result<()> {
    let mut after = String::new();
    loop {
        let rows: Vec<(String, Option<Json<FileV1>>)> = tx.db.all(sql, args![after, PAGE])?;
        let Some((last, _)) = rows.last() else { return Ok(()) };
        after.clone_from(last);
        rows.into_iter().try_for_each(|(path, file)| visit(path, file.map(|Json(file)| file)))?;
    }
}

pub fn highest_version(tx: &Tx) -> Result<Version> {
    let sql = "SELECT max(version) FROM bodies WHERE name >= '/' AND name < '0'";
    Ok(tx.db.one(sql, &[])?.flatten().unwrap_or(Version(0)))
}

pub fn sources(tx: &Tx) -> Result<Vec<String>> {
    tx.db.all("SELECT DISTINCT source FROM releases", &[])
}

/// A source's releases with their dates, newest first.
pub fn releases(tx: &Tx, source: &str) -> Result<Vec<(ReleaseId, Seconds)>> {
    let sql = "SELECT id, json_extract(summary, '$.date') FROM releases WHERE source = ? ORDER BY id DESC";
    tx.db.all(sql, args![source])
}

pub fn visit_files(tx: &Tx, visit: Visitor) -> Result<()> {
    each_file(tx, "SELECT path, entry FROM files WHERE path > ?1 ORDER BY path LIMIT ?2", visit)
}

/// Visits the entries that a release replaced.
pub fn visit_replaced(tx: &Tx, release: ReleaseId, visit: Visitor) -> Result<()> {
    let sql =
        format!("SELECT path, before FROM changes WHERE release = {release} AND path > ?1 ORDER BY path LIMIT ?2");
    each_file(tx, &sql, visit)
}

/// Removes the drafts that were not committed, and gives the id of each with the time at which it was opened.
pub fn take_open_drafts(tx: &Tx) -> Result<Vec<(Millis, String)>> {
    let open = tx.db.all("SELECT opened, id FROM drafts WHERE answer IS NULL ORDER BY opened, id", &[])?;
    tx.db.run("DELETE FROM drafts WHERE answer IS NULL", &[])?;
    Ok(open)
}

/// The request that opened a draft.
pub fn manifest(tx: &Tx, id: &str) -> Result<String> {
    let parts: Vec<String> = tx.db.all("SELECT json FROM manifests WHERE draft = ? ORDER BY part", args![id])?;
    Ok(parts.concat())
}

/// Drops format 1's own tables, and the releases that were given no table of files.
pub fn drop_tables(tx: &Tx) -> Result<()> {
    tx.db.run("DELETE FROM releases WHERE id NOT IN (SELECT release FROM tables)", &[])?;
    ["files", "changes", "manifests"].iter().try_for_each(|table| tx.db.run(&format!("DROP TABLE {table}"), &[]))
}
