//! Garbage collection, by mark and sweep. A body that nothing needs is first doomed, in a transaction, after which
//! nothing may name it. It is deleted later, when no copy of the index or of a pointer anywhere can still do so.
//!
//! Marking takes a batch of the bodies, and removes from it each that a kept table, a draft or a versioned name needs.
//! It reads one segment's list of keys at a time, so its memory does not grow with the site.

use super::Writer;
use super::bodies::{BodyRow, BodyState};
use super::index::FALLBACK_LIFE;
use super::segments::refs;
use super::tx::Tx;
use futures::future::join_all;
use newsstand_model::error::Result;
use newsstand_model::format::keys::{self, ObjectKind};
use newsstand_model::format::settings::Plan;
use newsstand_model::format::table::Table;
use newsstand_model::limits::{DAY, DRAFT_LIFE, FREE_WRITES, HOUR, KEPT, KV_TIMEOUT, MINUTE};
use newsstand_model::ports::{Platform, within};
use newsstand_model::units::{Millis, Seconds, Version};
use newsstand_model::usage::DELETES;
use newsstand_model::wire::Outcome;
use std::collections::BTreeSet;

/// From dooming to deleting: the window, several times over.
pub const GRACE: Millis = 10 * MINUTE;
/// An upload that nothing names yet is left alone this long.
const MIN_AGE: Millis = HOUR;
/// How many bodies are considered in one round of marking.
const MARK_BATCH: u64 = 20_000;
/// How many keys are deleted at once, and in one alarm, which may make 1,000 KV operations.
const DELETE_BATCH: usize = 6;
const MOST_DELETES: u64 = 400;
/// How long one alarm may spend deleting. There is one alarm, and a retry or a purge may be waiting for it.
const TIME_SLICE: Millis = 3_000;

// The names of documents: when marking is next due, the body that it continues after, and when deleting may resume.
const MARK_AT: &str = "sweep";
const MARK_CURSOR: &str = "sweep-cursor";
const DELETE_AT: &str = "sweep-deletes";

impl<P: Platform> Writer<P> {
    pub(super) async fn sweep(&self) -> Result<()> {
        self.transact(|tx| tx.mark_if_due())?;
        let (began, due) = (self.platform.now(), self.view().due_deletes()?);
        for batch in due.chunks(DELETE_BATCH) {
            let deleted = join_all(batch.iter().map(|body| self.delete(body))).await;
            if deleted.into_iter().collect::<Result<Vec<_>>>()?.contains(&false) {
                return self.db.save(DELETE_AT, &(began + HOUR));
            } else if self.platform.now() >= began + TIME_SLICE {
                break;
            }
        }
        Ok(())
    }

    async fn delete(&self, body: &BodyRow) -> Result<bool> {
        let began = self.platform.now();
        self.db.add_to_count(began, DELETES, 1)?;
        match Outcome::of(&within(&self.platform, KV_TIMEOUT, self.platform.kv_delete(&body.key)).await) {
            Outcome::Landed => self.transact(|tx| tx.forget(body)).map(|()| true),
            outcome => self.db.add_to_count(began, DELETES, -i64::from(outcome == Outcome::Refused)).map(|()| false),
        }
    }
}

