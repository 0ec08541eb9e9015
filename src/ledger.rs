//! The Ledger, a Durable Object that rations the origin cache's KV writes, so that they follow changes of
//! content and not traffic. It also collects the sample of reads. No visitor ever waits for it.

use crate::db::{Db, args};
use crate::error::Result;
use crate::format::keys::{self, Digest};
use crate::json;
use crate::limits::{CLOCK_SKEW, DAY, MINUTE, PAGE_LIFE};
use crate::ports::{Millis, Storage};
use crate::usage::{CACHE, Counts, READS};
use crate::wire::{Entry, Offer, Outcome, Refusal, Ruling};
use kv_patterns::ByteLru;
use std::cell::{Cell, RefCell};

const MIGRATIONS: &[&[&str]] = &[&[
    // What KV holds under each key. `content` is null until the write is known to have landed.
    "CREATE TABLE pages (key TEXT PRIMARY KEY, vary TEXT NOT NULL, variant TEXT NOT NULL, offered TEXT NOT NULL,
       content TEXT, size INTEGER NOT NULL, began INTEGER NOT NULL, as_of INTEGER NOT NULL, granted INTEGER NOT NULL)
     WITHOUT ROWID",
    // Today's writes of each page, over all its variants.
    "CREATE TABLE shares (page TEXT PRIMARY KEY, path TEXT NOT NULL, day INTEGER NOT NULL, writes INTEGER NOT NULL)
     WITHOUT ROWID",
]];

const ONE_OFFS: &str = "one-offs";
/// An isolate that has leave to write reports back within this time, or was dropped.
const GRANT_LIFE: Millis = 30_000;
/// Isolates ask again after this long, in case the budget was raised.
const LONGEST_REFUSAL: Millis = 10 * MINUTE;

pub struct Ledger {
    db: Db,
    /// The day on which the tables were last tidied.
    day: Cell<Option<u64>>,
    /// Pages refused as one-offs. In memory, because a crawl must not spend row writes either.
    seen: RefCell<ByteLru<()>>,
}

impl Ledger {
    pub fn new(storage: Box<dyn Storage>) -> Self {
        Self { db: Db::new(storage), day: Cell::new(None), seen: RefCell::new(ByteLru::new(8 << 20)) }
    }

    pub fn handle(&self, message: &str, now: Millis) -> String {
        let answer = self.open(now).and_then(|()| {
            self.db.atomically(|| match json::read(message)? {
                Entry::Offer(offer) => self.rule(&offer, now).map(|ruling| json::write(&ruling)),
                Entry::Wrote(key, outcome) => self.record(&key, outcome).map(|()| "null".into()),
                Entry::Reads(reads) => self.db.tally(now, READS, reads as i64).map(|()| "null".into()),
                Entry::Count(name, count) => self.db.tally(now, &name, count as i64).map(|()| "null".into()),
                Entry::Usage => self.usage(now).map(|counts| json::write(&counts)),
            })
        });
        json::write(&answer.map_err(|problem| problem.detail))
    }

    fn open(&self, now: Millis) -> Result<()> {
        if self.day.get() == Some(now / DAY) {
            return Ok(());
        }
        self.db.migrate(MIGRATIONS)?;
        if self.db.document::<u64>("tidied")? != now / DAY {
            self.db.run("DELETE FROM pages WHERE began + ? < ?", args![PAGE_LIFE, now])?;
            self.db.run("DELETE FROM shares WHERE day < ?", args![now / DAY])?;
            self.db.forget_old_counts(now)?;
            self.db.save("tidied", &(now / DAY))?;
        }
        self.day.set(Some(now / DAY));
        Ok(())
    }

    fn rule(&self, offer: &Offer, now: Millis) -> Result<Ruling> {
        let Self { db, .. } = self;
        let stored = |key: &str| {
            let sql = "SELECT vary, variant, content, began, as_of, granted FROM pages WHERE key = ? AND began + ? > ?";
            db.row(sql, args![key, PAGE_LIFE, now])
        };
        // Readers learn from the first key what a page varies on, so its first variant goes there.
        let first = stored(&keys::cache(&offer.page, ""))?;
        let taken = first.as_ref().is_some_and(|row| row.text(0) == offer.vary && row.text(1) != offer.variant);
        let key = keys::cache(&offer.page, if taken { &offer.variant } else { "" });

        if let Some(row) = stored(&key)? {
            let (content, began, as_of, granted) = (row.maybe_text(2), row.int(3), row.int(4), row.int(5));
            let enough_until = match content {
                None => granted + GRANT_LIFE,
                Some(_) if offer.began <= began => now + CLOCK_SKEW,
                Some(_) if as_of < offer.purged => granted + CLOCK_SKEW,
                // Its date goes stale, but writing the same bytes for a newer date is what spends a quota.
                Some(content) if content == offer.content => began + offer.usable.clamp(DAY, PAGE_LIFE - DAY),
                // A visitor can force a fetch, with a POST, but not a write.
                Some(_) => began + offer.fresh.min(PAGE_LIFE - DAY),
            };
            if now < enough_until.max(granted + CLOCK_SKEW) {
                return Ok(Ruling::Refused(Refusal::Stored, enough_until));
            }
        }

        let page = Digest::of(&offer.page).short(16);
        let seen = self.seen.borrow_mut().get(&page).is_some();
        let one_off = !offer.popular && !seen && first.is_none();
        let share = db.int("SELECT writes FROM shares WHERE page = ? AND day = ?", args![page.as_str(), now / DAY])?;
        let refusal = if db.count(now, CACHE)? >= offer.budget {
            Refusal::Budget
        } else if share >= (offer.budget / 10).max(1) {
            Refusal::Page
        } else if one_off && db.count(now, ONE_OFFS)? >= offer.budget / 2 {
            self.seen.borrow_mut().put(&page, (), 0);
            Refusal::OneOffs
        } else {
            db.tally(now, CACHE, 1)?;
            if one_off {
                db.tally(now, ONE_OFFS, 1)?;
            }
            let Offer { path, vary, variant, content, size, began, as_of, .. } = offer;
            db.run("INSERT OR REPLACE INTO shares VALUES (?, ?, ?, ?)", args![page, &**path, now / DAY, share + 1])?;
            db.run(
                "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, NULL, ?, ?, ?, ?)",
                args![&*key, &**vary, &**variant, &**content, *size, *began, *as_of, now],
            )?;
            return Ok(Ruling::Granted(key));
        };
        Ok(Ruling::Refused(refusal, (now + LONGEST_REFUSAL).min(now - now % DAY + DAY)))
    }

    fn record(&self, key: &str, outcome: Outcome) -> Result<()> {
        let granted = || self.db.int("SELECT granted FROM pages WHERE key = ?", args![key]);
        match outcome {
            Outcome::Landed => self.db.run("UPDATE pages SET content = offered WHERE key = ?", args![key]),
            Outcome::Refused => self.db.tally(granted()?, CACHE, -1),
            Outcome::Unknown => Ok(()),
        }
    }

    fn usage(&self, now: Millis) -> Result<Counts> {
        let sql = "SELECT path, writes FROM shares WHERE day = ? ORDER BY writes DESC LIMIT 1";
        Ok(Counts {
            days: self.db.counts(now)?,
            storage_bytes: self.db.int("SELECT sum(size) FROM pages WHERE began + ? > ?", args![PAGE_LIFE, now])?,
            busiest: self.db.row(sql, args![now / DAY])?.map(|row| (row.text(0).into(), row.int(1))),
            ..Counts::default()
        })
    }
}
