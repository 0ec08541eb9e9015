//! Garbage collection, by mark and sweep. A body that nothing needs is first doomed, in a transaction, after which
//! nothing may name it. It is deleted later, when no copy of the index or of a pointer anywhere can still do so.
//!
//! Marking takes a batch of the bodies, and removes from it each that a kept table, a draft or a versioned name needs.
//! It reads one segment's list of keys at a time, so its memory does not grow with the site.

use crate::access::logins;
use crate::store::bodies::{self, BodyRow, BodyState};
use crate::store::{
    Tx, counts, draft_files, drafts, identity, names, outbox, packs, purge_marks, releases, segments, settings,
    sources, sweeps, tables,
};
use crate::sync::index::FALLBACK_LIFE;
use crate::writer::Writer;
use futures::future::join_all;
use newsstand_model::error::Result;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::format::settings::Plan;
use newsstand_model::format::table::Table;
use newsstand_model::limits::{DAY, DRAFT_LIFE, FREE_WRITES, HOUR, KEPT, KV_TIMEOUT, MINUTE};
use newsstand_model::ports::{Platform, within};
use newsstand_model::units::{Millis, Seconds, Version};
use newsstand_model::usage::DELETES;
use newsstand_model::wire::Outcome;
use std::collections::BTreeSet;

/// From dooming to deleting: the window, several times over.
pub const GRACE: Millis = 10 * MINUTE;
/// An upload that nothing names yet is left alone this long.
const MIN_AGE: Millis = HOUR;
/// How many bodies are considered in one round of marking.
const MARK_BATCH: u64 = 20_000;
/// How many keys are deleted at once, and in one alarm, which may make 1,000 KV operations.
const DELETE_BATCH: usize = 6;
const MOST_DELETES: u64 = 400;
/// How long one alarm may spend deleting. There is one alarm, and a retry or a purge may be waiting for it.
const TIME_SLICE: Millis = 3_000;

pub async fn sweep<P: Platform>(writer: &Writer<P>) -> Result<()> {
    writer.transact(|tx| mark_if_due(tx))?;
    let began = writer.platform.now();
    let due = due_deletes(&writer.view())?;
    for batch in due.chunks(DELETE_BATCH) {
        let deleted = join_all(batch.iter().map(|body| delete(writer, body))).await;
        if deleted.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
            return sweeps::set_delete_at(&writer.view(), began + HOUR);
        } else if writer.platform.now() >= began + TIME_SLICE {
            break;
        }
    }
    Ok(())
}

async fn delete<P: Platform>(writer: &Writer<P>, body: &BodyRow) -> Result<bool> {
    let began = writer.platform.now();
    counts::add(&writer.view(), began, DELETES, 1)?;
    match Outcome::of(&within(&writer.platform, KV_TIMEOUT, writer.platform.kv_delete(&body.key)).await) {
        Outcome::Landed => writer.transact(|tx| forget(tx, body)).map(|()| true),
        outcome => counts::add(&writer.view(), began, DELETES, -i64::from(outcome == Outcome::Refused)).map(|()| false),
    }
}

pub fn next_sweep(tx: &Tx) -> Result<Option<Millis>> {
    Ok(sweeps::mark_at(tx)?.into_iter().chain(next_delete(tx)?).min())
}

fn next_delete(tx: &Tx) -> Result<Option<Millis>> {
    let Some(first) = bodies::in_state(tx, BodyState::Doomed, 1)?.pop() else { return Ok(None) };
    let quota_at = if deletes_left(tx)? == 0 { tx.now - tx.now % DAY + DAY + MINUTE } else { 0 };
    Ok(Some(first.touched.max(quota_at).max(sweeps::delete_at(tx)?)))
}

fn due_deletes(tx: &Tx) -> Result<Vec<BodyRow>> {
    if next_delete(tx)?.is_none_or(|due| tx.now < due) {
        return Ok(Vec::new());
    }
    let doomed = bodies::in_state(tx, BodyState::Doomed, deletes_left(tx)?.min(MOST_DELETES))?;
    Ok(doomed.into_iter().filter(|body| body.touched <= tx.now).collect())
}

fn deletes_left(tx: &Tx) -> Result<u64> {
    let quota = if tx.settings()?.plan == Plan::Free { FREE_WRITES } else { u64::MAX };
    Ok(quota.saturating_sub(counts::today(tx, DELETES)?))
}

