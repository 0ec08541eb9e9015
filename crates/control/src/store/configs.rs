//! The `configs` table: the latest revisions of the config, each as it was put.

use crate::store::Tx;
use crate::store::db::args;
use crate::store::values::Json;
use newsstand_model::api::Note;
use newsstand_model::api::documents::{ConfigHistory, KeptDocument};
use newsstand_model::error::{Code, Result};
use newsstand_model::json;
use newsstand_model::units::{Revision, Seconds};
use serde::{Deserialize, Serialize};

const KEPT_CONFIGS: u64 = 20;

/// The `note` column.
#[derive(Default, Serialize, Deserialize)]
struct Signed {
    #[serde(flatten)]
    note: Note,
    actor: Option<String>,
}

/// A config as it was put: that of a revision, or the newest.
pub fn get(tx: &Tx, revision: Option<Revision>) -> Result<String> {
    let sql = "SELECT json FROM configs WHERE revision = coalesce(?, revision) ORDER BY revision DESC LIMIT 1";
    let unknown = || Code::NotFound.because("No config has that revision. GET config/history lists them.");
    tx.db.one(sql, args![revision])?.or_else(|| revision.is_none().then(|| "{}".into())).ok_or_else(unknown)
}

pub fn save(tx: &Tx, revision: Revision, json: &str, note: &Note) -> Result<()> {
    tx.db.run(
        "INSERT INTO configs VALUES (?, ?, ?)",
        args![revision, json, json::write(&Signed { note: note.clone(), actor: tx.actor() })],
    )?;
    let surplus = "SELECT revision FROM configs ORDER BY revision DESC LIMIT -1 OFFSET ?";
    tx.db.run(&format!("DELETE FROM configs WHERE revision IN ({surplus})"), args![KEPT_CONFIGS])
}

pub fn history(tx: &Tx) -> Result<ConfigHistory> {
    let sql = "SELECT revision, length(CAST(json AS BLOB)), note FROM configs ORDER BY revision DESC";
    let kept = |(revision, size, note): (Revision, u64, Option<Json<Signed>>)| {
        let Signed { note: Note { message, author }, actor } = note.map(|Json(note)| note).unwrap_or_default();
        KeptDocument { revision, date: Seconds::of(revision.0), size, message, author, actor }
    };
    Ok(ConfigHistory { configs: tx.db.all(sql, &[])?.into_iter().map(kept).collect() })
}

/// Whether a kept revision has exactly this text.
pub fn contains(tx: &Tx, text: &str) -> Result<bool> {
    Ok(tx.db.one::<u64>("SELECT 1 FROM configs WHERE json = ?", args![text])?.is_some())
}
