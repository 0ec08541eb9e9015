//! Renders the index from the Writer's tables.

use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, bodies, drafts, names, outbox, purge_marks, releases, schedule, sessions, settings, tables};
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::Redirects;
use newsstand_model::error::Result;
use newsstand_model::format::FORMAT;
use newsstand_model::format::index::{Fallback, HEADERS_FILE, Index, Layer, REDIRECTS_FILE, Scheduled, VersionedName};
use newsstand_model::format::settings::Settings;
use newsstand_model::format::table::{Segment, Table, diff};
use newsstand_model::json;
use newsstand_model::limits::{HOUR, INDEX_BYTES};
use newsstand_model::units::{Millis, ReleaseId, Seconds};

/// What the index may spend on tables. The rest is for the settings, the rules and the purge marks.
pub const TABLES_BYTES: u64 = INDEX_BYTES / 2;
/// How long the index goes on listing earlier versions. KV needs a minute, and this is for a bad day.
pub const FALLBACK_LIFE: Millis = HOUR;
/// A list of earlier releases that is this long may have had some taken from its middle, by `Previous::followed_by`.
const FULL_PREVIOUS: usize = 8;

/// The name and number of the bodies of `_redirects` and `_headers`.
type RuleBodies = [Option<(String, u64)>; 2];

pub fn render(tx: &Tx) -> Result<Index> {
    index_with(tx, drafts::scheduled_tables(tx)?)
}

/// The index of a preview: the live one, with the draft's table as a scheduled release that is due. Once the draft
/// has gone, it is the live one.
pub fn render_preview(tx: &Tx, link: &str) -> Result<Index> {
    let mut scheduled = drafts::scheduled_tables(tx)?;
    let mut preview = None;
    if let Some((id, draft)) = drafts::by_link(tx, link)? {
        scheduled.splice(..0, drafts::staged(tx, &id)?.map(|staged| staged.at(Seconds(0))));
        preview = Some(draft.name.unwrap_or(id));
    }
    Ok(Index { preview, revision: outbox::newest_revision(tx)?, ..index_with(tx, scheduled)? })
}

fn index_with(tx: &Tx, mut scheduled: Vec<Scheduled>) -> Result<Index> {
    let mut room = TABLES_BYTES / 4;
    let layers = sources::all(tx)?.into_iter().map(|source| layer_of(tx, source, &mut room));
    let mut layers = layers.collect::<Result<Vec<_>>>()?;
    layers.retain(|layer| !layer.table.is_empty() || scheduled.iter().any(|later| later.source == layer.source));

    let mut later = layers.clone();
    let mut bodies = rule_bodies(tx, &layers)?;
    let (redirects, headers) = compiled_rules(tx, &bodies)?;
    for scheduled in &mut scheduled {
        scheduled.apply(&mut later);
        let before = std::mem::replace(&mut bodies, rule_bodies(tx, &later)?);
        scheduled.rules = (bodies != before).then(|| compiled_rules(tx, &bodies)).transpose()?;
    }
    let names = names::all(tx)?.into_iter().filter(|(_, name)| name.live.is_some());
    let mut lifted = settings::lifted_routes(tx)?;
    lifted.retain(|lifted| lifted.is_recent(tx.now));
    Ok(Index {
        format: FORMAT,
        min_reader: FORMAT,
        revision: outbox::get(tx, &MutableKey::Index)?.revision,
        release: releases::newest(tx)?,
        settings: Settings::clone(&*tx.settings()?),
        redirects,
        headers,
        purges: purge_marks::all(tx)?,
        versioned: names.map(|(key, name)| (key, VersionedName { cleared: name.cleared })).collect(),
        layers,
        dropped: tables::dropped(tx)?,
        scheduled,
        lifted,
        deferred_logouts: sessions::has_deferred_logouts(tx)?,
        ..Index::default()
    })
}

/// A source's layer. Its fallbacks take what `room` is left, the oldest first, since that one has surely arrived.
fn layer_of(tx: &Tx, LiveSource { name, state, table }: LiveSource, room: &mut u64) -> Result<Layer> {
    let mut fallbacks = Vec::new();
    let recent = state.previous.iter().filter(|_| tx.now < state.since.millis() + FALLBACK_LIFE);
    let successors: Vec<_> = [state.release].into_iter().chain(state.previous.iter().map(|old| old.id)).collect();
    for (old, successor) in recent.zip(&successors).collect::<Vec<_>>().into_iter().rev() {
        // Some releases may be left out of the list, so the one after it may be earlier than its successor there.
        let replaced_by = if state.previous.len() < FULL_PREVIOUS { *successor } else { old.id.next() };
        let Some(fallback) =
            tables::get(tx, old.id)?.map(|old| fallback_of(tx, old, &table, replaced_by)).transpose()?
        else {
            continue;
        };
        let is_useful = fallback.segments.is_some() || !fallback.inline.is_empty() || !table.segments.is_empty();
        if let Some(left) = room.checked_sub(json::write(&fallback).len() as u64).filter(|_| is_useful) {
            *room = left;
            fallbacks.insert(0, fallback);
        }
    }
    Ok(Layer { source: name, table, modified: state.modified, fallbacks, assets_until: None })
}

fn fallback_of(tx: &Tx, old: Table, live: &Table, replaced_by: ReleaseId) -> Result<Fallback> {
    if !old.segments.is_empty() || !live.segments.is_empty() {
        let segments = (old.segments != live.segments).then_some(old.segments);
        return Ok(Fallback { segments, inline: old.inline, replaced_by });
    }
    // An inline table cannot be late, and only its bodies can. So only the files that it replaced are needed.
    let mut replaced = Vec::new();
    for difference in diff(&old, live, "", tx) {
        let difference = difference?;
        replaced.extend(difference.after.and(difference.before).map(|before| (difference.path, Some(before))));
    }
    let inline = if replaced.is_empty() { Segment::default() } else { Segment::encode(&replaced) };
    Ok(Fallback { segments: None, inline, replaced_by })
}

/// The rules that are in force now.
pub fn live_rules(tx: &Tx) -> Result<(Redirects, HeaderRules)> {
    let layers: Vec<_> =
        sources::all(tx)?.into_iter().map(|source| Layer { table: source.table, ..Layer::default() }).collect();
    compiled_rules(tx, &rule_bodies(tx, &layers)?)
}

fn rule_bodies(tx: &Tx, layers: &[Layer]) -> Result<RuleBodies> {
    let find = |path| -> Result<_> {
        for layer in layers.iter().filter(|layer| layer.assets_until.is_none()) {
            if let Some(file) = layer.table.get(path, tx)?.filter(|file| file.is_served(tx.now)) {
                return Ok(Some(file.body(path)));
            }
        }
        Ok(None)
    };
    Ok([find(REDIRECTS_FILE)?, find(HEADERS_FILE)?])
}

fn compiled_rules(tx: &Tx, [redirects, headers]: &RuleBodies) -> Result<(Redirects, HeaderRules)> {
    let detail = |body: &Option<(String, u64)>| {
        body.as_ref().map(|(name, number)| bodies::detail(tx, name, *number)).transpose()
    };
    Ok((detail(redirects)?.unwrap_or_default().redirects, detail(headers)?.unwrap_or_default().headers))
}

/// What the scheduled tables take in the index, with the rules that each may bring.
pub fn scheduled_bytes(tx: &Tx) -> Result<u64> {
    if schedule::all(tx)?.is_empty() { Ok(0) } else { Ok(json::write(&render(tx)?.scheduled).len() as u64) }
}
