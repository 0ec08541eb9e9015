//! The decision on each page that is offered for KV.

use super::confirmations;
use crate::store::pages::{self, StoredPage};
use crate::store::{Tx, counts};
use kv_patterns::ByteLru;
use newsstand_model::error::Result;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::limits::{CLOCK_SKEW, DAY, MINUTE, PAGE_LIFE};
use newsstand_model::units::Millis;
use newsstand_model::usage::CACHE;
use newsstand_model::wire::{Offer, Outcome, Refusal, Ruling};

/// The daily count of writes of pages that had been asked for only once.
const ONE_OFFS: &str = "one-offs";
/// An isolate that may write reports the outcome within this time, or was dropped.
const GRANT_LIFE: Millis = 30_000;
/// Isolates ask again after this long, in case the budget was raised.
const LONGEST_REFUSAL: Millis = 10 * MINUTE;

/// `seen` has the pages that were refused as one-offs.
pub fn decide(tx: &Tx, offer: &Offer, seen: &mut ByteLru<()>) -> Result<Ruling> {
    let now = tx.now;
    if offer.tagged {
        pages::note_tags(tx)?;
    }
    // Readers learn from the first key what a page varies on, so its first variant goes there.
    let first = pages::get(tx, &keys::cache(&offer.page, ""))?;
    let is_new = first.is_none();
    let taken = first.as_ref().is_some_and(|first| first.vary == offer.vary && first.variant != offer.variant);
    let key = keys::cache(&offer.page, if taken { &offer.variant } else { "" });
    if let Some(stored) = if taken { pages::get(tx, &key)? } else { first } {
        let until = good_until(tx, &key, &stored, offer)?;
        if now < until.max(stored.granted + CLOCK_SKEW) {
            return Ok(Ruling::Refused(Refusal::Stored, until));
        }
    }

    let page = Digest::of(&offer.page).short(16);
    let one_off = !offer.popular && is_new && seen.get(&page).is_none();
    let share = pages::share(tx, &page)?;
    let refusal = if counts::today(tx, CACHE)? >= offer.budget {
        Refusal::Budget
    } else if share >= (offer.budget / 10).max(1) {
        Refusal::Page
    } else if one_off && counts::today(tx, ONE_OFFS)? >= offer.budget / 2 {
        seen.put(&page, (), 0);
        Refusal::OneOffs
    } else {
        counts::add(tx, now, CACHE, 1)?;
        if one_off {
            counts::add(tx, now, ONE_OFFS, 1)?;
        }
        pages::save_share(tx, &page, &offer.path, share + 1)?;
        pages::grant(tx, &key, offer)?;
        return Ok(Ruling::Granted(key));
    };
    Ok(Ruling::Refused(refusal, (now + LONGEST_REFUSAL).min(now - now % DAY + DAY)))
}

/// Until when KV's copy is good enough that the offer need not replace it. Confirms a purged copy that is unchanged.
fn good_until(tx: &Tx, key: &str, stored: &StoredPage, offer: &Offer) -> Result<Millis> {
    // Its date goes stale, but writing the same bytes for a newer date is what spends a quota.
    let while_unchanged = stored.began + offer.usable.clamp(DAY, PAGE_LIFE - DAY);
    let is_purged = stored.as_of < offer.purged;
    Ok(match &stored.content {
        None => stored.granted + GRANT_LIFE,
        Some(_) if offer.began <= stored.began => tx.now + CLOCK_SKEW,
        Some(_) if is_purged && stored.fingerprint.as_ref() == Some(&offer.fingerprint) => {
            pages::raise_as_of(tx, key, offer.as_of)?;
            confirmations::confirm(tx, offer)?;
            while_unchanged
        }
        Some(_) if is_purged => stored.granted + CLOCK_SKEW,
        Some(content) if *content == offer.content => while_unchanged,
        // A visitor can force a fetch, with a POST, but not a write.
        Some(_) => stored.began + offer.rewrite_after.min(PAGE_LIFE - DAY),
    })
}

pub fn record_write(tx: &Tx, key: &str, outcome: Outcome) -> Result<()> {
    match outcome {
        Outcome::Landed => pages::mark_landed(tx, key),
        Outcome::Refused => pages::granted_at(tx, key)?.map_or(Ok(()), |granted| counts::add(tx, granted, CACHE, -1)),
        Outcome::Unknown => Ok(()),
    }
}
