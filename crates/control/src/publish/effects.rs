//! What a release would do, and every check that can refuse it. Nothing that is live is changed here.

use crate::confinement;
use crate::publish::exposure::{self, Gate};
use crate::publish::immutable::Overwrites;
use crate::publish::{changes, paths};
use crate::sample::Sample;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, bodies, segments, tables};
use crate::sync::budget::Urgency;
use crate::sync::index::{self, TABLES_BYTES};
use newsstand_http::media;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{Change, ChangeKind, Counts, ReleaseKind};
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::{File, Pack};
use newsstand_model::format::table::{Difference, Table, TableBuilder, diff};
use newsstand_model::limits::{DROPPED_ASSET_LIFE, FILES};
use newsstand_model::units::{ReleaseId, Seconds, Version};
use newsstand_model::wire::ChangeOptions;
use std::collections::BTreeSet;

const LISTED_CHANGES: usize = 50;

pub struct NewRelease<'a> {
    pub source: &'a LiveSource,
    pub table: &'a Table,
    pub kind: ReleaseKind,
    pub note: &'a Note,
    pub urgency: Urgency,
    /// What its new files must pass, if they have been waiting anywhere.
    pub gate: Option<&'a Gate<'a>>,
    /// Whether the assets that it removes stay for a day.
    pub keeps_assets: bool,
    /// A dropped asset that it withdraws.
    pub withdrawn: Option<&'a str>,
    /// The release that it brings back.
    pub restored: Option<ReleaseId>,
    /// The earliest `Last-Modified` from now on, if the table's own dates may be older than what visitors have seen.
    pub modified: Seconds,
    /// When it went live, if it is live already, as a scheduled or an adopted release is. Then nothing can refuse it.
    pub live_since: Option<Seconds>,
    /// The name of the token that scheduled it. Any other release is the caller's.
    pub scheduled_by: Option<String>,
    /// Settings that go live with it, as a document and the options to put that with.
    pub settings: Option<(&'a str, &'a ChangeOptions)>,
}

pub struct Effects {
    pub counts: Counts,
    /// The first few.
    pub changes: Vec<Change>,
    /// How many files the source has afterwards.
    pub files: u64,
    pub highest_replaced: Version,
    /// The whole table of dropped assets afterwards.
    pub dropped: Table,
    /// The packs of which the source may now use less.
    pub thinned: BTreeSet<Pack>,
    pub warnings: Vec<String>,
}

impl<'a> NewRelease<'a> {
    pub fn new(source: &'a LiveSource, table: &'a Table, kind: ReleaseKind, note: &'a Note) -> Self {
        Self {
            source,
            table,
            kind,
            note,
            urgency: Urgency::Ordinary,
            gate: None,
            keeps_assets: true,
            withdrawn: None,
            restored: None,
            modified: Seconds(0),
            live_since: None,
            scheduled_by: None,
            settings: None,
        }
    }
}

impl Effects {
    fn list(&mut self, path: &str, change: ChangeKind) {
        self.counts.count(change);
        if self.changes.len() < LISTED_CHANGES {
            self.changes.push(Change { path: path.into(), change });
        }
    }

    /// The KV writes of committing it: its new segments, and the index.
    pub fn writes(&self, tx: &Tx, new: &NewRelease) -> Result<u64> {
        let segments = segments::local(tx, new.table, &new.source.table)?.len()
            + segments::local(tx, &self.dropped, &tables::dropped(tx)?)?.len();
        Ok(if self.counts.total() == 0 { 0 } else { segments as u64 + 1 })
    }
}

