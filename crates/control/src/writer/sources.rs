//! The `sources` and `tables` tables: which table is each source's live one, and each kept release's table.

use super::tx::Tx;
use crate::db::{Json, args};
use kv_patterns::versioned::Previous;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::Table;
use newsstand_model::json;
use newsstand_model::limits::{KEPT, TABLE_BYTES};
use newsstand_model::units::{ReleaseId, Seconds, Version};
use serde::{Deserialize, Serialize};

/// The name of the document that holds the table of dropped assets.
const DROPPED: &str = "dropped";
/// The name of the document that holds [`Tx::version_floor`].
const FLOOR: &str = "floor";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    /// The release whose table is live, and when it went live.
    pub release: ReleaseId,
    pub since: Seconds,
    /// The releases to fall back on, newest first.
    pub previous: Vec<Previous<ReleaseId>>,
    /// As in a `Layer`.
    pub modified: Seconds,
    /// The files in its table, the expired ones included, and the length of the table's JSON.
    pub files: u64,
    pub bytes: u64,
    /// The keys of the packs of which its files use less than a quarter.
    pub sparse_packs: Vec<String>,
}

/// A source with its live table.
#[derive(Default)]
pub struct LiveSource {
    pub name: String,
    pub state: Source,
    pub table: Table,
}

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

impl Tx<'_> {
    pub fn sources(&self) -> Result<Vec<LiveSource>> {
        let live = |(name, Json(state)): (String, Json<Source>)| {
            Ok(LiveSource { name, table: self.table(state.release)?.unwrap_or_default(), state })
        };
        self.db.all("SELECT name, state FROM sources ORDER BY name", &[])?.into_iter().map(live).collect()
    }

    /// A source that has never had a release is empty.
    pub fn source(&self, name: &str) -> Result<LiveSource> {
        let state: Option<Json<Source>> = self.db.one("SELECT state FROM sources WHERE name = ?", args![name])?;
        let state = state.map(|Json(state)| state).unwrap_or_default();
        Ok(LiveSource { name: name.into(), table: self.table(state.release)?.unwrap_or_default(), state })
    }

    pub fn save_source(&self, name: &str, state: &Source) -> Result<()> {
        self.db.run("INSERT OR REPLACE INTO sources VALUES (?, ?)", args![name, json::write(state)])
    }

    /// The file that is served at a path, and its source.
    pub fn live_file(&self, path: &str) -> Result<Option<(LiveSource, File)>> {
        for source in self.sources()? {
            if let Some(file) = source.table.get(path, self)?.filter(|file| file.is_served(self.now)) {
                return Ok(Some((source, file)));
            }
        }
        Ok(None)
    }

    pub fn table(&self, release: ReleaseId) -> Result<Option<Table>> {
        Ok(self.db.one("SELECT json FROM tables WHERE release = ?", args![release])?.map(|Json(table)| table))
    }

    /// The newest release of a source, up to `release`, whose table is kept.
    pub fn release_at(&self, source: &str, release: ReleaseId) -> Result<Option<ReleaseId>> {
        let sql = "SELECT release FROM tables WHERE release <= ? AND source = ? ORDER BY release DESC LIMIT 1";
        self.db.one(sql, args![release, source])
    }

    /// Keeps a release's table, and gives the length of its JSON.
    pub fn save_table(&self, release: ReleaseId, source: &str, table: &Table) -> Result<u64> {
        let json = encode(table)?;
        self.db.run("INSERT INTO tables VALUES (?, ?, ?)", args![release, source, json]).map(|()| json.len() as u64)
    }

    pub fn kept_tables(&self) -> Result<Vec<ReleaseId>> {
        self.db.all("SELECT release FROM tables", &[])
    }

    /// Forgets all but each source's newest tables and those in `spared`. One more is kept than can be rolled back to,
    /// so that the oldest kept release can be compared with the one before it.
    pub fn forget_old_tables(&self, spared: &[ReleaseId]) -> Result<()> {
        let sql = "DELETE FROM tables WHERE release IN (
                     SELECT release FROM (
                       SELECT release, row_number() OVER (PARTITION BY source ORDER BY release DESC) AS place FROM tables)
                     WHERE place > ?) AND release NOT IN (SELECT value FROM json_each(?))";
        self.db.run(sql, args![KEPT + 1, json::write(&spared)])
    }

    pub fn dropped(&self) -> Result<Table> {
        self.db.document(DROPPED)
    }

    pub fn save_dropped(&self, table: &Table) -> Result<()> {
        self.db.save_text(DROPPED, &encode(table)?)
    }

    /// The highest version that any file has had and may no longer have. A new version is above both this and the one
    /// that it replaces, so no path has one number twice.
    pub fn version_floor(&self) -> Result<Version> {
        self.db.document(FLOOR).map(Version)
    }

    pub fn raise_version_floor(&self, version: Version) -> Result<()> {
        if version > self.version_floor()? { self.db.save(FLOOR, &version.0) } else { Ok(()) }
    }
}
