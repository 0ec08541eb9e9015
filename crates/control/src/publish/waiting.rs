//! Keeps what previews and waiting schedules serve in step with the live site and its routes, and says what they will do
//! that an editor may not expect.

use crate::confinement;
use crate::publish::rebase::{self, LeaveOut, Rebase};
use crate::sample::Sample;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, schedule, segments};
use newsstand_http::headers::format_date;
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::Result;
use newsstand_model::format::guard::Protection;
use newsstand_model::format::table::{Difference, Table, diff};
use std::collections::BTreeSet;

/// Works out again what each of a source's schedules will serve. Each follows the one before it.
pub fn follow_source(tx: &Tx, name: &str) -> Result<()> {
    let mut own = schedule::all(tx)?.into_iter().filter(|listed| listed.source == name).peekable();
    if own.peek().is_none() {
        return Ok(());
    }
    let source = sources::get(tx, name)?;
    let mut before = source.table.clone();
    while let Some(ScheduledRelease { draft: id, at, .. }) = own.next() {
        // Isolates are serving one that is due, so it must stay as it is.
        if !at.has_come(tx.now) {
            let (_, draft) = drafts::get(tx, &id)?;
            let leave_out = LeaveOut {
                undoing: draft.launch.keep_newer,
                exposed: None,
                outside: draft.launch.confined_to.as_deref(),
            };
            update(tx, (&id, &draft), &source, &before, leave_out)?;
        }
        let Some(served) = drafts::served(tx, &id)? else { continue };
        segments::queue(tx, &segments::local(tx, &served.table, &source.table)?)?;
        if own.peek().is_some() {
            before = rebase::applied(tx, &before, served, None)?;
        }
    }
    Ok(())
}

/// Works out what the preview of a draft that is not scheduled serves.
pub fn follow_preview(tx: &Tx, id: &str, draft: &Draft) -> Result<()> {
    let source = sources::get(tx, &draft.source)?;
    update(tx, (id, draft), &source, &source.table, LeaveOut::default())
}

/// Does that after a release for the source's previews that withhold files, since live files stand in for those.
pub fn follow_withholding_previews(tx: &Tx, source: &str) -> Result<()> {
    for (id, draft) in drafts::all(tx)? {
        if draft.source == source && !draft.withheld.is_empty() && schedule::time_of(tx, &id)?.is_none() {
            follow_preview(tx, &id, &draft)?;
        }
    }
    Ok(())
}

/// Does both for every draft, after a change to the routes.
pub fn follow_all(tx: &Tx) -> Result<()> {
    let mut scheduled_sources = BTreeSet::new();
    for (id, draft) in drafts::all(tx)? {
        if schedule::time_of(tx, &id)?.is_some() {
            scheduled_sources.insert(draft.source);
        } else if draft.is_previewed {
            follow_preview(tx, &id, &draft)?;
        }
    }
    scheduled_sources.iter().try_for_each(|source| follow_source(tx, source))
}

/// Saves the table that a draft serves in place of `before`. Files that would lose protection are always left out.
fn update(
    tx: &Tx,
    (id, draft): (&str, &Draft),
    source: &LiveSource,
    before: &Table,
    leave_out: LeaveOut,
) -> Result<()> {
    let (Some(staged), Some(served)) = (drafts::staged(tx, id)?, drafts::served(tx, id)?) else { return Ok(()) };
    let gate = rebase::gate(tx, source, draft, &staged, Protection::of(&*tx.settings()?));
    let mut rebased = rebase::Rebased::default();
    let mut previewed = None;
    if leave_out.undoing || leave_out.outside.is_some() || !gate.is_open() {
        let leave_out = LeaveOut { exposed: Some(&gate), ..leave_out };
        rebased = Rebase::new(tx, draft, &staged, before)?.without(leave_out)?;
        if *before != source.table {
            let over_live = Rebase::new(tx, draft, &staged, &source.table)?.without(leave_out)?;
            previewed = Some(over_live.table.unwrap_or_else(|| staged.table.clone()));
        }
    }
    drafts::save_previewed(tx, id, previewed.as_ref())?;
    // A table with the same files may have other segments, which would be written for nothing.
    if diff(&served.table, rebased.table.as_ref().unwrap_or(&staged.table), "", tx).next().is_some() {
        drafts::save_served(tx, id, rebased.table.as_ref())?;
    }
    if rebased.withheld != draft.withheld {
        drafts::save(tx, id, &Draft { withheld: rebased.withheld, ..draft.clone() })?;
    }
    Ok(())
}

