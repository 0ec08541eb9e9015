//! What an editor can see of the open drafts: their list, what each would change and undo, and its files.

use crate::confinement;
use crate::publish::rebase::{self, History, LeaveOut, Rebase};
use crate::publish::staging::{Comparison, Uploads};
use crate::publish::{files, promotion};
use crate::store::drafts::{self, Draft, Staged};
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, releases, schedule, tables};
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{DraftList, DraftReview, ListedDraft, Undone};
use newsstand_model::api::files::FileList;
use newsstand_model::api::releases::{Change, Counts, Release};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::guard::Protection;
use newsstand_model::format::table::Table;
use newsstand_model::limits::KEPT;
use newsstand_model::units::{ReleaseId, Seconds};

const PAGE: usize = 1_000;

pub fn list(tx: &Tx) -> Result<DraftList> {
    let mut drafts = Vec::new();
    for (id, draft) in drafts::all(tx)? {
        if confinement::has_draft(tx, &draft) && drafts::is_open(tx, &id, &draft)? {
            drafts.push(listed(tx, id, draft)?);
        }
    }
    Ok(DraftList { drafts })
}

fn listed(tx: &Tx, id: String, draft: Draft) -> Result<ListedDraft> {
    let Draft { name, source, merge, files, note: Note { message, author }, base, prefix, launch, .. } = draft;
    Ok(ListedDraft {
        at: schedule::time_of(tx, &id)?,
        draft: id,
        name,
        source,
        merge,
        files,
        opened: Seconds::of(draft.opened),
        message,
        author,
        previewed: draft.is_previewed,
        base,
        prefix,
        keep_newer: launch.keep_newer,
        keep_assets: launch.withdraws_assets.then_some(false),
        actor: draft.opener,
    })
}

/// The changes after the path `after`. They are the same whether or not the draft's files have been uploaded.
pub fn review(tx: &Tx, id_or_name: &str, after: &str) -> Result<DraftReview> {
    let (id, draft) = confinement::draft(tx, id_or_name)?;
    tx.dry_run(|tx| {
        let source = sources::get(tx, &draft.source)?;
        let staged = promotion::stage_with(tx, (&id, &draft), &source, Uploads::Assumed)?;
        let gate = rebase::gate(tx, &source, &draft, &staged, Protection::of(&*tx.settings()?));
        let newer = releases_since(tx, &source, draft.base)?;
        let mut review = DraftReview {
            draft: listed(tx, id.clone(), draft.clone())?,
            release: releases::newest(tx)?,
            counts: Counts::default(),
            changes: Vec::new(),
            undoes: Vec::new(),
            conflicts: Vec::new(),
            withheld: Vec::new(),
            cursor: None,
        };
        for step in Rebase::new(tx, &draft, &staged, &source.table)?.steps() {
            let step = step?;
            review.counts.count(step.change);
            if *step.path <= *after || !confinement::has_path(tx, &step.path) {
                continue;
            }
            if review.changes.len() == PAGE {
                review.cursor = review.cursor.or_else(|| review.changes.last().map(|last| last.path.clone()));
                continue;
            }
            if step.history != History::DraftAlone {
                review.undoes.push(undone(tx, &step.path, step.live, &newer)?);
            }
            if step.history == History::Both {
                review.conflicts.push(step.path.clone());
            }
            if let Some(drafted) = step.drafted
                && gate.exposes(&step.path, &drafted)?
            {
                review.withheld.push(step.path.clone());
            }
            review.changes.push(Change { path: step.path, change: step.change });
        }
        Ok(review)
    })
}

/// A source's latest kept releases after `base`, newest first.
fn releases_since(tx: &Tx, source: &LiveSource, base: ReleaseId) -> Result<Vec<(Release, Table)>> {
    let own = tables::kept(tx)?.into_iter().filter(|(release, name)| *name == source.name && *release > base);
    let mut newer = Vec::new();
    for (release, _) in own.take(2 * KEPT as usize) {
        newer.extend(releases::get(tx, release)?.zip(tables::get(tx, release)?));
    }
    Ok(newer)
}

/// Finds the release from which a path has been as it is now.
fn undone(tx: &Tx, path: &str, live: Option<File>, newer: &[(Release, Table)]) -> Result<Undone> {
    let mut undone = Undone { path: path.into(), release: ReleaseId(0), message: None, author: None, actor: None };
    for (Release { release, message, author, actor, .. }, table) in newer {
        if !rebase::is_same(table.get(path, tx)?, live, tx.now) {
            break;
        }
        undone = Undone {
            release: *release,
            message: message.clone(),
            author: author.clone(),
            actor: actor.clone(),
            ..undone
        };
    }
    Ok(undone)
}

/// The draft's own files, as its schedule would serve them. Those that would lose protection are left out.
pub fn list_files(tx: &Tx, id_or_name: &str, after: &str) -> Result<FileList> {
    let (id, draft) = confinement::draft(tx, id_or_name)?;
    tx.dry_run(|tx| {
        let source = sources::get(tx, &draft.source)?;
        let table = match schedule::time_of(tx, &id)?.and(drafts::served(tx, &id)?) {
            Some(Staged { table, .. }) => table,
            None => {
                let staged = promotion::stage(tx, &id, &draft, &source)?;
                let gate = rebase::gate(tx, &source, &draft, &staged, Protection::of(&*tx.settings()?));
                let leave_out = LeaveOut { exposed: Some(&gate), ..LeaveOut::default() };
                Rebase::new(tx, &draft, &staged, &source.table)?.without(leave_out)?.table.unwrap_or(staged.table)
            }
        };
        files::list_of(tx, &[LiveSource { table, ..source }], "/", after)
    })
}

/// A file as [`list_files`] has it, or else as the draft's list does. A merge has its source's other files too.
pub fn find_file(tx: &Tx, id_or_name: &str, path: &str) -> Result<File> {
    confinement::check_path(tx, path)?;
    let (id, draft) = confinement::draft(tx, id_or_name)?;
    let source = sources::get(tx, &draft.source)?;
    let mut file = None;
    if schedule::time_of(tx, &id)?.is_some() || draft.is_adopted {
        file = drafts::served(tx, &id)?.map(|served| served.table.get(path, tx)).transpose()?.flatten();
    }
    if file.is_none() {
        file = Comparison::new(tx, &source, &draft)?.file(&id, path)?;
    }
    if file.is_none() && draft.merge {
        file = source.table.get(path, tx)?;
    }
    file.ok_or_else(|| Code::NotFound.because(format!("The draft {} has no file {path:.200?}.", draft.label(&id))))
}
