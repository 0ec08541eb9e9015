//! Previews and scheduled releases. Each is a draft's table that is not live yet. A scheduled one is in the index ahead
//! of time, so every isolate switches to it by its own clock, and the Writer only records the release afterwards.

use crate::publish::commit::{self, NewRelease};
use crate::publish::promotion;
use crate::reply::Reply;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, outbox, releases, schedule, segments, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::index::{self, TABLES_BYTES};
use crate::sync::writes;
use newsstand_model::api::drafts::Committed;
use newsstand_model::api::releases::{Counts, ReleaseKind};
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::table::diff;
use newsstand_model::limits::{DAY, WINDOW};
use newsstand_model::units::Seconds;
use newsstand_model::usage::PUBLISHING;

const MOST_SCHEDULED: usize = 20;

/// Builds a draft's table and keeps it. It is checked as a release would be, and its counts are given.
fn keep_staged(tx: &Tx, id: &str, draft: &Draft, source: &LiveSource) -> Result<(Staged, Counts)> {
    let staged = promotion::stage(tx, id, draft, source)?;
    let counts = tx.dry_run(|_| {
        let table = promotion::merged(tx, source, staged.merge, staged.table.clone(), None)?;
        Ok(commit::effects(tx, &NewRelease::new(source, &table, ReleaseKind::Publish, &draft.note))?.counts)
    })?;
    // Its version numbers are taken, although they are in no live table.
    let nothing = Default::default();
    let mut highest = tables::version_floor(tx)?;
    for difference in diff(if staged.merge { &nothing } else { &source.table }, &staged.table, "", tx) {
        highest = difference?.after.map_or(highest, |file| highest.max(file.version));
    }
    tables::raise_version_floor(tx, highest)?;
    drafts::save_staged(tx, id, &staged).map(|()| (staged, counts))
}

/// Gives the id of the draft's preview link. Its segments stay with the Writer, so a preview costs no KV write.
pub fn preview_draft(tx: &Tx, id_or_name: &str) -> Result<String> {
    let (id, draft) = drafts::get(tx, id_or_name)?;
    // A scheduled draft's table is in the index, and must stay as it is.
    if schedule::time_of(tx, &id)?.is_none() {
        keep_staged(tx, &id, &draft, &sources::get(tx, &draft.source)?)?;
    }
    outbox::next_revision(tx)?;
    drafts::save(tx, &id, &Draft { is_previewed: true, ..draft.clone() }).map(|()| draft.link)
}

pub fn schedule_draft(tx: &Tx, id_or_name: &str, at: Seconds) -> Result<Reply<Committed>> {
    if at.has_come(tx.now) || at.millis() > tx.now + 366 * DAY {
        return Err(Problem::invalid("at must be a Unix time in seconds, in the future and at most a year ahead."));
    }
    let (id, draft) = drafts::get(tx, id_or_name)?;
    let source = sources::get(tx, &draft.source)?;
    let was_at = schedule::time_of(tx, &id)?;
    let before = drafts::staged(tx, &id)?.filter(|_| was_at == Some(at)).map(|staged| staged.table);
    let (staged, Counts { added, changed, removed }) = keep_staged(tx, &id, &draft, &source)?;
    if before.as_ref() != Some(&staged.table) {
        let local = segments::local(tx, &staged.table, &source.table)?;
        budget::afford(tx, local.len() as u64 + 2, Urgency::Ordinary)?;
        segments::queue(tx, &local)?;
        schedule::add(tx, ScheduledRelease { draft: id, name: draft.name, source: draft.source, at })?;
        outbox::bump_revision(tx, &MutableKey::Index, PUBLISHING)?;
        let live: u64 = sources::all(tx)?.iter().map(|source| source.state.bytes).sum();
        if schedule::all(tx)?.len() > MOST_SCHEDULED || live + index::scheduled_bytes(tx)? > TABLES_BYTES {
            return Err(Code::TooLarge.because(format!(
                "The index has no room for another schedule: it holds up to {MOST_SCHEDULED}. Discard one first."
            )));
        }
    }
    let everywhere_by = everywhere_by(tx, was_at.map_or(at, |was_at| was_at.min(at)));
    Ok(Reply::ok(Committed { release: releases::newest(tx)?, added, changed, removed, at: Some(at), everywhere_by }))
}

/// The end of the window that begins now, if that is later than `at`.
pub fn everywhere_by(tx: &Tx, at: Seconds) -> Option<Seconds> {
    Some(Seconds::of(tx.now + WINDOW)).filter(|end| *end > at)
}

/// Takes a draft off the schedule, and gives the time that it had. Its reserved write pays for that.
pub fn unschedule(tx: &Tx, id: &str) -> Result<Option<Seconds>> {
    let Some(at) = schedule::time_of(tx, id)? else { return Ok(None) };
    schedule::remove(tx, id)?;
    writes::change_site(tx).map(|()| Some(at))
}

/// Records the scheduled releases whose time has come. Isolates are serving them already.
pub fn release_scheduled(tx: &Tx) -> Result<()> {
    for ScheduledRelease { draft: id, at, .. } in
        schedule::all(tx)?.into_iter().take_while(|due| due.at.has_come(tx.now))
    {
        let (_, draft) = drafts::get(tx, &id)?;
        let staged = drafts::staged(tx, &id)?;
        unschedule(tx, &id)?;
        let Some(Staged { source, merge, table, .. }) = staged else { continue };
        let source = sources::get(tx, &source)?;
        let table = promotion::merged(tx, &source, merge, table, Some(at))?;
        let urgency = Urgency::Prepaid;
        let modified = if merge { Seconds(0) } else { at };
        let new = NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note);
        promotion::close_draft(
            tx,
            &id,
            &draft,
            commit::commit(tx, &NewRelease { urgency, modified, is_live: true, ..new })?,
        )?;
    }
    Ok(())
}
