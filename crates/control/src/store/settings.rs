//! The settings as they were put, and the `settings` table of their history.

use super::Tx;
use super::db::args;
use newsstand_model::api::documents::{KeptDocument, SettingsHistory};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index_v2::Lifted;
use newsstand_model::units::Revision;

// The names of documents: the settings, who changed them, and the private routes that format 2 listed as lifted.
pub(super) const SETTINGS: &str = "settings";
const LOG: &str = "settings-log";
const LIFTED: &str = "lifted";
const LOGGED: usize = 20;

pub fn text(tx: &Tx) -> Result<String> {
    Ok(tx.db.text(SETTINGS)?.unwrap_or_else(|| "{}".into()))
}

pub fn save(tx: &Tx, text: &str) -> Result<()> {
    tx.settings.take();
    tx.db.save_text(SETTINGS, text)
}

pub fn history(tx: &Tx) -> Result<SettingsHistory> {
    Ok(SettingsHistory { settings: tx.db.document(LOG)? })
}

/// Adds the current settings to the history.
pub fn record(tx: &Tx, kept: KeptDocument) -> Result<()> {
    keep_text(tx, kept.revision)?;
    let mut log = history(tx)?.settings;
    log.insert(0, kept);
    for forgotten in log.split_off(log.len().min(LOGGED)) {
        tx.db.run("DELETE FROM settings WHERE revision = ?", args![forgotten.revision])?;
    }
    tx.db.save(LOG, &log)
}

/// Keeps the current settings' text under a revision.
pub fn keep_text(tx: &Tx, revision: Revision) -> Result<()> {
    tx.db.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", args![revision, text(tx)?])
}

pub fn earlier_text(tx: &Tx, revision: Revision) -> Result<String> {
    let absent = || {
        Code::NotFound.because(format!(
            "The settings of revision {revision} are not kept. GET settings/history lists the revisions."
        ))
    };
    tx.db.one("SELECT json FROM settings WHERE revision = ?", args![revision])?.ok_or_else(absent)
}

/// Removes format 2's list of lifted routes, and gives it.
pub fn take_lifted(tx: &Tx) -> Result<Vec<Lifted>> {
    let lifted = tx.db.document(LIFTED)?;
    tx.db.run("DELETE FROM documents WHERE name = ?", args![LIFTED])?;
    Ok(lifted)
}