/// A sentence for each schedule of a source that will undo part of the change from `old` to `new`.
pub fn undo_warnings(tx: &Tx, source: &str, old: &Table, new: &Table) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for listed in schedule::all(tx)?.iter().filter(|listed| listed.source == source) {
        warnings.extend(undo_warning(tx, listed, old, new)?);
    }
    Ok(warnings)
}

fn undo_warning(tx: &Tx, listed: &ScheduledRelease, old: &Table, new: &Table) -> Result<Option<String>> {
    let Some(Staged { table, merge, .. }) = drafts::served(tx, &listed.draft)? else { return Ok(None) };
    let mut undone = Sample::default();
    for difference in diff(old, new, "", tx) {
        let Difference { path, before, after } = difference?;
        let later = table.get(&path, tx)?.or(after.filter(|_| merge));
        if !rebase::is_same(before, after, tx.now)
            && !rebase::is_same(after, later, tx.now)
            && confinement::has_path(tx, &path)
        {
            undone.add(&path);
        }
    }
    let label = listed.name.as_ref().unwrap_or(&listed.draft);
    Ok((!undone.is_empty()).then(|| {
        format!(
            "The draft {label} goes live on {}, and will undo newer work on {undone}. Make the change in that draft \
             too, or schedule it again with keep_newer.",
            format_date(listed.at.0)
        )
    }))
}

/// A sentence for each preview and schedule that withholds files.
pub fn withheld_warnings(tx: &Tx) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (id, draft) in drafts::all(tx)? {
        if let Some(warning) = withheld_warning(&id, &draft)
            && confinement::has_draft(tx, &draft)
            && drafts::is_open(tx, &id, &draft)?
        {
            warnings.push(warning);
        }
    }
    Ok(warnings)
}

pub fn withheld_warning(id: &str, draft: &Draft) -> Option<String> {
    (!draft.withheld.is_empty()).then(|| {
        format!(
            "The draft {} has files that were private, and that the site's routes do not protect as well now. Its \
             preview and its schedule withhold them: {}.",
            draft.label(id),
            draft.withheld
        )
    })
}

/// A sentence for each schedule of a source that will undo work that is newer than its base, whether that work is live
/// or is an earlier schedule's.
pub fn schedule_warnings(tx: &Tx, source: &str) -> Result<Vec<String>> {
    let own: Vec<_> = schedule::all(tx)?.into_iter().filter(|listed| listed.source == source).collect();
    let live = sources::get(tx, source)?.table;
    let mut warnings = Vec::new();
    let mut before = live.clone();
    for listed in &own {
        let (_, draft) = drafts::get(tx, &listed.draft)?;
        if confinement::has_draft(tx, &draft) {
            warnings.extend(undo_warning(tx, listed, &rebase::base_table(tx, &draft, &live)?, &before)?);
        }
        if let Some(served) = drafts::served(tx, &listed.draft)?.filter(|_| own.len() > 1) {
            before = rebase::applied(tx, &before, served, None)?;
        }
    }
    Ok(warnings)
}

/// All that `status` says of previews and schedules.
pub fn status_warnings(tx: &Tx) -> Result<Vec<String>> {
    let mut warnings = withheld_warnings(tx)?;
    let sources: BTreeSet<_> = schedule::all(tx)?.into_iter().map(|listed| listed.source).collect();
    for source in sources {
        warnings.extend(tx.dry_run(|tx| schedule_warnings(tx, &source))?);
    }
    Ok(warnings)
}

/// A sentence for each preview and schedule that still serves a file at this path.
pub fn holder_warnings(tx: &Tx, path: &str) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (id, draft) in drafts::all(tx)? {
        let kind = match schedule::time_of(tx, &id)? {
            Some(_) => "schedule",
            None if draft.is_previewed && drafts::is_open(tx, &id, &draft)? => "preview",
            None => continue,
        };
        let Some(served) = drafts::served(tx, &id)? else { continue };
        if served.table.get(path, tx)?.is_some_and(|file| file.is_served(tx.now)) {
            warnings.push(format!(
                "The {kind} of the draft {} still holds {path}. A takedown withdraws it everywhere.",
                draft.label(&id)
            ));
        }
    }
    Ok(warnings)
}
