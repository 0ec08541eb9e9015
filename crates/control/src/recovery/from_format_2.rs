//! Moves a database of format 2 to format 3: the list of lifted routes becomes a guard on each table and draft that it
//! concerned, and each draft gets a base. It is one transaction, and KV is not touched.

use crate::publish::{reconfigure, waiting};
use crate::store::drafts::{self, Staged};
use crate::store::identity::{self, Identity};
use crate::store::{Tx, settings, sources, storage, tables};
use crate::sync::writes;
use newsstand_model::error::Result;
use newsstand_model::format::guard::{Guard, Protection};
use newsstand_model::format::index_v2::Lifted;
use std::collections::BTreeMap;

pub fn upgrade(tx: &Tx) -> Result<()> {
    let identity = identity::get(tx)?;
    if identity.format >= 3 {
        return Ok(());
    }
    identity::save(tx, &Identity { format: 3, ..identity })?;
    if let Some(newest) = settings::history(tx)?.settings.first() {
        settings::keep_text(tx, newest.revision)?;
    }
    storage::recount(tx)?;

    let lifted = settings::take_lifted(tx)?;
    let current = Protection::of(&*tx.settings()?);
    guard_tables(tx, &lifted, &current)?;
    guard_drafts(tx, &lifted)?;
    for lifted in &lifted {
        reconfigure::withdraw_dropped(tx, &|path, file| {
            lifted.came_after_drop(file.expires)
                && lifted.protection.is_stricter_than(&current, path, tx.unicode_forms())
        })?;
    }
    waiting::follow_all(tx)?;
    // KV's index would still serve these from a schedule.
    if waiting::withheld_warnings(tx)?.is_empty() { Ok(()) } else { writes::change_site(tx) }
}

/// A table that is not live was last served under the current routes, or under some that have been lifted since.
fn guard_tables(tx: &Tx, lifted: &[Lifted], current: &Protection) -> Result<()> {
    let mut successors = BTreeMap::new();
    for (release, source) in tables::kept(tx)? {
        let Some(successor) = successors.insert(source, release) else { continue };
        let mut guard = Guard::of(current);
        for lifted in lifted.iter().filter(|lifted| lifted.release >= successor) {
            guard.add(&lifted.protection);
        }
        tables::save_guard(tx, release, &guard)?;
    }
    Ok(())
}

fn guard_drafts(tx: &Tx, lifted: &[Lifted]) -> Result<()> {
    for (id, mut draft) in drafts::all(tx)? {
        let staged = drafts::staged(tx, &id)?;
        let live = sources::get(tx, &draft.source)?.state.release;
        draft.base = staged.as_ref().and_then(|staged| staged.built_on).unwrap_or(live);
        for lifted in lifted.iter().filter(|lifted| lifted.at.millis() + 1000 > draft.opened) {
            draft.guard.add(&lifted.protection);
        }
        draft.is_adopted = id.starts_with("adopted-");
        if draft.is_adopted {
            draft.is_complete = true;
            draft.link = [identity::get(tx)?.id, id.clone()].concat();
        } else if let Some(staged) = staged.filter(|staged| staged.built_on.is_none()) {
            // It is the table of a draft that this one replaced, which may be older than any of the lifted routes.
            let mut guard = Guard::default();
            lifted.iter().for_each(|lifted| guard.add(&lifted.protection));
            drafts::save_staged(tx, &id, &Staged { replaced: Some(guard), ..staged })?;
        }
        drafts::save(tx, &id, &draft)?;
    }
    Ok(())
}
