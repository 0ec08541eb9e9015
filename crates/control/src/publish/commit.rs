//! Making a release. A put, a delete, a draft's commit, a rollback and a schedule are all one operation: a source gets
//! a new table. Its cost follows the differences between the two tables.

use crate::publish::{changes, paths};
use crate::store::sources::{self, LiveSource, Source};
use crate::store::{Tx, bodies, releases, segments, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::index::{self, TABLES_BYTES};
use crate::sync::writes;
use kv_patterns::versioned::Previous;
use newsstand_http::media;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{Change, ChangeKind, Counts, Release, ReleaseKind};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::table::{Difference, Table, TableBuilder, diff};
use newsstand_model::limits::{DROPPED_ASSET_LIFE, FILES};
use newsstand_model::units::{ReleaseId, Seconds, Version};

const LISTED_CHANGES: usize = 50;

pub struct NewRelease<'a> {
    pub source: &'a LiveSource,
    pub table: &'a Table,
    pub kind: ReleaseKind,
    pub note: &'a Note,
    pub urgency: Urgency,
    /// Whether the assets that it removes stay for a day.
    pub keeps_assets: bool,
    /// A dropped asset that it withdraws.
    pub withdrawn: Option<&'a str>,
    /// The release that it brings back.
    pub restored: Option<ReleaseId>,
    /// The earliest `Last-Modified` from now on, if the table's own dates may be older than what visitors have seen.
    pub modified: Seconds,
    /// Whether it is live already, as a scheduled release or an adopted one is. Then nothing can refuse it.
    pub is_live: bool,
}

/// What a release would do, worked out without changing anything that is live.
pub struct Effects {
    pub counts: Counts,
    changes: Vec<Change>,
    files: u64,
    highest_replaced: Version,
    dropped: Table,
}

impl<'a> NewRelease<'a> {
    pub fn new(source: &'a LiveSource, table: &'a Table, kind: ReleaseKind, note: &'a Note) -> Self {
        let urgency = Urgency::Ordinary;
        let modified = Seconds(0);
        Self {
            source,
            table,
            kind,
            note,
            urgency,
            keeps_assets: true,
            withdrawn: None,
            restored: None,
            modified,
            is_live: false,
        }
    }
}

/// A source's live table with some files set or removed.
pub fn edited(
    tx: &Tx,
    source: &LiveSource,
    edits: impl Iterator<Item = Result<(String, Option<File>)>>,
) -> Result<Table> {
    let mut builder = TableBuilder::unexpired(tx, &source.table, tx.now)?;
    for edit in edits {
        let (path, file) = edit?;
        builder.set(path, file)?;
    }
    builder.finish()
}

/// Checks a release against the rest of the site, and works out what it would do.
pub fn effects(tx: &Tx, new: &NewRelease) -> Result<Effects> {
    let source = new.source;
    let old_dropped = tables::dropped(tx)?;
    let (others, lost) = if new.is_live {
        Default::default()
    } else {
        (paths::other_sources_tables(tx, &source.name)?, bodies::lost_keys(tx)?)
    };
    let mut dropped = TableBuilder::unexpired(tx, &old_dropped, tx.now)?;
    let mut counts = Counts::default();
    let mut changes = Vec::new();
    let mut files = source.state.files;
    let mut highest_replaced = Version(0);
    let mut list = |path: &str, change| {
        counts.count(change);
        changes.extend((changes.len() < LISTED_CHANGES).then(|| Change { path: path.into(), change }));
    };
    for difference in diff(&source.table, new.table, "", tx) {
        let difference = difference?;
        let Difference { path, before, after } = &difference;
        files = (files + u64::from(after.is_some())).saturating_sub(before.is_some().into());
        if let Some(before) = before.filter(|before| after.is_none_or(|after| after.version < before.version)) {
            highest_replaced = highest_replaced.max(before.version);
        }
        if after.is_some_and(|after| !lost.is_empty() && after.is_served(tx.now) && lost.contains(&after.key(path))) {
            return Err(Code::Conflict.because(format!("KV no longer has that version of {path:?}. Publish it again.")));
        }
        let Some(change) = changes::change_kind(&difference, tx.now) else { continue };
        list(path, change);
        match (change, before) {
            (ChangeKind::Added, _) => {
                paths::refuse_conflict(tx, path, &others)?;
                dropped.set(path.clone(), None)?;
            }
            // A page that is open somewhere, or is still served where KV lags, may yet ask for its assets.
            (ChangeKind::Removed, Some(before)) if new.keeps_assets && media::is_asset(path) => {
                let expires = before.expires.into_iter().chain([Seconds::of(tx.now + DROPPED_ASSET_LIFE)]).min();
                dropped.set(path.clone(), Some(File { expires, ..*before }))?;
            }
            _ => {}
        }
    }
    if let Some(path) = new.withdrawn {
        list(path, ChangeKind::Removed);
        dropped.set(path.into(), None)?;
    }
    if !new.is_live {
        check_site_size(tx, new, files)?;
    }
    Ok(Effects { counts, changes, files, highest_replaced, dropped: dropped.finish()? })
}

