//! Making a draft a release, at once.

use crate::confinement;
use crate::publish::commit::{self, Made};
use crate::publish::compaction;
use crate::publish::effects::NewRelease;
use crate::publish::rebase::{self, LeaveOut, Rebase, Rebased};
use crate::publish::staging::{Comparison, Uploads};
use crate::reply::Reply;
use crate::sample::Sample;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, bodies, schedule};
use crate::sync::writes;
use newsstand_http::headers::format_date;
use newsstand_model::api::Note;
use newsstand_model::api::drafts::{Commit, Committed};
use newsstand_model::api::releases::{Counts, ReleaseKind};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::guard::{Guard, Protection};
use newsstand_model::format::settings::Settings;
use newsstand_model::units::Seconds;
use newsstand_model::wire::ChangeOptions;

/// A draft that an editor has asked to go live, now or later.
pub struct Promotion {
    pub id: String,
    /// With the request's options applied.
    pub draft: Draft,
    pub source: LiveSource,
    pub staged: Staged,
    pub rebased: Rebased,
}

impl Promotion {
    /// Makes every check that the two kinds share.
    pub fn new(tx: &Tx, id_or_name: &str, request: &Commit) -> Result<Self> {
        let (id, mut draft) = confinement::draft(tx, id_or_name)?;
        let source = sources::get(tx, &draft.source)?;
        commit::check_if_release(tx, &source, request.if_release)?;
        let staged = stage(tx, &id, &draft, &source)?;
        if request.force {
            draft.guard = Guard::default();
        } else {
            refuse_unreviewed(tx, (&id, &draft), &staged)?;
        }
        let note = Note::new(request.message.clone(), request.author.clone()).map_err(Problem::invalid)?;
        draft.note = Note { message: note.message.or(draft.note.message), author: note.author.or(draft.note.author) };
        draft.launch.keep_newer = request.keep_newer.unwrap_or(draft.launch.keep_newer);
        draft.launch.withdraws_assets = request.keep_assets.map_or(draft.launch.withdraws_assets, |keeps| !keeps);

        let leave_out = LeaveOut { undoing: draft.launch.keep_newer, ..LeaveOut::default() };
        let rebased = Rebase::new(tx, &draft, &staged, &source.table)?.without(leave_out)?;
        if draft.launch.keep_newer && !request.overwrite && !rebased.conflicts.is_empty() {
            return Err(Code::Conflict.because(format!(
                "Both the draft and a newer release changed {}. Set overwrite to let the draft win, or discard it and \
                 publish it again with those changes in it.",
                rebased.conflicts
            )));
        }
        Ok(Self { id, draft, source, staged, rebased })
    }

    /// The draft's table, without the changes that are left out.
    pub fn chosen(&self) -> Staged {
        let mut chosen = self.staged.clone();
        if let Some(table) = &self.rebased.table {
            chosen.table = table.clone();
        }
        chosen
    }
}

/// A draft's table: the one that was built before, unless its source has had a release since.
pub fn stage(tx: &Tx, id: &str, draft: &Draft, source: &LiveSource) -> Result<Staged> {
    stage_with(tx, (id, draft), source, Uploads::Required)
}

pub fn stage_with(tx: &Tx, (id, draft): (&str, &Draft), source: &LiveSource, uploads: Uploads) -> Result<Staged> {
    if !draft.is_complete {
        return Err(Code::Conflict.because("The draft's list is not complete. Send its last part first."));
    }
    let built_on = Some(source.state.release);
    if let Some(staged) = drafts::staged(tx, id)?
        && (draft.is_adopted || (staged.built_on == built_on && bodies::lost_keys(tx)?.is_empty()))
    {
        return Ok(staged);
    }
    let table = Comparison::new(tx, source, draft)?.build(id, uploads)?;
    Ok(Staged { source: draft.source.clone(), merge: draft.merge, table, built_on, replaced: None })
}

/// Refuses a draft whose preview link still shows the different files of the one that it replaced.
fn refuse_unreviewed(tx: &Tx, (id, draft): (&str, &Draft), staged: &Staged) -> Result<()> {
    let Some(shown) = drafts::staged(tx, id)?.filter(|shown| shown.replaced.is_some()) else { return Ok(()) };
    let whole = |staged: &Staged| Staged { merge: false, ..staged.clone() };
    let is_different = (&shown.source, shown.merge) != (&staged.source, staged.merge)
        || Rebase::new(tx, draft, &whole(staged), &shown.table)?.any_step(|_| true)?;
    if !is_different {
        return Ok(());
    }
    Err(Code::Conflict.because(format!(
        "The draft {} was pushed again, and its preview link still shows the earlier files. Preview it again, or set force.",
        draft.label(id)
    )))
}

pub fn commit_draft(tx: &Tx, id_or_name: &str, request: &Commit) -> Result<Reply<Committed>> {
    if let Some(answer) = drafts::kept_answer(tx, id_or_name)? {
        return Ok(Reply::ok(answer));
    }
    let promotion = Promotion::new(tx, id_or_name, request)?;
    let Promotion { id, draft, source, staged, rebased } = &promotion;
    let protection = match &request.settings {
        Some(text) => Protection::of(&Settings::from_document(text.as_bytes())?),
        None => Protection::of(&*tx.settings()?),
    };
    let mut table = rebase::applied(tx, &source.table, promotion.chosen(), None)?;
    if draft.merge {
        table = compaction::with_strays_moved(tx, source, table)?;
    }
    if schedule::time_of(tx, id)?.is_some() {
        schedule::remove(tx, id)?;
        writes::change_site(tx)?;
    }
    let gate = rebase::gate(tx, source, draft, staged, protection);
    if request.settings.is_some() {
        // The draft is about to end, so the new routes need not be applied to its preview.
        drafts::save(tx, id, &Draft { is_previewed: false, withheld: Sample::default(), ..draft.clone() })?;
    }
    let own_source = (!request.force).then(|| draft.source.clone());
    let options = ChangeOptions { note: draft.note.clone(), source: own_source, ..ChangeOptions::default() };
    let new = NewRelease {
        gate: Some(&gate),
        keeps_assets: !draft.launch.withdraws_assets,
        settings: request.settings.as_deref().map(|text| (text, &options)),
        ..NewRelease::new(source, &table, ReleaseKind::Publish, &draft.note)
    };
    let mut made = commit::commit(tx, &new)?;
    if !rebased.undone.is_empty() {
        made.warnings.push(format!(
            "This undid work that was newer than the draft, on {}. Release {} has that work.",
            rebased.undone, source.state.release
        ));
    }
    close(tx, (id, draft), made, tx.seconds()).map(Reply::ok)
}

/// Ends a draft that went live at `date`, and keeps the answer for a repeat of its commit, by id or by name.
pub fn close(tx: &Tx, (id, draft): (&str, &Draft), made: Made, date: Seconds) -> Result<Committed> {
    let Made { release, counts, warnings } = made;
    let Counts { added, changed, removed } = counts;
    let answer = Committed { release, added, changed, removed, at: None, everywhere_by: None, warnings };
    let ending = match counts.total() {
        0 => format!("was committed on {}, and changed nothing.", format_date(date.0)),
        _ => format!("went live on {}, as release {release}.", format_date(date.0)),
    };
    drafts::end(tx, id, draft, &ending, Some(&answer))?;
    Ok(answer)
}
