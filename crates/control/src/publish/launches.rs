//! Previews and scheduled releases. Each is a draft's table that is not live yet. A scheduled one is in the index ahead
//! of time, so every isolate switches to it by its own clock, and the Writer only records the release afterwards.

use crate::confinement;
use crate::publish::effects::{self, Effects, NewRelease};
use crate::publish::exposure::Gate;
use crate::publish::promotion::{self, Promotion};
use crate::publish::{commit, rebase, takedown, waiting};
use crate::reply::Reply;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, audit, outbox, releases, schedule, segments, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::index::{self, TABLES_BYTES};
use crate::sync::{room, writes};
use newsstand_model::api::drafts::{Commit, Committed};
use newsstand_model::api::releases::{Counts, ReleaseKind};
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::guard::Protection;
use newsstand_model::format::table::{Table, diff};
use newsstand_model::json;
use newsstand_model::limits::{DAY, WINDOW};
use newsstand_model::units::Seconds;
use newsstand_model::usage::PUBLISHING;

const MOST_SCHEDULED: usize = 20;

/// Checks a staged table as its release would be checked, and gives what that release would do.
fn check(tx: &Tx, draft: &Draft, source: &LiveSource, staged: Staged, gate: Option<&Gate>) -> Result<Effects> {
    tx.dry_run(|tx| {
        let table = rebase::applied(tx, &source.table, staged, None)?;
        let new = NewRelease { gate, ..NewRelease::new(source, &table, ReleaseKind::Publish, &draft.note) };
        effects::of(tx, &new)
    })
}

/// Keeps a draft's table. Its version numbers are then taken, although they are in no live table.
fn keep(tx: &Tx, id: &str, source: &LiveSource, staged: &Staged) -> Result<()> {
    let nothing = Table::default();
    let mut highest = tables::version_floor(tx)?;
    for difference in diff(if staged.merge { &nothing } else { &source.table }, &staged.table, "", tx) {
        highest = difference?.after.map_or(highest, |file| highest.max(file.version));
    }
    tables::raise_version_floor(tx, highest)?;
    drafts::save_served(tx, id, None)?;
    drafts::save_staged(tx, id, staged)?;
    room::after_change(tx)
}

/// Gives the id of the draft's preview link. Its segments stay with the Writer, so a preview costs no KV write.
pub fn preview_draft(tx: &Tx, id_or_name: &str) -> Result<String> {
    let (id, draft) = confinement::draft(tx, id_or_name)?;
    let is_new = !draft.is_previewed || drafts::staged(tx, &id)?.is_none_or(|staged| staged.replaced.is_some());
    let draft = Draft { is_previewed: true, ..draft };
    drafts::save(tx, &id, &draft)?;
    // A scheduled draft's table is in the index, and must stay as it is.
    if schedule::time_of(tx, &id)?.is_none() {
        let source = sources::get(tx, &draft.source)?;
        let staged = promotion::stage(tx, &id, &draft, &source)?;
        check(tx, &draft, &source, staged.clone(), None)?;
        keep(tx, &id, &source, &staged)?;
        waiting::follow_preview(tx, &id, &draft)?;
    }
    if is_new {
        audit::record(tx, "preview", draft.label(&id), draft.note.message.as_deref())?;
    }
    outbox::next_revision(tx)?;
    Ok(draft.link)
}

/// A sentence for each kind of file that the draft has and its preview does not show.
pub fn preview_warnings(tx: &Tx, id_or_name: &str) -> Result<Vec<String>> {
    let (id, draft) = confinement::draft(tx, id_or_name)?;
    let mut warnings = Vec::from_iter(waiting::withheld_warning(&id, &draft));
    if let Some(served) = drafts::served(tx, &id)? {
        warnings.extend(takedown::warnings(tx, &served.table)?);
    }
    Ok(warnings)
}

