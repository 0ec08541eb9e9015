//! Renders the index from the Writer's tables.

use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, LiveSource};
use crate::store::{
    Tx, audit, drafts, names, outbox, purge_marks, releases, schedule, sessions, tables, takedowns, tokens,
};
use crate::sync::rules::InForce;
use newsstand_model::error::Result;
use newsstand_model::format::FORMAT;
use newsstand_model::format::file::Location;
use newsstand_model::format::guard::Protection;
use newsstand_model::format::index::{Fallback, Index, Layer, Scheduled, VersionedName};
use newsstand_model::format::settings::Settings;
use newsstand_model::format::table::{Segment, Table, covering, diff};
use newsstand_model::json;
use newsstand_model::limits::{HOUR, INDEX_BYTES, SMALL_BYTES};
use newsstand_model::units::Millis;

/// What the index may spend on tables. The rest is for the settings, the rules and the purge marks.
pub const TABLES_BYTES: u64 = INDEX_BYTES / 2;
/// How long the index goes on listing earlier versions. KV needs a minute, and this is for a bad day.
pub const FALLBACK_LIFE: Millis = HOUR;
/// A request may wait for six connections at a time, and the page's own body needs one.
const READ_AHEAD_KEYS: usize = 5;

pub fn render(tx: &Tx) -> Result<Index> {
    let audit = audit::newest(tx)?.map(|page| json::write(&page));
    Ok(Index { audit, ..index_with(tx, drafts::scheduled_tables(tx)?)? })
}

/// The index of a preview: the live one, with the draft's table as a scheduled release that is due. Once the draft
/// has gone, it is the live one.
pub fn render_preview(tx: &Tx, link: &str) -> Result<Index> {
    let mut scheduled = drafts::scheduled_tables(tx)?;
    let mut preview = None;
    if let Some((id, draft)) = drafts::by_link(tx, link)? {
        if let Some(served) = drafts::previewed(tx, &id)? {
            scheduled.insert(
                0,
                Scheduled { source: served.source, table: served.table, merge: served.merge, ..Scheduled::default() },
            );
        }
        preview = Some(draft.name.unwrap_or(id));
    }
    Ok(Index { preview, revision: outbox::newest_revision(tx)?, ..index_with(tx, scheduled)? })
}

/// What the scheduled tables take in the index, with the rules that each may bring.
pub fn scheduled_bytes(tx: &Tx) -> Result<u64> {
    if schedule::all(tx)?.is_empty() { Ok(0) } else { Ok(json::write(&render(tx)?.scheduled).len() as u64) }
}

/// The rules files that are in force now.
pub fn live_rules(tx: &Tx) -> Result<InForce> {
    let layer = |source: LiveSource| Layer { source: source.name, table: source.table, ..Layer::default() };
    InForce::at(tx, &sources::all(tx)?.into_iter().map(layer).collect::<Vec<_>>(), tx.now)
}

fn index_with(tx: &Tx, scheduled: Vec<Scheduled>) -> Result<Index> {
    let mut room = TABLES_BYTES / 4;
    let layers = sources::all(tx)?.into_iter().map(|source| layer_of(tx, source, &mut room));
    let mut layers = layers.collect::<Result<Vec<_>>>()?;
    layers.retain(|layer| !layer.table.is_empty() || scheduled.iter().any(|later| later.source == layer.source));

    let rules = InForce::at(tx, &layers, tx.now)?;
    let (redirects, headers) = rules.site_rules(tx)?;
    let names = names::all(tx)?.into_iter().filter(|(_, name)| name.live.is_some());
    Ok(Index {
        format: FORMAT,
        min_reader: FORMAT,
        revision: outbox::get(tx, &MutableKey::Index)?.revision,
        release: releases::newest(tx)?,
        settings: Settings::clone(&*tx.settings()?),
        redirects,
        headers,
        source_rules: rules.source_rules(tx)?,
        purges: purge_marks::all(tx)?,
        versioned: names.map(|(key, name)| (key, VersionedName { cleared: name.cleared })).collect(),
        scheduled: rules.timeline(tx, layers.clone(), scheduled)?,
        layers,
        dropped: tables::dropped(tx)?,
        takedowns: takedowns::all(tx)?,
        tokens: tokens::all(tx)?,
        deferred_logouts: sessions::has_deferred_logouts(tx)?,
        ..Index::default()
    })
}

/// A source's layer. Its fallbacks take what `room` is left, the oldest first, since that one has surely arrived.
fn layer_of(tx: &Tx, LiveSource { name, state, table }: LiveSource, room: &mut u64) -> Result<Layer> {
    let protection = Protection::of(&*tx.settings()?);
    let mut fallbacks = Vec::new();
    let recent = state.previous.iter().filter(|_| state.awaits_kv || tx.now < state.since.millis() + FALLBACK_LIFE);
    for old in recent.rev() {
        let Some(old_table) = tables::get(tx, old.id)? else { continue };
        let guard = tables::guard(tx, old.id)?.beyond(&protection);
        let fallback = Fallback { guard, ..fallback_of(tx, old_table, &table)? };
        let is_useful = fallback.segments.is_some() || !fallback.inline.is_empty() || !table.segments.is_empty();
        if let Some(left) = room.checked_sub(json::write(&fallback).len() as u64).filter(|_| is_useful) {
            *room = left;
            fallbacks.insert(0, fallback);
        }
    }
    let read_ahead = keys_of_shared_assets(tx, &table)?;
    Ok(Layer { source: name, table, modified: state.modified, fallbacks, read_ahead, ..Layer::default() })
}

/// The segments that list a table's shared assets, and the small bodies that hold them.
fn keys_of_shared_assets(tx: &Tx, table: &Table) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for path in &table.shared_assets {
        let Some(file) = table.get(path, tx)?.filter(|file| file.is_served(tx.now)) else { continue };
        let is_inline = table.inline.get(path)?.is_some();
        let segment = covering(&table.segments, path).filter(|_| !is_inline).map(|segment| segment.key.clone());
        let body = match file.location {
            Location::Packed { .. } => Some(file.key(path)),
            Location::Blob { .. } if file.size <= SMALL_BYTES => Some(file.key(path)),
            _ => None,
        };
        for key in segment.into_iter().chain(body) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
    }
    keys.truncate(READ_AHEAD_KEYS);
    Ok(keys)
}

fn fallback_of(tx: &Tx, old: Table, live: &Table) -> Result<Fallback> {
    if !old.segments.is_empty() || !live.segments.is_empty() {
        let segments = (old.segments != live.segments).then_some(old.segments);
        return Ok(Fallback { segments, inline: old.inline, ..Fallback::default() });
    }
    // An inline table cannot be late, and only its bodies can. So only the files that it replaced are needed.
    let mut replaced = Vec::new();
    for difference in diff(&old, live, "", tx) {
        let difference = difference?;
        replaced.extend(difference.after.and(difference.before).map(|before| (difference.path, Some(before))));
    }
    let inline = if replaced.is_empty() { Segment::default() } else { Segment::encode(&replaced) };
    Ok(Fallback { inline, ..Fallback::default() })
}
