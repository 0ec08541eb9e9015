//! Pages that come back unchanged after a purge are listed together in one KV key, instead of each being written again.
//! This module owns the table `confirmations`, and writes that key on the alarm.

use super::Ledger;
use crate::db::args;
use newsstand_model::error::Result;
use newsstand_model::format::page::Confirmations;
use newsstand_model::format::{RecordMetadata, keys};
use newsstand_model::json;
use newsstand_model::limits::{DAY, HOUR, KV_TIMEOUT, MINUTE, PAGE_LIFE};
use newsstand_model::ports::{Blob, Platform, within};
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage::CACHE;
use newsstand_model::wire::{Offer, Outcome};
use serde::{Deserialize, Serialize};

/// The name of the [`Schedule`] document, and of the daily count of the key's writes.
const NAME: &str = "confirmations";
/// A write waits this long for more pages.
const GATHERING: Millis = 15_000;
/// The key lists this many of the latest pages, in about 200 kB.
const MAX_PAGES: u64 = 5_000;

/// When the key is written. Most pages come back soon after a purge, so the writes grow further apart until the next.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Schedule {
    /// Absent if KV has every confirmation.
    due: Option<Millis>,
    written: Millis,
    interval: Millis,
    /// The revision of the newest purge that a page was confirmed after.
    purge: u64,
    /// The cache's budget, as the last offer stated it.
    budget: u64,
}

impl<P: Platform> Ledger<P> {
    /// Records that the offered page is the same as KV's purged copy.
    pub(super) fn confirm(&self, offer: &Offer, now: Millis) -> Result<()> {
        let sql =
            "INSERT INTO confirmations VALUES (?, ?) ON CONFLICT DO UPDATE SET as_of = max(as_of, excluded.as_of)";
        self.db.run(sql, args![offer.fingerprint, offer.as_of])?;
        let mut schedule = Schedule { budget: offer.budget, ..self.db.document(NAME)? };
        if offer.purged > schedule.purge {
            (schedule.purge, schedule.interval) = (offer.purged, 0);
        }
        let due = (now + GATHERING).max(schedule.written + schedule.interval);
        // An alarm that is long overdue was lost, so it is set again.
        if schedule.due.is_none_or(|set| due < set || set + MINUTE < now) {
            self.reschedule(schedule, due)?;
        }
        Ok(())
    }

    fn reschedule(&self, schedule: Schedule, due: Millis) -> Result<()> {
        self.db.storage.set_alarm(due);
        self.db.save(NAME, &Schedule { due: Some(due), ..schedule })
    }

    pub(super) async fn write_confirmations(&self) -> Result<()> {
        let Some((began, record)) = self.transact(|now| self.begin_write(now))? else { return Ok(()) };
        let (value, metadata) =
            (Blob::copy_of(json::write(&record).as_bytes()), json::write(&RecordMetadata::new(Revision(began))));
        let writing = self.platform.kv_put(keys::CONFIRMATIONS, value, &metadata, Some((began + PAGE_LIFE) / 1000));
        let written = within(&self.platform, KV_TIMEOUT, writing).await;
        if written.is_err() {
            self.transact(|now| {
                if Outcome::of(&written) == Outcome::Refused {
                    [CACHE, NAME].iter().try_for_each(|name| self.db.add_to_count(began, name, -1))?;
                }
                let schedule: Schedule = self.db.document(NAME)?;
                let retry = now + schedule.interval.max(GATHERING);
                self.reschedule(schedule, retry)
            })?;
        }
        Ok(written?)
    }

    /// Charges the write to the budget and returns its time and value, unless there is nothing to write or no budget.
    fn begin_write(&self, now: Millis) -> Result<Option<(Millis, Confirmations)>> {
        let Self { db, .. } = self;
        let schedule: Schedule = db.document(NAME)?;
        if schedule.due.is_none() {
            return Ok(None);
        }
        if db.count(now, CACHE)? >= schedule.budget || db.count(now, NAME)? >= schedule.budget.div_ceil(4) {
            return self.reschedule(schedule, now - now % DAY + DAY).map(|()| None);
        }
        [CACHE, NAME].iter().try_for_each(|name| db.add_to_count(now, name, 1))?;
        let interval = (4 * schedule.interval).clamp(MINUTE, HOUR);
        db.save(NAME, &Schedule { due: None, written: now, interval, ..schedule })?;

        let surplus = "SELECT fingerprint FROM confirmations ORDER BY as_of DESC LIMIT -1 OFFSET ?";
        let sql = format!("DELETE FROM confirmations WHERE as_of + ? < ? OR fingerprint IN ({surplus})");
        db.run(&sql, args![PAGE_LIFE, now, MAX_PAGES])?;
        let mut record = Confirmations::default();
        record.pages.extend(db.all::<(String, u64)>("SELECT fingerprint, as_of FROM confirmations", &[])?);
        Ok(Some((now, record)))
    }
}