pub fn schedule_draft(tx: &Tx, id_or_name: &str, at: Seconds, request: &Commit) -> Result<Reply<Committed>> {
    if at.has_come(tx.now) || at.millis() > tx.now + 366 * DAY {
        return Err(Problem::invalid("at must be a Unix time in seconds, in the future and at most a year ahead."));
    }
    if request.settings.is_some() {
        return Err(Problem::invalid("Settings cannot be scheduled. Put them first, or leave out at."));
    }
    let promotion = Promotion::new(tx, id_or_name, request)?;
    let chosen = promotion.chosen();
    let Promotion { id, mut draft, source, staged, .. } = promotion;
    let writes = segments::local(tx, &chosen.table, &source.table)?.len() as u64 + 2;
    let is_affordable = budget::afford(tx, writes, Urgency::Ordinary);
    let mut warnings = takedown::warnings(tx, &chosen.table)?;
    let gate = rebase::gate(tx, &source, &draft, &staged, Protection::of(&*tx.settings()?));
    let effects = check(tx, &draft, &source, chosen, Some(&gate))?;
    let Counts { added, changed, removed } = effects.counts;
    warnings.extend(effects.warnings);

    let was_at = schedule::time_of(tx, &id)?;
    let before = json::write(&drafts::scheduled_tables(tx)?);
    draft.launch.actor = tx.actor();
    draft.launch.confined_to = tx.grant().and_then(|grant| grant.prefix.clone());
    drafts::save(tx, &id, &draft)?;
    if drafts::staged(tx, &id)?.is_none_or(|kept| kept.table != staged.table) {
        keep(tx, &id, &source, &staged)?;
    } else {
        drafts::save_staged(tx, &id, &staged)?;
    }
    let listed = ScheduledRelease { draft: id.clone(), name: draft.name.clone(), source: draft.source.clone(), at };
    if was_at != Some(at) {
        schedule::add(tx, listed)?;
    }
    waiting::follow_source(tx, &source.name)?;
    if json::write(&drafts::scheduled_tables(tx)?) != before {
        is_affordable?;
        audit::record(tx, "schedule", draft.label(&id), draft.note.message.as_deref())?;
        outbox::bump_revision(tx, &MutableKey::Index, PUBLISHING)?;
        refuse_overflow(tx)?;
    }
    warnings.extend(waiting::schedule_warnings(tx, &source.name)?);
    let everywhere_by = everywhere_by(tx, was_at.map_or(at, |was_at| was_at.min(at)));
    let release = releases::newest(tx)?;
    Ok(Reply::ok(Committed { release, added, changed, removed, at: Some(at), everywhere_by, warnings }))
}

fn refuse_overflow(tx: &Tx) -> Result<()> {
    let live: u64 = sources::all(tx)?.iter().map(|source| source.state.bytes).sum();
    if schedule::all(tx)?.len() > MOST_SCHEDULED || live + index::scheduled_bytes(tx)? > TABLES_BYTES {
        return Err(Code::TooLarge.because(format!(
            "The index has no room for another schedule: it holds up to {MOST_SCHEDULED}. Discard one first."
        )));
    }
    Ok(())
}

/// The end of the window that begins now, if that is later than `at`.
pub fn everywhere_by(tx: &Tx, at: Seconds) -> Option<Seconds> {
    Some(Seconds::of(tx.now + WINDOW)).filter(|end| *end > at)
}

/// Records the scheduled releases whose time has come. Isolates are serving them already.
pub fn release_scheduled(tx: &Tx) -> Result<()> {
    for ScheduledRelease { draft: id, at, .. } in
        schedule::all(tx)?.into_iter().take_while(|due| due.at.has_come(tx.now))
    {
        let (_, draft) = drafts::get(tx, &id)?;
        // The write that was reserved for it pays for this.
        schedule::remove(tx, &id)?;
        writes::change_site(tx)?;
        let Some(served) = drafts::served(tx, &id)? else { continue };
        let source = sources::get(tx, &draft.source)?;
        let table = rebase::applied(tx, &source.table, served, Some(at))?;
        let new = NewRelease {
            urgency: Urgency::Prepaid,
            keeps_assets: !draft.launch.withdraws_assets,
            modified: if draft.merge { Seconds(0) } else { at },
            live_since: Some(at),
            scheduled_by: draft.launch.actor.clone(),
            ..NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note)
        };
        promotion::close(tx, (&id, &draft), commit::commit(tx, &new)?, at)?;
    }
    Ok(())
}
