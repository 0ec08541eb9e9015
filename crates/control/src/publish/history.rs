//! What can be read from the kept releases' tables.

use crate::confinement;
use crate::publish::changes;
use crate::store::{Tx, releases, sources, tables};
use newsstand_model::api::files::EarlierFile;
use newsstand_model::api::files::{FileEvent, FileHistory};
use newsstand_model::api::releases::ReleaseList;
use newsstand_model::api::releases::{Change, ChangeKind, ChangeList, Release};
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::{Difference, Table, diff};
use newsstand_model::units::ReleaseId;

const PAGE: usize = 1_000;

/// The table that a release replaced, which is empty for a source's first. `None` if it is no longer kept.
fn table_before(tx: &Tx, release: &Release) -> Result<Option<Table>> {
    let before = tables::release_at(tx, &release.source, ReleaseId(release.release.0.saturating_sub(1)))?;
    if let Some(before) = before {
        return tables::get(tx, before);
    }
    // Only a first release added every file that it has. Its records usually show that without a segment being read.
    let table = tables::get(tx, release.release)?.unwrap_or_default();
    let added = release.added as usize;
    let in_segments: u64 = table.segments.iter().map(|segment| segment.files).sum();
    let is_first = release.changed + release.removed == 0
        && (in_segments as usize + table.inline.len() == added || table.files("", tx).take(added + 1).count() == added);
    Ok(is_first.then(Table::default))
}

pub fn list_changes(tx: &Tx, release: ReleaseId, base: Option<ReleaseId>, after: &str) -> Result<ChangeList> {
    let (summary, table) = releases::kept(tx, release)?;
    confinement::check_source(tx, &summary.source)?;
    let is_wanted = |path: &str| path > after && confinement::has_path(tx, path);
    let old = match base.map(|base| releases::kept(tx, base)).transpose()? {
        Some((other, _)) if other.source != summary.source => {
            return Err(Problem::invalid(format!(
                "Release {} is of the source {:?}, and {release} of {:?}. Compare two releases of one source.",
                other.release, other.source, summary.source
            )));
        }
        Some((_, old)) => Some(old),
        None if summary.added + summary.changed + summary.removed == summary.changes.len() as u64 => None,
        None => table_before(tx, &summary)?,
    };
    let Some(old) = old else {
        let changes = summary.changes.into_iter().filter(|change| is_wanted(&change.path)).collect();
        return Ok(ChangeList { changes, cursor: None });
    };
    let mut changes = Vec::new();
    for difference in diff(&old, &table, after, tx) {
        let difference = difference?;
        let Some(change) =
            changes::change_kind(&difference, summary.date.millis()).filter(|_| is_wanted(&difference.path))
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
pub fn file_at(tx: &Tx, path: &str, release: ReleaseId) -> Result<Option<File>> {
    let (summary, _) = releases::kept(tx, release)?;
    for source in sources::all(tx)? {
        let Some(then) = tables::release_at(tx, &source.name, release)? else { continue };
        let file = tables::get(tx, then)?.unwrap_or_default().get(path, tx)?;
        if let Some(file) = file.filter(|file| file.is_served(summary.date.millis())) {
            return confinement::check_source(tx, &source.name).map(|()| Some(file));
        }
    }
    Ok(None)
}

pub fn list_releases(tx: &Tx) -> Result<ReleaseList> {
    let mut list = releases::list(tx)?;
    list.releases.retain_mut(|release| {
        let listed = release.changes.len();
        release.changes.retain(|change| confinement::has_path(tx, &change.path));
        confinement::has_source(tx, &release.source) && (listed == 0 || !release.changes.is_empty())
    });
    Ok(list)
}

pub fn file_history(tx: &Tx, path: &str) -> Result<FileHistory> {
    confinement::check_path(tx, path)?;
    let mut history = Vec::new();
    let mut earlier = None;
    for release in
        releases::list(tx)?.releases.into_iter().filter(|release| confinement::has_source(tx, &release.source))
    {
        let after = tables::get(tx, release.release)?.unwrap_or_default().get(path, tx)?;
        let before = table_before(tx, &release)?.map(|table| table.get(path, tx)).transpose()?;
        let listed = release.changes.iter().find(|change| change.path == path).map(|change| change.change);
        let compared =
            || changes::change_kind(&Difference { path: path.into(), before: before?, after }, release.date.millis());
        let change = listed.or_else(compared);
        let Release { release, source, date, message, author, actor, .. } = release;
        let Some(change) = change else {
            let unchanged = after.filter(|file| file.is_served(date.millis()));
            earlier = earlier.or(unchanged.map(|File { version, size, sha256, expires, .. }| EarlierFile {
                release,
                version,
                size,
                sha256,
                expires,
            }));
            continue;
        };
        earlier = None;
        let file = after.filter(|_| change != ChangeKind::Removed);
        let version = file.map(|file| file.version);
        let size = file.map(|file| file.size);
        let sha256 = file.map(|file| file.sha256);
        let expires = file.and_then(|file| file.expires);
        history.push(FileEvent {
            release,
            source,
            date,
            change,
            version,
            size,
            sha256,
            expires,
            message,
            author,
            actor,
        });
    }
    Ok(FileHistory { path: path.into(), history, before: earlier })
}