impl Tx<'_> {
    /// Something has changed, so there may be garbage.
    pub fn sweep_soon(&self) -> Result<()> {
        let (soon, due) = (self.now + HOUR, self.db.document::<Option<Millis>>(MARK_AT)?);
        if due.is_none_or(|due| soon < due) {
            self.db.save(MARK_AT, &soon)?;
        }
        self.wake_at(Some(due.unwrap_or(soon).min(soon)));
        Ok(())
    }

    pub fn next_sweep(&self) -> Result<Option<Millis>> {
        Ok(self.db.document::<Option<Millis>>(MARK_AT)?.into_iter().chain(self.next_delete()?).min())
    }

    fn next_delete(&self) -> Result<Option<Millis>> {
        let Some(first) = self.bodies_in(BodyState::Doomed, 1)?.pop() else { return Ok(None) };
        let quota_at = if self.deletes_left()? == 0 { self.now - self.now % DAY + DAY + MINUTE } else { 0 };
        Ok(Some(first.touched.max(quota_at).max(self.db.document(DELETE_AT)?)))
    }

    fn due_deletes(&self) -> Result<Vec<BodyRow>> {
        if self.next_delete()?.is_none_or(|due| self.now < due) {
            return Ok(Vec::new());
        }
        let doomed = self.bodies_in(BodyState::Doomed, self.deletes_left()?.min(MOST_DELETES))?;
        Ok(doomed.into_iter().filter(|body| body.touched <= self.now).collect())
    }

    fn deletes_left(&self) -> Result<u64> {
        let quota = if self.settings()?.plan == Plan::Free { FREE_WRITES } else { u64::MAX };
        Ok(quota.saturating_sub(self.db.count(self.now, DELETES)?))
    }

    fn forget(&self, body: &BodyRow) -> Result<()> {
        if ObjectKind::of(&body.key) == Some(ObjectKind::Segment) {
            self.forget_segment(&body.key)?;
        }
        self.forget_body(&body.name, body.number)
    }

    fn mark_if_due(&self) -> Result<()> {
        if self.db.document::<Option<Millis>>(MARK_AT)?.is_none_or(|due| self.now < due) {
            return Ok(());
        }
        // While a write is pending or in doubt, or the index is someone else's, KV may name what the tables do not.
        if self.next_flush()?.is_some() || self.identity()?.is_contested {
            return self.db.save(MARK_AT, &(self.now + GRACE));
        }
        self.forget_old_records()?;
        let batch = self.bodies_after(&self.db.document(MARK_CURSOR)?, MARK_BATCH)?;
        let last =
            batch.last().filter(|_| batch.len() as u64 == MARK_BATCH).map(|last| (last.name.clone(), last.number));
        self.db.save(MARK_AT, &(self.now + if last.is_some() { MINUTE } else { DAY }))?;
        self.db.save(MARK_CURSOR, &last.unwrap_or_default())?;

        let is_candidate = |body: &BodyRow| {
            !matches!(body.state, BodyState::Doomed | BodyState::Foreign | BodyState::Queued)
                && body.touched + MIN_AGE <= self.now
        };
        let candidates: Vec<_> = batch.into_iter().filter(is_candidate).collect();
        let mut unneeded: BTreeSet<_> = candidates.iter().map(|body| body.key.clone()).collect();
        if !unneeded.is_empty() {
            self.visit_needed_keys(&mut |key| _ = unneeded.remove(key))?;
        }
        candidates.iter().filter(|body| unneeded.contains(&body.key)).try_for_each(|body| self.doom(body))?;
        self.tidy_sessions(self.now.saturating_sub(GRACE))
    }

    fn forget_old_records(&self) -> Result<()> {
        let recent = self.sources()?.into_iter().filter(|source| self.is_recent(source.state.since));
        self.forget_old_tables(&recent.flat_map(|source| source.state.previous).map(|old| old.id).collect::<Vec<_>>())?;
        self.forget_old_releases()?;
        self.forget_lifted_routes()?;
        self.forget_old_drafts()?;
        self.forget_old_deliveries()?;
        self.db.forget_old_counts(self.now)
    }

    /// Whether the fallbacks of something that went live then may still be needed.
    fn is_recent(&self, since: Seconds) -> bool {
        self.now < since.millis() + FALLBACK_LIFE
    }

    pub fn doom(&self, body: &BodyRow) -> Result<()> {
        if body.state == BodyState::Local {
            return self.forget(body);
        }
        self.change_state(&body.name, body.number, body.state, BodyState::Doomed)?;
        self.set_touched(&body.name, body.number, self.now + GRACE)?;
        match ObjectKind::of(&body.key) {
            Some(ObjectKind::Pack) => self.forget_pack(&body.key),
            // A versioned name's numbers must not be used again once their rows have gone.
            None if keys::check_name(&body.name).is_ok() => self.note_version(&body.name, Version(body.number)),
            _ => Ok(()),
        }
    }

    /// Visits the keys of what is served, what stands in for it, what can be rolled back to, and what drafts rely on.
    fn visit_needed_keys(&self, visit: &mut dyn FnMut(&str)) -> Result<()> {
        self.visit_draft_refs(visit)?;
        let mut seen = BTreeSet::new();
        let mut visit_table = |table: Option<Table>| -> Result<()> {
            let Table { segments, inline } = table.unwrap_or_default();
            refs(&inline, self.now.saturating_sub(GRACE))?.iter().for_each(|key| visit(key));
            for segment in segments.into_iter().filter(|segment| seen.insert(segment.key.clone())) {
                visit(&segment.key);
                self.segment_refs(&segment.key)?.lines().for_each(&mut *visit);
            }
            Ok(())
        };
        visit_table(Some(self.dropped()?))?;
        self.kept_tables()?.into_iter().try_for_each(|release| visit_table(self.table(release)?))?;
        self.drafts()?.iter().try_for_each(|(id, _)| visit_table(self.staged(id)?.map(|staged| staged.table)))?;

        // A deleted name keeps its versions for as long as a draft would.
        for (name, state) in self.names()? {
            if state.live.is_some() || self.now < state.since.millis() + DRAFT_LIFE {
                let newest = self.kept_bodies(&name)?.into_iter().take(KEPT as usize).map(|(number, ..)| number);
                newest.chain(state.live.map(|live| live.0)).for_each(|number| visit(&keys::body(&name, number)));
                let previous = state.previous.iter().filter(|_| self.is_recent(state.since));
                previous.for_each(|old| visit(&keys::versioned(&name, &old.id)));
            }
        }
        Ok(())
    }
}
