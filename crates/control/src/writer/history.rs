//! The `releases` table, and what can be read from the kept releases' tables.

use super::commit::change_kind;
use super::tx::Tx;
use crate::db::{Json, args};
use newsstand_model::api::files::{FileEvent, FileHistory};
use newsstand_model::api::releases::{Change, ChangeKind, ChangeList, Release, ReleaseList};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::{Difference, Table, diff};
use newsstand_model::json;
use newsstand_model::limits::KEPT;
use newsstand_model::units::ReleaseId;

/// The name of the document that holds the newest release's number.
const RELEASE: &str = "release";
const LISTED_RELEASES: u64 = 200;
const PAGE: usize = 1_000;
const PLACED: &str =
    "SELECT id, summary, row_number() OVER (PARTITION BY source ORDER BY id DESC) AS place FROM releases";

pub fn not_kept(release: ReleaseId) -> Problem {
    Code::NotFound.because(format!("There is no release {release}. The last {KEPT} of each source are kept."))
}

impl Tx<'_> {
    pub fn release(&self) -> Result<ReleaseId> {
        self.db.document(RELEASE)
    }

    /// Has the next release's number follow this one, if that is higher than the newest.
    pub fn skip_to_release(&self, release: ReleaseId) -> Result<()> {
        self.db.save(RELEASE, &release.max(self.release()?))
    }

    pub fn record_release(&self, release: &Release) -> Result<()> {
        self.db.save(RELEASE, &release.release)?;
        self.db
            .run("INSERT INTO releases VALUES (?, ?, ?)", args![release.release, release.source, json::write(release)])
    }

    /// A release that can be rolled back to, with its table.
    pub fn kept_release(&self, release: ReleaseId) -> Result<(Release, Table)> {
        let summary =
            self.db.one("SELECT summary FROM releases WHERE id = ?", args![release])?.map(|Json(summary)| summary);
        summary.zip(self.table(release)?).ok_or_else(|| not_kept(release))
    }

    pub fn list_releases(&self) -> Result<ReleaseList> {
        // However busy one source is, every other's kept releases are listed.
        let sql = format!("SELECT summary FROM ({PLACED}) WHERE place <= ? OR id + ? > ? ORDER BY id DESC");
        let rows = self.db.all(&sql, args![KEPT, LISTED_RELEASES, self.release()?])?;
        Ok(ReleaseList { release: self.release()?, releases: rows.into_iter().map(|Json(release)| release).collect() })
    }

    pub fn forget_old_releases(&self) -> Result<()> {
        self.db
            .run(&format!("DELETE FROM releases WHERE id IN (SELECT id FROM ({PLACED}) WHERE place > ?)"), args![KEPT])
    }

    /// The table that a release replaced, which is empty for a source's first. `None` if it is no longer kept.
    fn table_before(&self, release: &Release) -> Result<Option<Table>> {
        let before = self.release_at(&release.source, ReleaseId(release.release.0.saturating_sub(1)))?;
        if let Some(before) = before {
            return self.table(before);
        }
        // Only a first release added every file that it has. Its records usually show that without a segment being read.
        let (table, added) = (self.table(release.release)?.unwrap_or_default(), release.added as usize);
        let in_segments: u64 = table.segments.iter().map(|segment| segment.files).sum();
        let is_first = release.changed + release.removed == 0
            && (in_segments as usize + table.inline.len() == added
                || table.files("", self).take(added + 1).count() == added);
        Ok(is_first.then(Table::default))
    }

    pub fn list_changes(&self, release: ReleaseId, base: Option<ReleaseId>, after: &str) -> Result<ChangeList> {
        let (summary, table) = self.kept_release(release)?;
        let old = match base.map(|base| self.kept_release(base)).transpose()? {
            Some((other, _)) if other.source != summary.source => {
                return Err(Problem::invalid(format!(
                    "Release {} is of the source {:?}, and {release} of {:?}. Compare two releases of one source.",
                    other.release, other.source, summary.source
                )));
            }
            Some((_, old)) => Some(old),
            None if summary.added + summary.changed + summary.removed == summary.changes.len() as u64 => None,
            None => self.table_before(&summary)?,
        };
        let Some(old) = old else {
            let changes = summary.changes.into_iter().filter(|change| *change.path > *after).collect();
            return Ok(ChangeList { changes, cursor: None });
        };
        let mut changes = Vec::new();
        for difference in diff(&old, &table, after, self) {
            let difference = difference?;
            let Some(change) = change_kind(&difference, summary.date.millis()).filter(|_| difference.path != after)
            else {
                continue;
            };
            if changes.len() == PAGE {
                return Ok(ChangeList { cursor: changes.last().map(|last: &Change| last.path.clone()), changes });
            }
            changes.push(Change { path: difference.path, change });
        }
        Ok(ChangeList { changes, cursor: None })
    }

    /// The file that a path had when `release` was the newest, as far as the kept tables say.
    pub fn file_at(&self, path: &str, release: ReleaseId) -> Result<Option<File>> {
        let (summary, _) = self.kept_release(release)?;
        for source in self.sources()? {
            let Some(then) = self.release_at(&source.name, release)? else { continue };
            let file = self.table(then)?.unwrap_or_default().get(path, self)?;
            if let Some(file) = file.filter(|file| file.is_served(summary.date.millis())) {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    pub fn file_history(&self, path: &str) -> Result<FileHistory> {
        let mut history = Vec::new();
        for release in self.list_releases()?.releases {
            let after = self.table(release.release)?.unwrap_or_default().get(path, self)?;
            let before = self.table_before(&release)?.map(|table| table.get(path, self)).transpose()?;
            let listed = release.changes.iter().find(|change| change.path == path).map(|change| change.change);
            let compared =
                || change_kind(&Difference { path: path.into(), before: before?, after }, release.date.millis());
            let Some(change) = listed.or_else(compared) else { continue };
            let (file, Release { release, source, date, message, author, .. }) =
                (after.filter(|_| change != ChangeKind::Removed), release);
            let (version, size, sha256) =
                (file.map(|file| file.version), file.map(|file| file.size), file.map(|file| file.sha256));
            history.push(FileEvent { release, source, date, change, version, size, sha256, message, author });
        }
        Ok(FileHistory { path: path.into(), history })
    }
}
