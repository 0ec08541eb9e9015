//! Rollback: a new release that brings back an earlier table, or some paths of it. Nothing is uploaded.

use crate::publish::changes;
use crate::publish::commit::{self, NewRelease};
use crate::reply::Reply;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, releases, settings, tables};
use crate::sync::budget::Urgency;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{ReleaseKind, Rollback, RolledBack};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::{Table, diff};
use newsstand_model::units::{ReleaseId, Seconds};

pub fn roll_back(tx: &Tx, release: ReleaseId, request: &Rollback) -> Result<Reply<RolledBack>> {
    let (summary, then) = releases::kept(tx, release)?;
    let newest = releases::newest(tx)?;
    if request.if_release.is_some_and(|seen| seen != newest) {
        return Err(
            Code::Precondition.because(format!("The newest release is now {newest}. Look at it, and decide again."))
        );
    }
    let source = sources::get(tx, &summary.source)?;
    let (table, modified) = match &request.paths {
        Some(paths) => (with_paths_of(tx, &source, &then, paths)?, Seconds(0)),
        None => (then, tx.seconds()),
    };
    if !request.force {
        refuse_exposure(tx, &source, &table, release)?;
    }
    let note = Note::new(request.message.clone(), request.author.clone()).map_err(Problem::invalid)?;
    let new = NewRelease {
        urgency: Urgency::Urgent,
        keeps_assets: request.keep_assets != Some(false),
        restored: Some(release),
        modified,
        ..NewRelease::new(&source, &table, ReleaseKind::Rollback, &note)
    };
    Ok(Reply::ok(RolledBack { release: commit::commit(tx, &new)?.0, ..RolledBack::default() }))
}

/// The source's live table, with `paths` as they are in `then`.
fn with_paths_of(tx: &Tx, source: &LiveSource, then: &Table, paths: &[String]) -> Result<Table> {
    if paths.is_empty() {
        return Err(Problem::invalid("paths is empty. Name some, or leave it out to restore the whole release."));
    }
    let restore = |path: &String| match (then.get(path, tx)?, source.table.get(path, tx)?) {
        (None, None) => Err(Code::NotFound.because(format!("Neither that release nor the live one has {path:.200?}."))),
        (Some(old), Some(live)) if !old.differs_from(&live) => Ok((path.clone(), Some(live))),
        (old, _) => Ok((path.clone(), old.map(|old| File { since: tx.seconds(), ..old }))),
    };
    commit::edited(tx, source, paths.iter().map(restore))
}

/// Refuses to bring back a file that was private in `release`, and had been replaced or removed by the time that its
/// route was lifted. Such a file has never been public.
fn refuse_exposure(tx: &Tx, source: &LiveSource, table: &Table, release: ReleaseId) -> Result<()> {
    for lifted in settings::lifted_routes(tx)?.iter().filter(|lifted| lifted.release >= release) {
        let released =
            tables::release_at(tx, &source.name, lifted.release)?.map(|then| tables::get(tx, then)).transpose()?;
        let released = released.flatten().unwrap_or_default();
        for difference in diff(&source.table, table, "", tx) {
            let difference = difference?;
            let (path, Some(file)) = (&difference.path, difference.after) else { continue };
            if changes::change_kind(&difference, tx.now).is_some()
                && lifted.exposes(path, &*tx.settings()?, tx.unicode_forms())
                && released.get(path, tx)?.is_none_or(|public| public.sha256 != file.sha256)
            {
                return Err(Code::Conflict.because(format!(
                        "{path:?} was private in release {release}, and its route has been lifted or changed since. Put the \
                         route back first, or set force to publish it as it is."
                    )));
            }
        }
    }
    Ok(())
}
