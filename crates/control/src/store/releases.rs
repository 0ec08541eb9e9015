//! The `releases` table: a summary of each kept release.

use crate::store::db::args;
use crate::store::values::Json;
use crate::store::{Tx, tables};
use newsstand_model::api::releases::{Release, ReleaseList};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::limits::KEPT;
use newsstand_model::units::ReleaseId;

/// The name of the document that holds the newest release's number.
const RELEASE: &str = "release";
const LISTED_RELEASES: u64 = 200;
const PLACED: &str =
    "SELECT id, summary, row_number() OVER (PARTITION BY source ORDER BY id DESC) AS place FROM releases";

pub fn not_kept(release: ReleaseId) -> Problem {
    Code::NotFound.because(format!(
        "There is no release {release}. The last {KEPT} of each source are kept, while storage allows."
    ))
}

pub fn newest(tx: &Tx) -> Result<ReleaseId> {
    tx.db.document(RELEASE)
}

/// Has the next release's number follow this one, if that is higher than the newest.
pub fn skip_to(tx: &Tx, release: ReleaseId) -> Result<()> {
    tx.db.save(RELEASE, &release.max(newest(tx)?))
}

pub fn record(tx: &Tx, release: &Release) -> Result<()> {
    tx.db.save(RELEASE, &release.release)?;
    tx.db.run("INSERT INTO releases VALUES (?, ?, ?)", args![release.release, release.source, json::write(release)])
}

/// A release that can be rolled back to, with its table.
pub fn kept(tx: &Tx, release: ReleaseId) -> Result<(Release, Table)> {
    get(tx, release)?.zip(tables::get(tx, release)?).ok_or_else(|| not_kept(release))
}

pub fn list(tx: &Tx) -> Result<ReleaseList> {
    // However busy one source is, every other's kept releases are listed.
    let sql = format!("SELECT summary FROM ({PLACED}) WHERE place <= ? OR id + ? > ? ORDER BY id DESC");
    let rows = tx.db.all(&sql, args![KEPT, LISTED_RELEASES, newest(tx)?])?;
    Ok(ReleaseList { release: newest(tx)?, releases: rows.into_iter().map(|Json(release)| release).collect() })
}

/// Forgets all but each source's newest releases and those in `spared`.
pub fn forget_old(tx: &Tx, spared: &[ReleaseId]) -> Result<()> {
    let old = format!("SELECT id FROM ({PLACED}) WHERE place > ? AND id NOT IN (SELECT value FROM json_each(?))");
    tx.db.run(&format!("DELETE FROM releases WHERE id IN ({old})"), args![KEPT, json::write(&spared)])
}

pub fn get(tx: &Tx, release: ReleaseId) -> Result<Option<Release>> {
    Ok(tx.db.one("SELECT summary FROM releases WHERE id = ?", args![release])?.map(|Json(summary)| summary))
}

pub fn forget(tx: &Tx, release: ReleaseId) -> Result<()> {
    tx.db.run("DELETE FROM releases WHERE id = ?", args![release])
}
