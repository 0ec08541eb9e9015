//! Making a draft a release.

use crate::publish::commit::{self, NewRelease};
use crate::publish::launches;
use crate::publish::staging::{self, Comparison};
use crate::reply::Reply;
use crate::store::drafts::{self, Draft, Staged};
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, bodies};
use newsstand_model::api::drafts::Committed;
use newsstand_model::api::releases::{Counts, ReleaseKind};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::units::{ReleaseId, Seconds};

/// The source's table once a staged one is committed. `live_since` is given for a scheduled one, which isolates are
/// serving already. A merge's files then get that date, and stay inline: a location that had the new index and not
/// a new segment would go back to the old files.
pub fn merged(tx: &Tx, source: &LiveSource, merge: bool, table: Table, live_since: Option<Seconds>) -> Result<Table> {
    if !merge {
        return Ok(table);
    }
    let mut builder = TableBuilder::unexpired(tx, &source.table, tx.now)?;
    if live_since.is_some() {
        builder.prefer_inline();
    }
    for listed in table.files("", tx) {
        let (path, file) = listed?;
        if source.table.get(&path, tx)? != Some(file) {
            builder.set(path, Some(File { since: live_since.unwrap_or(file.since), ..file }))?;
        }
    }
    builder.finish()
}

/// A draft's table: the one that was built before, unless its source has had a release since.
pub fn stage(tx: &Tx, id: &str, draft: &Draft, source: &LiveSource) -> Result<Staged> {
    if !draft.is_complete {
        return Err(Code::Conflict.because("The draft's list is not complete. Send its last part first."));
    }
    let base = Some(source.state.release);
    match drafts::staged(tx, id)?
        .filter(|staged| staged.base == base && bodies::lost_keys(tx).is_ok_and(|lost| lost.is_empty()))
    {
        Some(staged) => Ok(staged),
        None => {
            let table = Comparison::new(tx, source)?.build(id, draft, false)?;
            Ok(Staged { source: draft.source.clone(), merge: draft.merge, table, base })
        }
    }
}

pub fn commit_draft(tx: &Tx, id_or_name: &str) -> Result<Reply<Committed>> {
    if let Some(answer) = drafts::kept_answer(tx, id_or_name)? {
        return Ok(Reply::ok(answer));
    }
    let (id, draft) = drafts::get(tx, id_or_name)?;
    let source = sources::get(tx, &draft.source)?;
    let table = merged(tx, &source, draft.merge, stage(tx, &id, &draft, &source)?.table, None)?;
    launches::unschedule(tx, &id)?;
    let made = commit::commit(tx, &NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note))?;
    close_draft(tx, &id, &draft, made).map(Reply::ok)
}

/// Ends a draft that has become a release, and keeps the answer for a repeat of its commit, by id or by name.
pub fn close_draft(tx: &Tx, id: &str, draft: &Draft, (release, counts): (ReleaseId, Counts)) -> Result<Committed> {
    if counts.total() > 0 && !draft.merge {
        let mut source = sources::get(tx, &draft.source)?;
        source.state.sparse_packs = staging::sparse_packs(tx, &source.table)?;
        sources::save(tx, &source.name, &source.state)?;
    }
    let Counts { added, changed, removed } = counts;
    let answer = Committed { release, added, changed, removed, at: None, everywhere_by: None };
    for key in [id].into_iter().chain(draft.name.as_deref()) {
        drafts::keep_answer(tx, key, &answer)?;
    }
    drafts::forget(tx, id).map(|()| answer)
}
