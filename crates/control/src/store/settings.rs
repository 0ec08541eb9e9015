//! The settings as they were put, and their history.

use crate::store::{Tx, tables};
use newsstand_model::api::documents::{KeptDocument, SettingsHistory};
use newsstand_model::error::Result;
use newsstand_model::format::index::LiftedRoutes;

// The names of two documents: the lifted private routes, oldest first, and who changed the settings, newest first.
const LIFTED: &str = "lifted";
const LOG: &str = "settings-log";
/// The name of the document that holds the settings, as they were put.
pub const SETTINGS: &str = "settings";
const MOST_LIFTED: usize = 16;

pub fn text(tx: &Tx) -> Result<String> {
    Ok(tx.db.text(SETTINGS)?.unwrap_or_else(|| "{}".into()))
}

pub fn history(tx: &Tx) -> Result<SettingsHistory> {
    Ok(SettingsHistory { settings: tx.db.document(LOG)? })
}

pub fn lifted_routes(tx: &Tx) -> Result<Vec<LiftedRoutes>> {
    tx.db.document(LIFTED)
}

/// Past the limit, the two oldest records become one, which withholds at least what both did.
pub fn add_lifted_routes(tx: &Tx, new: LiftedRoutes) -> Result<()> {
    let mut all = lifted_routes(tx)?;
    all.push(new);
    if all.len() > MOST_LIFTED {
        let oldest = all.remove(0);
        all.iter_mut().take(1).for_each(|next| next.routes.absorb(&oldest.routes));
    }
    tx.db.save(LIFTED, &all)
}

/// Forgets the lifted routes that are older than every kept table and every dropped asset.
pub fn forget_lifted_routes(tx: &Tx) -> Result<()> {
    let all = lifted_routes(tx)?;
    let oldest = tables::kept(tx)?.into_iter().min();
    let matters =
        |lifted: &&LiftedRoutes| lifted.is_recent(tx.now) || oldest.is_some_and(|oldest| oldest <= lifted.release);
    let kept: Vec<_> = all.iter().filter(matters).collect();
    if kept.len() < all.len() { tx.db.save(LIFTED, &kept) } else { Ok(()) }
}

pub fn save_log(tx: &Tx, log: &[KeptDocument]) -> Result<()> {
    tx.db.save(LOG, &log)
}

pub fn save(tx: &Tx, text: &str) -> Result<()> {
    tx.settings.take();
    tx.db.save_text(SETTINGS, text)
}