fn forget(tx: &Tx, body: &BodyRow) -> Result<()> {
    if ObjectKind::of(&body.key) == Some(ObjectKind::Segment) {
        segments::forget(tx, &body.key)?;
    }
    bodies::forget(tx, &body.name, body.number)
}

fn mark_if_due(tx: &Tx) -> Result<()> {
    if sweeps::mark_at(tx)?.is_none_or(|due| tx.now < due) {
        return Ok(());
    }
    // While a write is pending or in doubt, or the index is someone else's, KV may name what the tables do not.
    if outbox::next_due(tx)?.is_some() || identity::get(tx)?.is_contested {
        return sweeps::set_mark_at(tx, tx.now + GRACE);
    }
    forget_old_records(tx)?;
    let batch = bodies::after(tx, &sweeps::mark_cursor(tx)?, MARK_BATCH)?;
    let last = batch.last().filter(|_| batch.len() as u64 == MARK_BATCH).map(|last| (last.name.clone(), last.number));
    sweeps::set_mark_at(tx, tx.now + if last.is_some() { MINUTE } else { DAY })?;
    sweeps::set_mark_cursor(tx, &last.unwrap_or_default())?;

    let is_candidate = |body: &BodyRow| {
        !matches!(body.state, BodyState::Doomed | BodyState::Foreign | BodyState::Queued)
            && body.touched + MIN_AGE <= tx.now
    };
    let candidates: Vec<_> = batch.into_iter().filter(is_candidate).collect();
    let mut unneeded: BTreeSet<_> = candidates.iter().map(|body| body.key.clone()).collect();
    if !unneeded.is_empty() {
        visit_needed_keys(tx, &mut |key| _ = unneeded.remove(key))?;
    }
    candidates.iter().filter(|body| unneeded.contains(&body.key)).try_for_each(|body| doom(tx, body))?;
    logins::tidy_sessions(tx, tx.now.saturating_sub(GRACE))
}

fn forget_old_records(tx: &Tx) -> Result<()> {
    let recent = sources::all(tx)?.into_iter().filter(|source| is_recent(tx, source.state.since));
    tables::forget_old(tx, &recent.flat_map(|source| source.state.previous).map(|old| old.id).collect::<Vec<_>>())?;
    releases::forget_old(tx)?;
    settings::forget_lifted_routes(tx)?;
    drafts::forget_old(tx)?;
    purge_marks::forget_old_deliveries(tx)?;
    counts::forget_old(tx)
}

/// Whether the fallbacks of something that went live then may still be needed.
fn is_recent(tx: &Tx, since: Seconds) -> bool {
    tx.now < since.millis() + FALLBACK_LIFE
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

/// Visits the keys of what is served, what stands in for it, what can be rolled back to, and what drafts rely on.
fn visit_needed_keys(tx: &Tx, visit: &mut dyn FnMut(&str)) -> Result<()> {
    draft_files::visit_held(tx, visit)?;
    let mut seen = BTreeSet::new();
    let mut visit_table = |table: Option<Table>| -> Result<()> {
        let Table { segments, inline } = table.unwrap_or_default();
        segments::refs_of(&inline, tx.now.saturating_sub(GRACE))?.iter().for_each(|key| visit(key));
        for segment in segments.into_iter().filter(|segment| seen.insert(segment.key.clone())) {
            visit(&segment.key);
            segments::stored_refs(tx, &segment.key)?.lines().for_each(&mut *visit);
        }
        Ok(())
    };
    visit_table(Some(tables::dropped(tx)?))?;
    tables::kept(tx)?.into_iter().try_for_each(|release| visit_table(tables::get(tx, release)?))?;
    drafts::all(tx)?.iter().try_for_each(|(id, _)| visit_table(drafts::staged(tx, id)?.map(|staged| staged.table)))?;

    // A deleted name keeps its versions for as long as a draft would.
    for (name, state) in names::all(tx)? {
        if state.live.is_some() || tx.now < state.since.millis() + DRAFT_LIFE {
            let newest = bodies::kept(tx, &name)?.into_iter().take(KEPT as usize).map(|(number, ..)| number);
            newest.chain(state.live.map(|live| live.0)).for_each(|number| visit(&keys::body(&name, number)));
            let previous = state.previous.iter().filter(|_| is_recent(tx, state.since));
            previous.for_each(|old| visit(&keys::versioned(&name, &old.id)));
        }
    }
    Ok(())
}
