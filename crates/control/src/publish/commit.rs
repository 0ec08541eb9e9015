//! Making a release. A put, a delete, a draft's commit, a rollback and a schedule are all one operation: a source gets
//! a new table. Its cost follows the differences between the two tables.

use crate::publish::effects::{self, Effects, NewRelease};
use crate::publish::{compaction, reconfigure, takedown, waiting};
use crate::store::sources::{self, LiveSource, Source};
use crate::store::{Tx, audit, releases, segments, tables};
use crate::sync::{budget, room, writes};
use kv_patterns::versioned::Previous;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{Counts, Release, ReleaseKind};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::guard::{Guard, Protection};
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::units::ReleaseId;

/// The outcome of a commit.
pub struct Made {
    /// The new release, or the newest if nothing changed.
    pub release: ReleaseId,
    pub counts: Counts,
    pub warnings: Vec<String>,
}

pub fn commit(tx: &Tx, new: &NewRelease) -> Result<Made> {
    // 1. Check it, and see what it would do.
    let effects = effects::of(tx, new)?;
    let counts = effects.counts;
    let mut warnings = takedown::warnings(tx, new.table)?;
    warnings.extend_from_slice(&effects.warnings);
    if counts.total() == 0 {
        warnings.extend(put_settings(tx, new)?);
        return Ok(Made { release: releases::newest(tx)?, counts, warnings });
    }
    budget::afford(tx, effects.writes(tx, new)?, new.urgency)?;

    // 2. Make its table the live one, and record it.
    let release = releases::newest(tx)?.next();
    switch_table(tx, release, new, &effects)?;
    record(tx, release, new, effects)?;

    // 3. Have the flusher take it to KV. An adopted release is there already.
    if new.kind != ReleaseKind::Adopt {
        writes::change_site(tx)?;
    }

    // 4. Bring the source's waiting schedules and its previews up to date with it, and with its settings.
    waiting::follow_source(tx, &new.source.name)?;
    waiting::follow_withholding_previews(tx, &new.source.name)?;
    warnings.extend(put_settings(tx, new)?);
    let mut undone = waiting::undo_warnings(tx, &new.source.name, &new.source.table, new.table)?;
    undone.retain(|warning| !warnings.contains(warning));
    warnings.append(&mut undone);
    room::after_change(tx)?;
    Ok(Made { release, counts, warnings })
}

/// Gives the warnings. The old table has kept the old routes as its guard, so neither audience gets the other's files.
fn put_settings(tx: &Tx, new: &NewRelease) -> Result<Vec<String>> {
    let Some((text, options)) = new.settings else { return Ok(Vec::new()) };
    Ok(reconfigure::put(tx, text.as_bytes(), options)?.answer.warnings)
}

fn switch_table(tx: &Tx, release: ReleaseId, new: &NewRelease, effects: &Effects) -> Result<()> {
    let LiveSource { name, state: old, table: old_table } = new.source;
    segments::queue(tx, &segments::local(tx, new.table, old_table)?)?;
    segments::queue(tx, &segments::local(tx, &effects.dropped, &tables::dropped(tx)?)?)?;
    tables::save_dropped(tx, &effects.dropped)?;
    tables::raise_version_floor(tx, effects.highest_replaced)?;
    // The old table keeps the protection that it is under now, whatever becomes of the routes.
    tables::save_guard(tx, old.release, &Guard::of(&Protection::of(&*tx.settings()?)))?;

    // A release's segments go to KV with the index. One that is replaced before that may never reach any location.
    let since = if old.awaits_kv { u64::MAX } else { old.since.0 };
    let replaced = (old.release > ReleaseId(0)).then_some(Previous { id: old.release, since });
    let mut state = Source {
        release,
        since: tx.seconds(),
        awaits_kv: new.kind != ReleaseKind::Adopt,
        previous: replaced.map(|replaced| replaced.followed_by(&old.previous, tx.now)).unwrap_or_default(),
        modified: old.modified.max(new.modified),
        files: effects.files,
        bytes: tables::save(tx, release, name, new.table)?,
        ..old.clone()
    };
    compaction::note_thinned(&mut state, &effects.thinned);
    if new.kind == ReleaseKind::Publish {
        compaction::find_sparse(tx, &mut state, new.table)?;
    }
    sources::save(tx, name, &state)
}

fn record(tx: &Tx, release: ReleaseId, new: &NewRelease, effects: Effects) -> Result<()> {
    let Counts { added, changed, removed } = effects.counts;
    let Note { message, author } = new.note.clone();
    let actor = new.scheduled_by.clone().or_else(|| tx.actor());
    let source = new.source.name.clone();
    let path = effects.changes.first().map_or(&source, |change| &change.path);
    let (action, target) = match new.kind {
        ReleaseKind::Publish => ("publish", &source),
        ReleaseKind::Put => ("put", path),
        ReleaseKind::Delete => ("delete", path),
        ReleaseKind::Rollback => ("rollback", &source),
        ReleaseKind::Adopt => ("adopt", &source),
    };
    audit::record_by(tx, actor.clone(), action, target, message.as_deref())?;
    releases::record(
        tx,
        &Release {
            release,
            source,
            date: new.live_since.unwrap_or(tx.seconds()),
            kind: new.kind,
            added,
            changed,
            removed,
            changes: effects.changes,
            message,
            author,
            restored: new.restored,
            actor,
        },
    )
}

/// A source's live table with some files set or removed.
pub fn edited(
    tx: &Tx,
    source: &LiveSource,
    edits: impl Iterator<Item = Result<(String, Option<File>)>>,
) -> Result<Table> {
    let mut builder = TableBuilder::unexpired(tx, &source.table, tx.now)?;
    for edit in edits {
        let (path, file) = edit?;
        builder.set(path, file)?;
    }
    builder.finish()
}

/// Refuses a change that was decided on at the release `seen`, if its source has had another since.
pub fn check_if_release(tx: &Tx, source: &LiveSource, seen: Option<ReleaseId>) -> Result<()> {
    let newest = releases::newest(tx)?;
    if seen.is_some_and(|seen| !(source.state.release..=newest).contains(&seen)) {
        return Err(Code::Precondition.because(format!(
            "The newest release is now {newest}, and that of the source {:?} is {}. Look at it, and decide again.",
            source.name, source.state.release
        )));
    }
    Ok(())
}
