//! Marking takes a batch of the bodies, finds what needs each, and dooms the rest. If storage is short, it first gives up
//! the oldest history.

use crate::access::logins;
use crate::gc::needs::{self, GRACE, InKv, Need};
use crate::store::bodies::{self, BodyRow, BodyState};
use crate::store::mutable_key::MutableKey;
use crate::store::storage::{self, Storage};
use crate::store::{
    Tx, audit, counts, drafts, identity, manifests, names, outbox, packs, purge_marks, releases, segments, sweeps,
    tables,
};
use crate::sync::{kv, room};
use crate::writer::Writer;
use kv_patterns::module_cache::Record;
use kv_patterns::versioned::Pointer;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::limits::{DAY, HOUR, KV_TIMEOUT, MINUTE};
use newsstand_model::ports::{Blob, Platform, Stream, within};
use newsstand_model::units::{Millis, Revision, Version};
use std::collections::BTreeMap;

/// An upload that nothing names yet is left alone this long, or only for [`GRACE`] while storage is short.
const MIN_AGE: Millis = HOUR;
/// How many bodies are considered in one round.
const BATCH: u64 = 20_000;
/// More keys than there can be pointers.
const MOST_PENDING: u64 = 2_000;

pub async fn mark_if_due<P: Platform>(writer: &Writer<P>) -> Result<()> {
    if sweeps::mark_at(&writer.view())?.is_none_or(|due| writer.platform.now() < due) {
        return Ok(());
    }
    let diverged = diverged_keys(&writer.view())?;
    let mut in_kv = None;
    if let Some(diverged) = &diverged {
        // If KV cannot be read, marking waits, as it does for a write that is only slow.
        in_kv = read_named(writer, diverged).await.ok();
    }
    writer.transact(|tx| match in_kv {
        Some(in_kv) if diverged_keys(tx)? == diverged && !identity::get(tx)?.is_contested => mark(tx, &in_kv),
        _ => sweeps::set_mark_at(tx, tx.now + GRACE),
    })
}

/// The keys whose copies in KV may name what the database does not: an index that another Writer wrote, and the index
/// or a pointer that waits to be written. Marking lets a recent write land, and the result is then `None`. It cannot
/// wait for one that is stuck, which may itself be waiting for room.
fn diverged_keys(tx: &Tx) -> Result<Option<Vec<MutableKey>>> {
    let adopted = identity::get(tx)?.adopted;
    let is_adopted = adopted > Revision(0) && adopted == outbox::get(tx, &MutableKey::Index)?.revision;
    let mut diverged = Vec::from_iter(is_adopted.then_some(MutableKey::Index));
    for (key, progress) in outbox::pending(tx, MOST_PENDING)? {
        if matches!(key, MutableKey::Index | MutableKey::Pointer(_)) {
            // A revision is the time of its change. By now, every write of an earlier one has landed or never will.
            if tx.now < progress.revision.0 + GRACE || progress.failures == 0 {
                return Ok(None);
            }
            diverged.push(key);
        }
    }
    Ok(Some(diverged))
}

/// What KV's own copies of these keys name.
async fn read_named<P: Platform>(writer: &Writer<P>, diverged: &[MutableKey]) -> Result<InKv> {
    let mut named = InKv::default();
    for key in diverged {
        let Some(stored) = kv::read(writer, &key.name()).await? else { continue };
        let value = within(&writer.platform, KV_TIMEOUT, stored.value.collect()).await?.to_vec();
        if let MutableKey::Pointer(name) = key {
            let pointer = Pointer::parse(&value, stored.metadata.as_deref())?;
            let versions = pointer.version.iter().chain(pointer.previous.iter().map(|old| &old.id));
            named.keys.extend(versions.map(|version| keys::versioned(name, version)));
            continue;
        }
        // Its fallbacks are left out: the bodies of its live tables have long since arrived.
        let index = Index::parse(&value, None)?;
        let scheduled = index.scheduled.into_iter().map(|scheduled| scheduled.table);
        named.tables.extend(index.layers.into_iter().map(|layer| layer.table).chain(scheduled).chain([index.dropped]));
    }
    Ok(named)
}

