//! The `sources` table: which release of each source is live.

use crate::store::db::args;
use crate::store::values::Json;
use crate::store::{Tx, tables};
use kv_patterns::versioned::Previous;
use newsstand_model::error::Result;
use newsstand_model::format::file::File;
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::units::{ReleaseId, Seconds};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// The release whose table is live.
    pub release: ReleaseId,
    /// When KV accepted the first index that has it. While it waits for that, this is when it was committed.
    pub since: Seconds,
    pub awaits_kv: bool,
    /// The releases to fall back on, newest first.
    pub previous: Vec<Previous<ReleaseId>>,
    /// As in a `Layer`.
    pub modified: Seconds,
    /// The files in its table, the expired ones included, and the length of the table's JSON.
    pub files: u64,
    pub bytes: u64,
    /// The keys of the packs of which its files use less than a quarter.
    pub sparse_packs: Vec<String>,
    /// The keys of the packs that may have become sparse since a draft was last committed.
    pub thinned_packs: BTreeSet<String>,
}

/// A source with its live table.
#[derive(Default)]
pub struct LiveSource {
    pub name: String,
    pub state: Source,
    pub table: Table,
}

pub fn all(tx: &Tx) -> Result<Vec<LiveSource>> {
    let live = |(name, Json(state)): (String, Json<Source>)| {
        Ok(LiveSource { name, table: tables::get(tx, state.release)?.unwrap_or_default(), state })
    };
    tx.db.all("SELECT name, state FROM sources ORDER BY name", &[])?.into_iter().map(live).collect()
}

/// A source that has never had a release is empty.
pub fn get(tx: &Tx, name: &str) -> Result<LiveSource> {
    let state: Option<Json<Source>> = tx.db.one("SELECT state FROM sources WHERE name = ?", args![name])?;
    let state = state.map(|Json(state)| state).unwrap_or_default();
    Ok(LiveSource { name: name.into(), table: tables::get(tx, state.release)?.unwrap_or_default(), state })
}

pub fn save(tx: &Tx, name: &str, state: &Source) -> Result<()> {
    tx.db.run("INSERT OR REPLACE INTO sources VALUES (?, ?)", args![name, json::write(state)])
}

/// Notes that KV has accepted an index that has every release up to `newest`.
pub fn note_in_kv(tx: &Tx, newest: ReleaseId) -> Result<()> {
    let sql = "UPDATE sources SET state = json_set(state, '$.awaits_kv', json('false'), '$.since', json(?))
               WHERE json_extract(state, '$.awaits_kv') AND json_extract(state, '$.release') <= ?";
    tx.db.run(sql, args![json::write(&tx.seconds()), newest])
}

/// The file that is served at a path, and its source.
pub fn live_file(tx: &Tx, path: &str) -> Result<Option<(LiveSource, File)>> {
    for source in all(tx)? {
        if let Some(file) = source.table.get(path, tx)?.filter(|file| file.is_served(tx.now)) {
            return Ok(Some((source, file)));
        }
    }
    Ok(None)
}
