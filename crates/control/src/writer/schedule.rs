//! Previews and scheduled releases. Each is a draft's table that is not live yet. A scheduled one is in the index ahead
//! of time, so every isolate switches to it by its own clock, and the Writer only records the release afterwards.

use super::budget::Urgency;
use super::commit::{NewRelease, TABLES_BYTES};
use super::drafts::{Draft, Staged};
use super::records::MutableKey;
use super::reply::Reply;
use super::sources::LiveSource;
use super::tx::Tx;
use newsstand_model::api::drafts::Committed;
use newsstand_model::api::releases::{Counts, ReleaseKind};
use newsstand_model::api::status::ScheduledRelease;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::index::Scheduled;
use newsstand_model::format::table::diff;
use newsstand_model::json;
use newsstand_model::limits::{DAY, WINDOW};
use newsstand_model::units::Seconds;
use newsstand_model::usage::PUBLISHING;

/// The name of the document that lists the scheduled releases, soonest first.
const SCHEDULE: &str = "schedule";
const MOST_SCHEDULED: usize = 20;

impl Tx<'_> {
    pub fn schedule(&self) -> Result<Vec<ScheduledRelease>> {
        self.db.document(SCHEDULE)
    }

    pub fn scheduled_at(&self, id: &str) -> Result<Option<Seconds>> {
        Ok(self.schedule()?.iter().find(|scheduled| scheduled.draft == id).map(|scheduled| scheduled.at))
    }

    /// The scheduled tables, soonest first, without their rules.
    pub fn scheduled_tables(&self) -> Result<Vec<Scheduled>> {
        let table = |listed: ScheduledRelease| Ok(self.staged(&listed.draft)?.map(|staged| staged.at(listed.at)));
        self.schedule()?.into_iter().filter_map(|listed| table(listed).transpose()).collect()
    }

    /// What the scheduled tables take in the index, with the rules that each may bring.
    pub fn scheduled_bytes(&self) -> Result<u64> {
        if self.schedule()?.is_empty() { Ok(0) } else { Ok(json::write(&self.render_index()?.scheduled).len() as u64) }
    }

    /// Builds a draft's table and keeps it. It is checked as a release would be, and its counts are given.
    fn keep_staged(&self, id: &str, draft: &Draft, source: &LiveSource) -> Result<(Staged, Counts)> {
        let staged = self.stage(id, draft, source)?;
        let counts = self.db.dry_run(|| {
            let table = self.merged(source, staged.merge, staged.table.clone(), None)?;
            Ok(self.effects(&NewRelease::new(source, &table, ReleaseKind::Publish, &draft.note))?.counts)
        })?;
        // Its version numbers are taken, although they are in no live table.
        let (nothing, mut highest) = (Default::default(), self.version_floor()?);
        for difference in diff(if staged.merge { &nothing } else { &source.table }, &staged.table, "", self) {
            highest = difference?.after.map_or(highest, |file| highest.max(file.version));
        }
        self.raise_version_floor(highest)?;
        self.save_staged(id, &staged).map(|()| (staged, counts))
    }

    /// Gives the id of the draft's preview link. Its segments stay with the Writer, so a preview costs no KV write.
    pub fn preview_draft(&self, id_or_name: &str) -> Result<String> {
        let (id, draft) = self.draft(id_or_name)?;
        // A scheduled draft's table is in the index, and must stay as it is.
        if self.scheduled_at(&id)?.is_none() {
            self.keep_staged(&id, &draft, &self.source(&draft.source)?)?;
        }
        self.next_revision()?;
        self.save_draft(&id, &Draft { is_previewed: true, ..draft.clone() }).map(|()| draft.link)
    }

    pub fn schedule_draft(&self, id_or_name: &str, at: Seconds) -> Result<Reply<Committed>> {
        if at.has_come(self.now) || at.millis() > self.now + 366 * DAY {
            return Err(Problem::invalid("at must be a Unix time in seconds, in the future and at most a year ahead."));
        }
        let (id, draft) = self.draft(id_or_name)?;
        let (source, was_at) = (self.source(&draft.source)?, self.scheduled_at(&id)?);
        let before = self.staged(&id)?.filter(|_| was_at == Some(at)).map(|staged| staged.table);
        let (staged, Counts { added, changed, removed }) = self.keep_staged(&id, &draft, &source)?;
        if before.as_ref() != Some(&staged.table) {
            let local = self.local_segments(&staged.table, &source.table)?;
            self.afford(local.len() as u64 + 2, Urgency::Ordinary)?;
            self.queue_segments(&local)?;
            self.add_to_schedule(ScheduledRelease { draft: id, name: draft.name, source: draft.source, at })?;
            self.bump_revision(&MutableKey::Index, PUBLISHING)?;
            let live: u64 = self.sources()?.iter().map(|source| source.state.bytes).sum();
            if self.schedule()?.len() > MOST_SCHEDULED || live + self.scheduled_bytes()? > TABLES_BYTES {
                return Err(Code::TooLarge.because(format!(
                    "The index has no room for another schedule: it holds up to {MOST_SCHEDULED}. Discard one first."
                )));
            }
        }
        let everywhere_by = self.everywhere_by(was_at.map_or(at, |was_at| was_at.min(at)));
        Ok(Reply::ok(Committed { release: self.release()?, added, changed, removed, at: Some(at), everywhere_by }))
    }

    pub fn add_to_schedule(&self, new: ScheduledRelease) -> Result<()> {
        let mut schedule = self.schedule()?;
        schedule.retain(|scheduled| scheduled.draft != new.draft);
        self.wake_at(Some(new.at.millis()));
        schedule.insert(schedule.partition_point(|scheduled| scheduled.at <= new.at), new);
        self.db.save(SCHEDULE, &schedule)
    }

    /// The end of the window that begins now, if that is later than `at`.
    pub fn everywhere_by(&self, at: Seconds) -> Option<Seconds> {
        Some(Seconds::of(self.now + WINDOW)).filter(|end| *end > at)
    }

    /// Takes a draft off the schedule, and gives the time that it had. Its reserved write pays for that.
    pub fn unschedule(&self, id: &str) -> Result<Option<Seconds>> {
        let Some(at) = self.scheduled_at(id)? else { return Ok(None) };
        self.db.save(
            SCHEDULE,
            &self.schedule()?.into_iter().filter(|scheduled| scheduled.draft != id).collect::<Vec<_>>(),
        )?;
        self.change_site().map(|()| Some(at))
    }

    /// Records the scheduled releases whose time has come. Isolates are serving them already.
    pub fn release_scheduled(&self) -> Result<()> {
        for ScheduledRelease { draft: id, at, .. } in
            self.schedule()?.into_iter().take_while(|due| due.at.has_come(self.now))
        {
            let ((_, draft), staged) = (self.draft(&id)?, self.staged(&id)?);
            self.unschedule(&id)?;
            let Some(Staged { source, merge, table, .. }) = staged else { continue };
            let source = self.source(&source)?;
            let table = self.merged(&source, merge, table, Some(at))?;
            let (urgency, modified) = (Urgency::Prepaid, if merge { Seconds(0) } else { at });
            let new = NewRelease::new(&source, &table, ReleaseKind::Publish, &draft.note);
            self.close_draft(&id, &draft, self.commit(&NewRelease { urgency, modified, is_live: true, ..new })?)?;
        }
        Ok(())
    }
}

impl Staged {
    pub fn at(self, at: Seconds) -> Scheduled {
        Scheduled { at, source: self.source, table: self.table, merge: self.merge, rules: None }
    }
}
