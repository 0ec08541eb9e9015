//! Making a release. A put, a delete, a draft's commit, a rollback and a schedule are all one operation: a source gets
//! a new table. Its cost follows the differences between the two tables.

use super::budget::Urgency;
use super::records::MutableKey;
use super::sources::{LiveSource, Source};
use super::tx::Tx;
use kv_patterns::versioned::Previous;
use newsstand_http::media;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{Change, ChangeKind, Counts, Release, ReleaseKind};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::purge::Scope;
use newsstand_model::format::table::{Difference, Table, TableBuilder, diff};
use newsstand_model::limits::{DROPPED_ASSET_LIFE, FILES, INDEX_BYTES};
use newsstand_model::units::{Millis, ReleaseId, Seconds, Version};
use newsstand_model::usage::PUBLISHING;

const LISTED_CHANGES: usize = 50;
/// What the index may spend on tables. The rest is for the settings, the rules and the purge marks.
pub const TABLES_BYTES: u64 = INDEX_BYTES / 2;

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
        let (urgency, modified) = (Urgency::Ordinary, Seconds(0));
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

pub fn conflict(path: &str, owner: &str) -> Problem {
    Code::Conflict.because(format!("{path:?} belongs to the source {owner:?}. Delete it there, or leave it out."))
}

/// What a visitor would notice of a difference at `now`. An expired file counts as absent.
pub fn change_kind(Difference { before, after, .. }: &Difference, now: Millis) -> Option<ChangeKind> {
    match [before, after].map(|file| file.filter(|file| file.is_served(now))) {
        [None, Some(_)] => Some(ChangeKind::Added),
        [Some(_), None] => Some(ChangeKind::Removed),
        [Some(before), Some(after)] if before.differs_from(&after) => Some(ChangeKind::Changed),
        _ => None,
    }
}