/// Checks a release against the rest of the site, and works out what it would do.
pub fn of(tx: &Tx, new: &NewRelease) -> Result<Effects> {
    let mut checks = if new.live_since.is_none() { Some(Checks::new(tx, new)?) } else { None };
    let mut dropped = TableBuilder::unexpired(tx, &tables::dropped(tx)?, tx.now)?;
    let went_live = new.live_since.map_or(tx.now, Seconds::millis);
    let dropped_until = Seconds::of(went_live + DROPPED_ASSET_LIFE);
    let mut effects = Effects {
        counts: Counts::default(),
        changes: Vec::new(),
        files: new.source.state.files,
        highest_replaced: Version(0),
        dropped: Table::default(),
        thinned: BTreeSet::new(),
        warnings: Vec::new(),
    };
    let mut overwrites = Overwrites::new(tx)?;
    for difference in diff(&new.source.table, new.table, "", tx) {
        let difference = difference?;
        let Difference { path, before, after } = &difference;
        let change = changes::change_kind(&difference, tx.now);
        if let Some(checks) = &mut checks {
            checks.file(&difference, change)?;
        }
        effects.files = (effects.files + u64::from(after.is_some())).saturating_sub(before.is_some().into());
        if let Some(before) = before.filter(|before| after.is_none_or(|after| after.version < before.version)) {
            effects.highest_replaced = effects.highest_replaced.max(before.version);
        }
        // A rollback may go back to a pack for only a few of its files.
        let restored = after.filter(|_| new.restored.is_some());
        effects.thinned.extend(before.iter().chain(&restored).filter_map(File::pack));
        // A scheduled file may have replaced an asset, and expired before its release is recorded.
        let has_come_and_gone = after.is_some_and(|after| after.is_served(went_live) && !after.is_served(tx.now));
        if has_come_and_gone {
            dropped.set(path.clone(), None)?;
        }
        let Some(change) = change else { continue };
        effects.list(path, change);
        overwrites.note(&difference)?;
        match (change, before) {
            _ if has_come_and_gone => {}
            (ChangeKind::Added, _) => dropped.set(path.clone(), None)?,
            // A page that is open somewhere, or is still served where KV lags, may yet ask for its assets.
            (ChangeKind::Removed, Some(before)) if new.keeps_assets && media::is_asset(path) => {
                let expires = before.expires.into_iter().chain([dropped_until]).min();
                dropped.set(path.clone(), Some(File { expires, ..*before }))?;
            }
            _ => {}
        }
    }
    if let Some(path) = new.withdrawn {
        effects.list(path, ChangeKind::Removed);
        dropped.set(path.into(), None)?;
    }
    if let Some(checks) = checks {
        checks.finish(effects.files)?;
    }
    effects.warnings.extend(overwrites.warning());
    Ok(Effects { dropped: dropped.finish()?, ..effects })
}

struct Checks<'a> {
    tx: &'a Tx<'a>,
    new: &'a NewRelease<'a>,
    others: Vec<paths::Owned>,
    lost: BTreeSet<String>,
    exposed: Sample,
}

impl<'a> Checks<'a> {
    fn new(tx: &'a Tx<'a>, new: &'a NewRelease<'a>) -> Result<Self> {
        confinement::check_source(tx, &new.source.name)?;
        let others = paths::of_other_sources(tx, &new.source.name)?;
        Ok(Self { tx, new, others, lost: bodies::lost_keys(tx)?, exposed: Sample::default() })
    }

    fn file(&mut self, Difference { path, after, .. }: &Difference, change: Option<ChangeKind>) -> Result<()> {
        if change.is_some() {
            confinement::check_path(self.tx, path)?;
        }
        let Some(after) = after.filter(|after| after.is_served(self.tx.now)) else { return Ok(()) };
        if !self.lost.is_empty() && self.lost.contains(&after.key(path)) {
            return Err(Code::Conflict.because(format!("KV no longer has that version of {path:?}. Publish it again.")));
        }
        if change == Some(ChangeKind::Added) {
            paths::refuse_conflict(self.tx, path, &self.others)?;
        }
        if let Some(gate) = self.new.gate.filter(|_| change.is_some())
            && gate.exposes(path, &after)?
        {
            self.exposed.add(path);
        }
        Ok(())
    }

    /// `files` is how many the source would have.
    fn finish(self, files: u64) -> Result<()> {
        let Self { tx, new, .. } = self;
        if !self.exposed.is_empty() {
            return Err(exposure::refusal(&self.exposed));
        }
        let mut bytes = tables::encode(new.table)?.len() as u64;
        if files <= new.source.state.files {
            return Ok(());
        }
        let mut total = files;
        for other in sources::all(tx)?.iter().filter(|other| other.name != new.source.name) {
            total += other.state.files;
            bytes += other.state.bytes;
        }
        if total > FILES {
            return Err(Code::TooLarge.because(format!("The site would have {total} files, and the limit is {FILES}.")));
        }
        if bytes + index::scheduled_bytes(tx)? > TABLES_BYTES {
            return Err(Code::TooLarge.because(format!(
                "The sources' tables would take over {TABLES_BYTES} bytes of the index. Use fewer sources, or fewer \
                 schedules."
            )));
        }
        Ok(())
    }
}