fn mark(tx: &Tx, in_kv: &InKv) -> Result<()> {
    forget_old_records(tx)?;
    let batch = bodies::after(tx, &sweeps::mark_cursor(tx)?, BATCH)?;
    let last = batch.last().filter(|_| batch.len() as u64 == BATCH).map(|last| (last.name.clone(), last.number));
    sweeps::set_mark_at(tx, tx.now + if last.is_some() { MINUTE } else { DAY })?;
    sweeps::set_mark_cursor(tx, &last.unwrap_or_default())?;

    let is_candidate = |body: &BodyRow| !matches!(body.state, BodyState::Foreign | BodyState::Queued);
    let mut found: BTreeMap<_, _> =
        batch.into_iter().filter(is_candidate).map(|body| (body.key.clone(), (body, Need::None))).collect();
    if !found.is_empty() {
        needs::visit(tx, in_kv, &mut |key, need| {
            if let Some((_, strongest)) = found.get_mut(key) {
                *strongest = need.max(*strongest);
            }
        })?;
    }
    let shortage = make_room(tx, &found.values().map(|(body, need)| (*need, stored_size(body))).collect::<Vec<_>>())?;
    // KV may be full although the budget is not, and then a write that fails is the only sign of it.
    let is_failing = outbox::pending(tx, MOST_PENDING)?.iter().any(|(_, progress)| progress.failures > 0);
    let shortage = shortage.or(is_failing.then_some(Need::None));
    let min_age = if shortage.is_some() { GRACE } else { MIN_AGE };
    let mut has_young_garbage = false;
    let mut doomed = Vec::new();
    for (body, need) in found.values().filter(|(body, _)| body.state != BodyState::Doomed) {
        if *need > shortage.unwrap_or(Need::None) {
            continue;
        } else if body.touched + min_age <= tx.now {
            doom(tx, body)?;
            doomed.push(body);
        } else {
            has_young_garbage = true;
        }
    }
    if has_young_garbage {
        sweeps::no_later_than(tx, tx.now + min_age)?;
    }
    manifests::naming(tx, doomed)?.iter().try_for_each(|manifest| doom(tx, manifest))?;
    if outbox::next_due(tx)?.is_none() {
        logins::tidy_sessions(tx, tx.now.saturating_sub(GRACE))?;
    }
    Ok(())
}

fn stored_size(body: &BodyRow) -> u64 {
    if matches!(body.state, BodyState::Local | BodyState::Lost) { 0 } else { body.size }
}

/// If storage is short, gives up as much history as it must, oldest first, and gives the strongest need that no longer
/// keeps a body. `sizes` has the need and the size of each body.
fn make_room(tx: &Tx, sizes: &[(Need, u64)]) -> Result<Option<Need>> {
    storage::recount(tx)?;
    let storage = storage::get(tx)?;
    let Some(budget) = tx.settings()?.storage_budget() else { return Ok(None) };
    let mut freed_by = BTreeMap::from([(Need::None, 0)]);
    for (need, size) in sizes.iter().filter(|(need, _)| *need != Need::Essential) {
        *freed_by.entry(*need).or_default() += size;
    }
    // No history is given up for a publish that would not fit even then.
    let can_fit = storage.used + storage.wanted <= budget + freed_by.values().sum::<u64>();
    let spare = room::spare(tx, &storage).max(if can_fit { storage.wanted } else { 0 });
    let mut excess = (storage.used + spare).saturating_sub(budget);
    let mut given_up = None;
    for (need, freed) in freed_by {
        if excess == 0 {
            break;
        }
        excess = excess.saturating_sub(freed);
        given_up = Some(need);
    }
    let mut trimmed_at = storage.trimmed_at;
    if let Some(limit @ Need::History(..)) = given_up {
        for (release, _) in needs::kept_tables(tx)?.into_iter().filter(|(_, need)| *need <= limit) {
            tables::forget(tx, release)?;
            releases::forget(tx, release)?;
        }
        trimmed_at = tx.now;
    }
    if storage.wanted > 0 || trimmed_at != storage.trimmed_at {
        storage::save(tx, &Storage { wanted: 0, trimmed_at, ..storage })?;
    }
    Ok(given_up)
}

fn forget_old_records(tx: &Tx) -> Result<()> {
    drafts::forget_old(tx)?;
    tables::forget_old(tx, &needs::pinned_releases(tx)?)?;
    releases::forget_old(tx, &needs::restored_releases(tx)?)?;
    audit::forget_old(tx)?;
    purge_marks::forget_old_deliveries(tx)?;
    counts::forget_old(tx)
}

pub fn doom(tx: &Tx, body: &BodyRow) -> Result<()> {
    if body.state == BodyState::Local {
        return forget(tx, body);
    }
    bodies::change_state(tx, &body.name, body.number, body.state, BodyState::Doomed)?;
    bodies::set_touched(tx, &body.name, body.number, tx.now + GRACE)?;
    match ObjectKind::of(&body.key) {
        Some(ObjectKind::Pack) => packs::forget(tx, &body.key),
        // A versioned name's numbers must not be used again once their rows have gone.
        None if keys::check_name(&body.name).is_ok() => names::note_version(tx, &body.name, Version(body.number)),
        _ => Ok(()),
    }
}

/// Removes the record of a body that KV does not have.
pub fn forget(tx: &Tx, body: &BodyRow) -> Result<()> {
    if ObjectKind::of(&body.key) == Some(ObjectKind::Segment) {
        segments::forget(tx, &body.key)?;
    }
    bodies::forget(tx, &body.name, body.number)
}