impl Tx<'_> {
    /// A source's live table with some files set or removed.
    pub fn edited(
        &self,
        source: &LiveSource,
        edits: impl Iterator<Item = Result<(String, Option<File>)>>,
    ) -> Result<Table> {
        let mut builder = TableBuilder::unexpired(self, &source.table, self.now)?;
        for edit in edits {
            let (path, file) = edit?;
            builder.set(path, file)?;
        }
        builder.finish()
    }

    /// The other sources' tables, live and scheduled, each with the name of its source.
    pub fn other_sources_tables(&self, source: &str) -> Result<Vec<(String, Table)>> {
        let live = self.sources()?.into_iter().map(|source| (source.name, source.table));
        let scheduled = self.scheduled_tables()?.into_iter().map(|scheduled| (scheduled.source, scheduled.table));
        Ok(live.chain(scheduled).filter(|(name, _)| name != source).collect())
    }

    pub fn refuse_conflict(&self, path: &str, others: &[(String, Table)]) -> Result<()> {
        for (owner, table) in others {
            if table.get(path, self)?.is_some_and(|file| file.is_served(self.now)) {
                return Err(conflict(path, owner));
            }
        }
        Ok(())
    }

    /// Checks a release against the rest of the site, and works out what it would do.
    pub fn effects(&self, new: &NewRelease) -> Result<Effects> {
        let (source, old_dropped) = (new.source, self.dropped()?);
        let (others, lost) = if new.is_live {
            Default::default()
        } else {
            (self.other_sources_tables(&source.name)?, self.lost_keys()?)
        };
        let mut dropped = TableBuilder::unexpired(self, &old_dropped, self.now)?;
        let (mut counts, mut changes) = (Counts::default(), Vec::new());
        let (mut files, mut highest_replaced) = (source.state.files, Version(0));
        let mut list = |path: &str, change| {
            counts.count(change);
            changes.extend((changes.len() < LISTED_CHANGES).then(|| Change { path: path.into(), change }));
        };
        for difference in diff(&source.table, new.table, "", self) {
            let difference = difference?;
            let Difference { path, before, after } = &difference;
            files = (files + u64::from(after.is_some())).saturating_sub(before.is_some().into());
            if let Some(before) = before.filter(|before| after.is_none_or(|after| after.version < before.version)) {
                highest_replaced = highest_replaced.max(before.version);
            }
            if after
                .is_some_and(|after| !lost.is_empty() && after.is_served(self.now) && lost.contains(&after.key(path)))
            {
                return Err(
                    Code::Conflict.because(format!("KV no longer has that version of {path:?}. Publish it again."))
                );
            }
            let Some(change) = change_kind(&difference, self.now) else { continue };
            list(path, change);
            match (change, before) {
                (ChangeKind::Added, _) => {
                    self.refuse_conflict(path, &others)?;
                    dropped.set(path.clone(), None)?;
                }
                // A page that is open somewhere, or is still served where KV lags, may yet ask for its assets.
                (ChangeKind::Removed, Some(before)) if new.keeps_assets && media::is_asset(path) => {
                    let expires = before.expires.into_iter().chain([Seconds::of(self.now + DROPPED_ASSET_LIFE)]).min();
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
            self.check_site_size(new, files)?;
        }
        Ok(Effects { counts, changes, files, highest_replaced, dropped: dropped.finish()? })
    }

    fn check_site_size(&self, new: &NewRelease, files: u64) -> Result<()> {
        let (mut total, mut bytes) = (files, super::sources::encode(new.table)?.len() as u64);
        let grows = files > new.source.state.files;
        for other in self.sources()?.iter().filter(|other| other.name != new.source.name) {
            (total, bytes) = (total + other.state.files, bytes + other.state.bytes);
        }
        if grows && total > FILES {
            return Err(Code::TooLarge.because(format!("The site would have {total} files, and the limit is {FILES}.")));
        }
        if grows && bytes + self.scheduled_bytes()? > TABLES_BYTES {
            return Err(Code::TooLarge.because(format!(
                "The sources' tables would take over {TABLES_BYTES} bytes of the index. Use fewer sources, or fewer schedules."
            )));
        }
        Ok(())
    }

    /// The KV writes that committing a release would take: its new segments, and the index.
    pub fn commit_writes(&self, new: &NewRelease, effects: &Effects) -> Result<u64> {
        let segments = self.local_segments(new.table, &new.source.table)?.len()
            + self.local_segments(&effects.dropped, &self.dropped()?)?.len();
        Ok(if effects.counts.total() == 0 { 0 } else { segments as u64 + 1 })
    }

    /// Makes the release, and gives its number with what it changed. If it changes nothing, it gives the current number.
    pub fn commit(&self, new: &NewRelease) -> Result<(ReleaseId, Counts)> {
        let effects = self.effects(new)?;
        if effects.counts.total() == 0 {
            return Ok((self.release()?, effects.counts));
        }
        self.afford(self.commit_writes(new, &effects)?, new.urgency)?;
        let Effects { counts, changes, files, highest_replaced, dropped } = effects;
        let (LiveSource { name, state: old, table: old_table }, release) = (new.source, self.release()?.next());
        self.queue_segments(&self.local_segments(new.table, old_table)?)?;
        self.queue_segments(&self.local_segments(&dropped, &self.dropped()?)?)?;
        self.save_dropped(&dropped)?;
        self.raise_version_floor(highest_replaced)?;

        let replaced = (old.release > ReleaseId(0)).then_some(Previous { id: old.release, since: old.since.0 });
        let state = Source {
            release,
            since: self.seconds(),
            previous: replaced.map(|replaced| replaced.followed_by(&old.previous, self.now)).unwrap_or_default(),
            modified: old.modified.max(new.modified),
            files,
            bytes: self.save_table(release, name, new.table)?,
            sparse_packs: old.sparse_packs.clone(),
        };
        self.save_source(name, &state)?;
        let (Counts { added, changed, removed }, Note { message, author }) = (counts, new.note.clone());
        let (source, date, kind, restored) = (name.clone(), self.seconds(), new.kind, new.restored);
        self.record_release(&Release {
            release,
            source,
            date,
            kind,
            added,
            changed,
            removed,
            changes,
            message,
            author,
            restored,
        })?;
        if kind != ReleaseKind::Adopt {
            self.change_site()?;
        }
        Ok((release, counts))
    }

    /// Gives the index a new revision. Rewrites, aliases and fallback pages let any file change any URL, so a cache in
    /// front is purged of everything.
    pub fn change_site(&self) -> Result<()> {
        let revision = self.bump_revision(&MutableKey::Index, PUBLISHING)?;
        self.purge_in_front(&MutableKey::Index.name(), revision, &[Scope::Everything])
    }
}
