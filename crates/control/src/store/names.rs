//! The `names` table: the state of each versioned name.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::Json;
use kv_patterns::versioned::Previous;
use newsstand_model::error::Result;
use newsstand_model::json;
use newsstand_model::units::{Seconds, Version};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NameState {
    pub live: Option<Version>,
    pub since: Seconds,
    pub previous: Vec<Previous>,
    /// As in the index.
    pub cleared: Option<String>,
    /// The number of the highest version known to have existed, though its body may be gone.
    pub highest: u64,
}

pub fn get(tx: &Tx, name: &str) -> Result<NameState> {
    let state = tx.db.one("SELECT state FROM names WHERE name = ?", args![name])?;
    Ok(state.map(|Json(state)| state).unwrap_or_default())
}

pub fn all(tx: &Tx) -> Result<Vec<(String, NameState)>> {
    let rows = tx.db.all("SELECT name, state FROM names ORDER BY name", &[])?;
    Ok(rows.into_iter().map(|(name, Json(state))| (name, state)).collect())
}

pub fn save(tx: &Tx, name: &str, state: &NameState) -> Result<()> {
    tx.db.run("INSERT OR REPLACE INTO names VALUES (?, ?)", args![name, json::write(state)])
}

/// Records that a version has existed.
pub fn note_version(tx: &Tx, name: &str, version: Version) -> Result<()> {
    let state = get(tx, name)?;
    save(tx, name, &NameState { highest: state.highest.max(version.0), ..state })
}
