//! Rollback: a new release that brings back an earlier table, or some paths of it. Nothing is uploaded.

use crate::confinement;
use crate::publish::commit::{self, Made};
use crate::publish::effects::NewRelease;
use crate::publish::exposure::Gate;
use crate::reply::Reply;
use crate::sample::Sample;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, releases, tables};
use crate::sync::budget::Urgency;
use newsstand_http::headers::format_date;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{ReleaseKind, Rollback, RolledBack};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::guard::Protection;
use newsstand_model::format::table::{Difference, Table, diff};
use newsstand_model::units::{ReleaseId, Seconds};

pub fn roll_back(tx: &Tx, release: ReleaseId, request: &Rollback) -> Result<Reply<RolledBack>> {
    let (summary, then) = releases::kept(tx, release)?;
    confinement::check_source(tx, &summary.source)?;
    let source = sources::get(tx, &summary.source)?;
    commit::check_if_release(tx, &source, request.if_release)?;
    let (table, modified) = match &request.paths {
        Some(paths) => (with_paths_of(tx, &source, &then, paths)?, Seconds(0)),
        None => (then, tx.seconds()),
    };
    let gate = Gate::new(tx, &source, tables::guard(tx, release)?, Protection::of(&*tx.settings()?), &[]);
    let note = Note::new(request.message.clone(), request.author.clone()).map_err(Problem::invalid)?;
    let new = NewRelease {
        urgency: Urgency::Urgent,
        gate: (!request.force).then_some(&gate),
        keeps_assets: request.keep_assets.unwrap_or(true),
        restored: Some(release),
        modified,
        ..NewRelease::new(&source, &table, ReleaseKind::Rollback, &note)
    };
    let expired = expired_files(tx, &source, &table)?;
    let Made { release, mut warnings, .. } = commit::commit(tx, &new)?;
    if !expired.is_empty() {
        warnings
            .push(format!("These files of that release have expired, and are not served: {expired}. Put them again."));
    }
    Ok(Reply::ok(RolledBack { release, warnings, ..RolledBack::default() }))
}

/// The source's live table, with `paths` as they are in `then`.
fn with_paths_of(tx: &Tx, source: &LiveSource, then: &Table, paths: &[String]) -> Result<Table> {
    if paths.is_empty() {
        return Err(Problem::invalid("paths is empty. Name some, or leave it out to restore the whole release."));
    }
    for path in paths {
        confinement::check_path(tx, path)?;
        if let Some(expires) = then.get(path, tx)?.and_then(|file| file.expires).filter(|at| at.has_come(tx.now)) {
            let date = format_date(expires.0);
            return Err(Code::Conflict.because(format!("That version of {path:?} expired on {date}. Put it again.")));
        }
    }
    let restore = |path: &String| match (then.get(path, tx)?, source.table.get(path, tx)?) {
        (None, None) => Err(Code::NotFound.because(format!("Neither that release nor the live one has {path:.200?}."))),
        (Some(old), Some(live)) if !old.differs_from(&live) => Ok((path.clone(), Some(live))),
        (old, _) => Ok((path.clone(), old.map(|old| File { since: tx.seconds(), ..old }))),
    };
    commit::edited(tx, source, paths.iter().map(restore))
}

/// The files that `restored` would bring back, but whose time is up.
fn expired_files(tx: &Tx, source: &LiveSource, restored: &Table) -> Result<Sample> {
    let mut expired = Sample::default();
    for difference in diff(&source.table, restored, "", tx) {
        let Difference { path, after, .. } = difference?;
        if after.and_then(|file| file.expires).is_some_and(|at| at.has_come(tx.now)) {
            expired.add(&path);
        }
    }
    Ok(expired)
}