fn check_site_size(tx: &Tx, new: &NewRelease, files: u64) -> Result<()> {
    let mut total = files;
    let mut bytes = tables::encode(new.table)?.len() as u64;
    let grows = files > new.source.state.files;
    for other in sources::all(tx)?.iter().filter(|other| other.name != new.source.name) {
        total = total + other.state.files;
        bytes = bytes + other.state.bytes;
    }
    if grows && total > FILES {
        return Err(Code::TooLarge.because(format!("The site would have {total} files, and the limit is {FILES}.")));
    }
    if grows && bytes + index::scheduled_bytes(tx)? > TABLES_BYTES {
        return Err(Code::TooLarge.because(format!(
                "The sources' tables would take over {TABLES_BYTES} bytes of the index. Use fewer sources, or fewer schedules."
            )));
    }
    Ok(())
}

/// The KV writes that committing a release would take: its new segments, and the index.
pub fn commit_writes(tx: &Tx, new: &NewRelease, effects: &Effects) -> Result<u64> {
    let segments = segments::local(tx, new.table, &new.source.table)?.len()
        + segments::local(tx, &effects.dropped, &tables::dropped(tx)?)?.len();
    Ok(if effects.counts.total() == 0 { 0 } else { segments as u64 + 1 })
}

/// Makes the release, and gives its number with what it changed. If it changes nothing, it gives the current number.
pub fn commit(tx: &Tx, new: &NewRelease) -> Result<(ReleaseId, Counts)> {
    let effects = effects(tx, new)?;
    if effects.counts.total() == 0 {
        return Ok((releases::newest(tx)?, effects.counts));
    }
    budget::afford(tx, commit_writes(tx, new, &effects)?, new.urgency)?;
    let Effects { counts, changes, files, highest_replaced, dropped } = effects;
    let LiveSource { name, state: old, table: old_table } = new.source;
    let release = releases::newest(tx)?.next();
    segments::queue(tx, &segments::local(tx, new.table, old_table)?)?;
    segments::queue(tx, &segments::local(tx, &dropped, &tables::dropped(tx)?)?)?;
    tables::save_dropped(tx, &dropped)?;
    tables::raise_version_floor(tx, highest_replaced)?;

    let replaced = (old.release > ReleaseId(0)).then_some(Previous { id: old.release, since: old.since.0 });
    let state = Source {
        release,
        since: tx.seconds(),
        previous: replaced.map(|replaced| replaced.followed_by(&old.previous, tx.now)).unwrap_or_default(),
        modified: old.modified.max(new.modified),
        files,
        bytes: tables::save(tx, release, name, new.table)?,
        sparse_packs: old.sparse_packs.clone(),
    };
    sources::save(tx, name, &state)?;
    let Counts { added, changed, removed } = counts;
    let Note { message, author } = new.note.clone();
    let source = name.clone();
    let date = tx.seconds();
    let kind = new.kind;
    let restored = new.restored;
    releases::record(
        tx,
        &Release { release, source, date, kind, added, changed, removed, changes, message, author, restored },
    )?;
    if kind != ReleaseKind::Adopt {
        writes::change_site(tx)?;
    }
    Ok((release, counts))
}
