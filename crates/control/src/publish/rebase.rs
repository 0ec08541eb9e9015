//! A draft is a change to a base. This compares its table with that base and with what is live, path by path, and
//! makes the table that leaves some of its changes out.

use crate::publish::exposure::Gate;
use crate::sample::Sample;
use crate::store::drafts::{Draft, Staged};
use crate::store::sources::LiveSource;
use crate::store::{Tx, tables};
use newsstand_http::media;
use newsstand_model::api::releases::ChangeKind;
use newsstand_model::error::Result;
use newsstand_model::format::file::File;
use newsstand_model::format::guard::Protection;
use newsstand_model::format::rules::is_under;
use newsstand_model::format::table::{Difference, Sorted, Table, TableBuilder, diff};
use newsstand_model::units::{Millis, ReleaseId, Seconds};

/// One path at which a draft differs from what is live.
pub struct Step {
    pub path: String,
    pub change: ChangeKind,
    pub live: Option<File>,
    pub drafted: Option<File>,
    pub history: History,
}

/// Who has changed a path since the draft's base.
#[derive(Clone, Copy, PartialEq)]
pub enum History {
    DraftAlone,
    /// Only a later release, so the draft would undo that.
    ReleaseAlone,
    Both,
}

/// Which of a draft's changes are left out.
#[derive(Clone, Copy, Default)]
pub struct LeaveOut<'a> {
    /// Those that only undo newer work.
    pub undoing: bool,
    /// Those whose files this does not pass.
    pub exposed: Option<&'a Gate<'a>>,
    /// Those outside this folder.
    pub outside: Option<&'a str>,
}

#[derive(Default)]
pub struct Rebased {
    /// `None` if nothing was left out.
    pub table: Option<Table>,
    /// The newer work that it undoes all the same, and the part of that which the draft changed too.
    pub undone: Sample,
    pub conflicts: Sample,
    pub withheld: Sample,
}

pub struct Rebase<'a> {
    tx: &'a Tx<'a>,
    staged: &'a Staged,
    live: &'a Table,
    base: Table,
}

/// Whether a visitor at `now` would get the same from both.
pub fn is_same(a: Option<File>, b: Option<File>, now: Millis) -> bool {
    match [a, b].map(|file| file.filter(|file| file.is_served(now))) {
        [Some(a), Some(b)] => a.has_content_of(&b),
        [a, b] => a.is_none() && b.is_none(),
    }
}

/// The gate for a draft's table, to be served under `protection`.
pub fn gate<'a>(
    tx: &'a Tx,
    source: &'a LiveSource,
    draft: &'a Draft,
    staged: &Staged,
    protection: Protection,
) -> Gate<'a> {
    let mut guard = draft.guard.clone();
    if let Some(replaced) = &staged.replaced {
        guard.merge(replaced);
    }
    Gate::new(tx, source, guard, protection, &draft.cleared_by)
}

pub fn base_table(tx: &Tx, draft: &Draft, live: &Table) -> Result<Table> {
    if draft.base == ReleaseId(0) {
        return Ok(Table::default());
    }
    Ok(tables::get(tx, draft.base)?.unwrap_or_else(|| live.clone()))
}

impl<'a> Rebase<'a> {
    pub fn new(tx: &'a Tx<'a>, draft: &Draft, staged: &'a Staged, live: &'a Table) -> Result<Self> {
        Ok(Self { tx, staged, live, base: base_table(tx, draft, live)? })
    }

    /// In path order.
    pub fn steps(&self) -> Sorted<'_, Step> {
        let Self { tx, staged, live, .. } = *self;
        let differences: Sorted<Difference> = if staged.merge {
            Box::new(staged.table.files("", tx).map(move |listed| {
                let (path, file) = listed?;
                Ok(Difference { before: live.get(&path, tx)?, after: Some(file), path })
            }))
        } else {
            diff(live, &staged.table, "", tx)
        };
        Box::new(differences.filter_map(|difference| difference.and_then(|it| self.step(it)).transpose()))
    }

    fn step(&self, Difference { path, before, after }: Difference) -> Result<Option<Step>> {
        let now = self.tx.now;
        let [live, drafted] = [before, after].map(|file| file.filter(|file| file.is_served(now)));
        let change = match (live, drafted) {
            _ if is_same(live, drafted, now) => return Ok(None),
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Removed,
            _ => ChangeKind::Changed,
        };
        let base = self.base.get(&path, self.tx)?;
        let history = if is_same(base, live, now) {
            History::DraftAlone
        } else if is_same(base, drafted, now) {
            History::ReleaseAlone
        } else {
            History::Both
        };
        Ok(Some(Step { path, change, live, drafted, history }))
    }

    /// Where a change is left out, what is live stays.
    pub fn without(&self, leave_out: LeaveOut) -> Result<Rebased> {
        let gate = leave_out.exposed.filter(|gate| !gate.is_open());
        let mut rebased = Rebased::default();
        if self.base == *self.live && gate.is_none() && leave_out.outside.is_none() {
            return Ok(rebased);
        }
        let is_kept = |step: &Step| leave_out.undoing && step.history == History::ReleaseAlone;
        // A newer page may need any asset that is live.
        let keeps_assets = leave_out.undoing && self.any_step(|step| is_kept(step) && step.live.is_some())?;
        let mut builder = TableBuilder::new(self.tx, &self.staged.table)?;
        builder.prefer_inline();
        let mut is_edited = false;
        for step in self.steps() {
            let step = step?;
            let stays = is_kept(&step)
                || (keeps_assets && step.change == ChangeKind::Removed && media::is_asset(&step.path))
                || leave_out.outside.is_some_and(|prefix| !is_under(&step.path, prefix));
            let is_withheld = match (gate, step.drafted) {
                (Some(gate), Some(drafted)) if !stays => gate.exposes(&step.path, &drafted)?,
                _ => false,
            };
            if is_withheld {
                rebased.withheld.add(&step.path);
            }
            if stays || is_withheld {
                builder.set(step.path, step.live.filter(|_| !self.staged.merge))?;
                is_edited = true;
            } else if step.history != History::DraftAlone {
                rebased.undone.add(&step.path);
                if step.history == History::Both {
                    rebased.conflicts.add(&step.path);
                }
            }
        }
        if is_edited {
            rebased.table = Some(builder.finish()?);
        }
        Ok(rebased)
    }

    pub fn any_step(&self, is_wanted: impl Fn(&Step) -> bool) -> Result<bool> {
        for step in self.steps() {
            if is_wanted(&step?) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The source's table once a staged one has gone live over `live`. `live_since` is given for a scheduled one, which
/// isolates are serving already. A merge's files then get that date, and stay inline: a location that had the new index
/// and not a new segment would go back to the old files.
pub fn applied(tx: &Tx, live: &Table, staged: Staged, live_since: Option<Seconds>) -> Result<Table> {
    if !staged.merge {
        return Ok(staged.table);
    }
    let mut builder = TableBuilder::unexpired(tx, live, tx.now)?;
    if live_since.is_some() {
        builder.prefer_inline();
    }
    for listed in staged.table.files("", tx) {
        let (path, file) = listed?;
        if live.get(&path, tx)? != Some(file) {
            builder.set(path, Some(File { since: live_since.unwrap_or(file.since), ..file }))?;
        }
    }
    Ok(Table { prefix: staged.table.prefix, ..builder.finish()? })
}
