//! Rollback: a new release that brings back an earlier table, or some paths of it. Nothing is uploaded.

use super::budget::Urgency;
use super::commit::{NewRelease, change_kind};
use super::reply::Reply;
use super::sources::LiveSource;
use super::tx::Tx;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{ReleaseKind, Rollback, RolledBack};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::{Table, diff};
use newsstand_model::units::{ReleaseId, Seconds};

impl Tx<'_> {
    pub fn roll_back(&self, release: ReleaseId, request: &Rollback) -> Result<Reply<RolledBack>> {
        let (summary, then) = self.kept_release(release)?;
        let newest = self.release()?;
        if request.if_release.is_some_and(|seen| seen != newest) {
            return Err(Code::Precondition
                .because(format!("The newest release is now {newest}. Look at it, and decide again.")));
        }
        let source = self.source(&summary.source)?;
        let (table, modified) = match &request.paths {
            Some(paths) => (self.with_paths_of(&source, &then, paths)?, Seconds(0)),
            None => (then, self.seconds()),
        };
        if !request.force {
            self.refuse_exposure(&source, &table, release)?;
        }
        let note = Note::new(request.message.clone(), request.author.clone()).map_err(Problem::invalid)?;
        let new = NewRelease {
            urgency: Urgency::Urgent,
            keeps_assets: request.keep_assets != Some(false),
            restored: Some(release),
            modified,
            ..NewRelease::new(&source, &table, ReleaseKind::Rollback, &note)
        };
        Ok(Reply::ok(RolledBack { release: self.commit(&new)?.0, ..RolledBack::default() }))
    }

    /// The source's live table, with `paths` as they are in `then`.
    fn with_paths_of(&self, source: &LiveSource, then: &Table, paths: &[String]) -> Result<Table> {
        if paths.is_empty() {
            return Err(Problem::invalid("paths is empty. Name some, or leave it out to restore the whole release."));
        }
        let restore = |path: &String| match (then.get(path, self)?, source.table.get(path, self)?) {
            (None, None) => {
                Err(Code::NotFound.because(format!("Neither that release nor the live one has {path:.200?}.")))
            }
            (Some(old), Some(live)) if !old.differs_from(&live) => Ok((path.clone(), Some(live))),
            (old, _) => Ok((path.clone(), old.map(|old| File { since: self.seconds(), ..old }))),
        };
        self.edited(source, paths.iter().map(restore))
    }

    /// Refuses to bring back a file that was private in `release`, and had been replaced or removed by the time that its
    /// route was lifted. Such a file has never been public.
    fn refuse_exposure(&self, source: &LiveSource, table: &Table, release: ReleaseId) -> Result<()> {
        for lifted in self.lifted_routes()?.iter().filter(|lifted| lifted.release >= release) {
            let released = self.release_at(&source.name, lifted.release)?.map(|then| self.table(then)).transpose()?;
            let released = released.flatten().unwrap_or_default();
            for difference in diff(&source.table, table, "", self) {
                let difference = difference?;
                let (path, Some(file)) = (&difference.path, difference.after) else { continue };
                if change_kind(&difference, self.now).is_some()
                    && lifted.exposes(path, self.settings()?, self.memory.unicode_forms)
                    && released.get(path, self)?.is_none_or(|public| public.sha256 != file.sha256)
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
}
