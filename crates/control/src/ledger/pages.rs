//! The decision on each page that is offered for KV. This module owns the tables `pages` and `shares`.

use super::Ledger;
use crate::db::{Column, FromRow, args};
use newsstand_model::error::Result;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::limits::{CLOCK_SKEW, DAY, MINUTE, PAGE_LIFE};
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use newsstand_model::usage::CACHE;
use newsstand_model::wire::{Offer, Outcome, Refusal, Ruling};
use serde_json::Value;

/// The daily count of writes of pages that had been asked for only once.
const ONE_OFFS: &str = "one-offs";
/// The document that holds the last day on which a page with tags was offered.
const TAGGED: &str = "tagged";
/// An isolate that may write reports the outcome within this time, or was dropped.
const GRANT_LIFE: Millis = 30_000;
/// Isolates ask again after this long, in case the budget was raised.
const LONGEST_REFUSAL: Millis = 10 * MINUTE;

/// What KV holds under one key.
struct StoredPage {
    vary: String,
    variant: String,
    /// Absent until the write is known to have landed.
    content: Option<String>,
    fingerprint: Option<String>,
    began: Millis,
    as_of: u64,
    granted: Millis,
}

impl FromRow for StoredPage {
    fn from_row(mut cells: Vec<Value>) -> Option<Self> {
        let granted = u64::from_cell(cells.pop()?)?;
        let (vary, variant, content, fingerprint, began, as_of) = FromRow::from_row(cells)?;
        Some(Self { vary, variant, content, fingerprint, began, as_of, granted })
    }
}

impl<P: Platform> Ledger<P> {
    pub(super) fn decide(&self, offer: &Offer, now: Millis) -> Result<Ruling> {
        let Self { db, .. } = self;
        if offer.tagged && db.document::<u64>(TAGGED)? != now / DAY {
            db.save(TAGGED, &(now / DAY))?;
        }
        // Readers learn from the first key what a page varies on, so its first variant goes there.
        let first = self.stored(&keys::cache(&offer.page, ""), now)?;
        let is_new = first.is_none();
        let taken = first.as_ref().is_some_and(|first| first.vary == offer.vary && first.variant != offer.variant);
        let key = keys::cache(&offer.page, if taken { &offer.variant } else { "" });
        if let Some(stored) = if taken { self.stored(&key, now)? } else { first } {
            let until = self.good_until(&key, &stored, offer, now)?;
            if now < until.max(stored.granted + CLOCK_SKEW) {
                return Ok(Ruling::Refused(Refusal::Stored, until));
            }
        }

        let page = Digest::of(&offer.page).short(16);
        let one_off = !offer.popular && is_new && self.seen.borrow_mut().get(&page).is_none();
        let sql = "SELECT writes FROM shares WHERE page = ? AND day = ?";
        let share: u64 = db.one(sql, args![page.as_str(), now / DAY])?.unwrap_or(0);
        let refusal = if db.count(now, CACHE)? >= offer.budget {
            Refusal::Budget
        } else if share >= (offer.budget / 10).max(1) {
            Refusal::Page
        } else if one_off && db.count(now, ONE_OFFS)? >= offer.budget / 2 {
            self.seen.borrow_mut().put(&page, (), 0);
            Refusal::OneOffs
        } else {
            db.add_to_count(now, CACHE, 1)?;
            if one_off {
                db.add_to_count(now, ONE_OFFS, 1)?;
            }
            let Offer { path, vary, variant, content, fingerprint, size, began, as_of, .. } = offer;
            db.run("INSERT OR REPLACE INTO shares VALUES (?, ?, ?, ?)", args![page, path, now / DAY, share + 1])?;
            db.run(
                "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, NULL, ?, ?, ?, ?, nullif(?, ''))",
                args![key, vary, variant, content, size, began, as_of, now, fingerprint],
            )?;
            return Ok(Ruling::Granted(key));
        };
        Ok(Ruling::Refused(refusal, (now + LONGEST_REFUSAL).min(now - now % DAY + DAY)))
    }

    /// Until when KV's copy is good enough that the offer need not replace it. Confirms a purged copy that is unchanged.
    fn good_until(&self, key: &str, stored: &StoredPage, offer: &Offer, now: Millis) -> Result<Millis> {
        // Its date goes stale, but writing the same bytes for a newer date is what spends a quota.
        let while_unchanged = stored.began + offer.usable.clamp(DAY, PAGE_LIFE - DAY);
        let is_purged = stored.as_of < offer.purged;
        Ok(match &stored.content {
            None => stored.granted + GRANT_LIFE,
            Some(_) if offer.began <= stored.began => now + CLOCK_SKEW,
            Some(_) if is_purged && stored.fingerprint.as_ref() == Some(&offer.fingerprint) => {
                self.db.run("UPDATE pages SET as_of = max(as_of, ?) WHERE key = ?", args![offer.as_of, key])?;
                self.confirm(offer, now)?;
                while_unchanged
            }
            Some(_) if is_purged => stored.granted + CLOCK_SKEW,
            Some(content) if *content == offer.content => while_unchanged,
            // A visitor can force a fetch, with a POST, but not a write.
            Some(_) => stored.began + offer.rewrite_after.min(PAGE_LIFE - DAY),
        })
    }

    fn stored(&self, key: &str, now: Millis) -> Result<Option<StoredPage>> {
        let sql = "SELECT vary, variant, content, fingerprint, began, as_of, granted FROM pages
                   WHERE key = ? AND began + ? > ?";
        self.db.one(sql, args![key, PAGE_LIFE, now])
    }

    pub(super) fn record_write(&self, key: &str, outcome: Outcome) -> Result<()> {
        let granted = || self.db.one("SELECT granted FROM pages WHERE key = ?", args![key]);
        match outcome {
            Outcome::Landed => self.db.run("UPDATE pages SET content = offered WHERE key = ?", args![key]),
            Outcome::Refused => granted()?.map_or(Ok(()), |granted| self.db.add_to_count(granted, CACHE, -1)),
            Outcome::Unknown => Ok(()),
        }
    }

    pub(super) fn has_tags(&self, now: Millis) -> Result<bool> {
        Ok(self.db.document::<u64>(TAGGED)? + PAGE_LIFE / DAY >= now / DAY)
    }

    /// The bytes of the pages that KV holds.
    pub(super) fn stored_bytes(&self, now: Millis) -> Result<u64> {
        let sql = "SELECT coalesce(sum(size), 0) FROM pages WHERE began + ? > ?";
        Ok(self.db.one(sql, args![PAGE_LIFE, now])?.unwrap_or(0))
    }

    /// The path of the page that was written most often today, and how often.
    pub(super) fn most_written(&self, now: Millis) -> Result<Option<(String, u64)>> {
        let sql = "SELECT path, writes FROM shares WHERE day = ? ORDER BY writes DESC LIMIT 1";
        self.db.one(sql, args![now / DAY])
    }
}
