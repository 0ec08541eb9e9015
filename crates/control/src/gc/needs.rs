//! Which keys are needed, and by what. Segments' lists of keys are read one at a time, so memory does not grow with the
//! site.

use crate::store::{Tx, bodies, draft_files, drafts, manifests, names, releases, segments, sources, tables};
use crate::sync::index::FALLBACK_LIFE;
use newsstand_model::error::Result;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::format::table::Table;
use newsstand_model::limits::{DRAFT_LIFE, KEPT, MINUTE};
use newsstand_model::units::{Millis, ReleaseId, Seconds};
use std::collections::{BTreeMap, BTreeSet};

/// From dooming to deleting: the window, several times over.
pub const GRACE: Millis = 10 * MINUTE;

/// Why a key is kept, from the weakest reason to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    None,
    /// Only to roll back to the release, or the version, of this date. It may be given up for room.
    History(Seconds, ReleaseId),
    Essential,
}

/// What KV's own copies of the index and of pointers name, where those may differ from the database.
#[derive(Default)]
pub struct InKv {
    pub tables: Vec<Table>,
    pub keys: Vec<String>,
}

/// Whether the fallbacks of something that went live then may still be needed.
fn is_recent(tx: &Tx, since: Seconds) -> bool {
    tx.now < since.millis() + FALLBACK_LIFE
}

/// The releases that recent rollbacks brought back. Each stays, so that a rollback whose answer was lost can be repeated.
pub fn restored_releases(tx: &Tx) -> Result<Vec<ReleaseId>> {
    let mut restored = Vec::new();
    for source in sources::all(tx)?.into_iter().filter(|source| is_recent(tx, source.state.since)) {
        restored.extend(releases::get(tx, source.state.release)?.and_then(|live| live.restored));
    }
    Ok(restored)
}

/// The releases whose tables stay however old they are: those, the fallbacks, and the ones that drafts are compared with.
pub fn pinned_releases(tx: &Tx) -> Result<Vec<ReleaseId>> {
    let recent = sources::all(tx)?.into_iter().filter(|source| is_recent(tx, source.state.since));
    let mut pinned: Vec<_> = recent.flat_map(|source| source.state.previous).map(|old| old.id).collect();
    pinned.extend(restored_releases(tx)?);
    for (_, draft) in drafts::all(tx)? {
        pinned.extend([draft.base, draft.opened_on]);
        pinned.extend(draft.cleared_by);
    }
    Ok(pinned)
}

/// Each kept table's release, the most needed first. A source's live release and the one before it are essential.
pub fn kept_tables(tx: &Tx) -> Result<Vec<(ReleaseId, Need)>> {
    let pinned = pinned_releases(tx)?;
    let mut sources = Vec::new();
    let mut kept = Vec::new();
    for (release, source) in tables::kept(tx)? {
        let need = if pinned.contains(&release) || sources.iter().filter(|seen| **seen == source).count() < 2 {
            sources.push(source);
            Need::Essential
        } else {
            Need::History(releases::get(tx, release)?.map(|summary| summary.date).unwrap_or_default(), release)
        };
        kept.push((release, need));
    }
    kept.sort_by_key(|(_, need)| std::cmp::Reverse(*need));
    Ok(kept)
}

/// Visits the keys of what is served, what stands in for it, what can be rolled back to, and what drafts rely on. A key
/// may be visited more than once.
pub fn visit(tx: &Tx, in_kv: &InKv, visit: &mut dyn FnMut(&str, Need)) -> Result<()> {
    let mut needed_manifests = BTreeMap::new();
    visit_named(tx, in_kv, &mut |key, need| {
        if key.starts_with(ObjectKind::Manifest.prefix()) {
            let strongest = needed_manifests.entry(key.to_owned()).or_insert(need);
            *strongest = need.max(*strongest);
        }
        visit(key, need);
    })?;
    for (manifest, need) in needed_manifests {
        manifests::chunk_keys(tx, &manifest)?.iter().for_each(|key| visit(key, need));
    }
    Ok(())
}

/// The same, but for the chunks that only a manifest names.
fn visit_named(tx: &Tx, in_kv: &InKv, visit: &mut dyn FnMut(&str, Need)) -> Result<()> {
    draft_files::visit_held(tx, &mut |key| visit(key, Need::Essential))?;
    in_kv.keys.iter().for_each(|key| visit(key, Need::Essential));
    visit_versions(tx, visit)?;

    let mut seen = BTreeSet::new();
    let mut visit_table = |table: &Table, need| -> Result<()> {
        segments::refs_of(&table.inline, tx.now.saturating_sub(GRACE))?.iter().for_each(|key| visit(key, need));
        for segment in table.segments.iter().filter(|segment| seen.insert(segment.key.clone())) {
            visit(&segment.key, need);
            segments::stored_refs(tx, &segment.key)?.lines().for_each(|key| visit(key, need));
        }
        Ok(())
    };
    for table in in_kv.tables.iter().chain([&tables::dropped(tx)?]) {
        visit_table(table, Need::Essential)?;
    }
    for (id, _) in drafts::all(tx)? {
        let own = [drafts::staged(tx, &id)?, drafts::served(tx, &id)?, drafts::previewed(tx, &id)?];
        for staged in own.into_iter().flatten() {
            visit_table(&staged.table, Need::Essential)?;
        }
    }
    for (release, need) in kept_tables(tx)? {
        visit_table(&tables::get(tx, release)?.unwrap_or_default(), need)?;
    }
    Ok(())
}

fn visit_versions(tx: &Tx, visit: &mut dyn FnMut(&str, Need)) -> Result<()> {
    for (name, state) in names::all(tx)? {
        // A deleted name keeps its versions for as long as a draft would.
        if state.live.is_none() && tx.now >= state.since.millis() + DRAFT_LIFE {
            continue;
        }
        for (place, (number, _, _, detail)) in bodies::kept(tx, &name)?.into_iter().take(KEPT as usize).enumerate() {
            let history = Need::History(detail.date.unwrap_or_default(), ReleaseId(0));
            visit(&keys::body(&name, number), if place < 2 { Need::Essential } else { history });
        }
        if let Some(live) = state.live {
            visit(&keys::body(&name, live.0), Need::Essential);
        }
        for old in state.previous.iter().filter(|_| is_recent(tx, state.since)) {
            visit(&keys::versioned(&name, &old.id), Need::Essential);
        }
    }
    Ok(())
}
