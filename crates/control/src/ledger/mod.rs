//! The Ledger, a Durable Object that rations the origin cache's KV writes, so that they follow changes of content and
//! not traffic. It also collects the sampled counts of the usage report. No visitor ever waits for it.

mod confirmations;
mod counts;
mod pages;

use crate::db::{Db, args};
use kv_patterns::ByteLru;
use newsstand_model::error::Result;
use newsstand_model::json;
use newsstand_model::limits::{DAY, PAGE_LIFE};
use newsstand_model::ports::{Body, Platform, Storage};
use newsstand_model::units::Millis;
use newsstand_model::usage::READS;
use newsstand_model::wire::LedgerCall;
use std::cell::{Cell, RefCell};

const MIGRATIONS: &[&[&str]] = &[
    &[
        // What KV holds under each key. `content` is null until the write is known to have landed.
        "CREATE TABLE pages (key TEXT PRIMARY KEY, vary TEXT NOT NULL, variant TEXT NOT NULL, offered TEXT NOT NULL,
       content TEXT, size INTEGER NOT NULL, began INTEGER NOT NULL, as_of INTEGER NOT NULL, granted INTEGER NOT NULL)
     WITHOUT ROWID",
        // Today's writes of each page, over all its variants.
        "CREATE TABLE shares (page TEXT PRIMARY KEY, path TEXT NOT NULL, day INTEGER NOT NULL, writes INTEGER NOT NULL)
     WITHOUT ROWID",
    ],
    &[
        "ALTER TABLE pages ADD COLUMN fingerprint TEXT",
        // The source of the KV record of pages that outlived a purge unchanged.
        "CREATE TABLE confirmations (fingerprint TEXT PRIMARY KEY, as_of INTEGER NOT NULL) WITHOUT ROWID",
    ],
];

pub struct Ledger<P> {
    platform: P,
    db: Db,
    /// The day on which old rows were last deleted.
    day: Cell<Option<u64>>,
    /// Pages that were refused as one-offs. They are in memory, because a crawl must not spend row writes either.
    seen: RefCell<ByteLru<()>>,
}

impl<P: Platform> Ledger<P> {
    pub fn new(platform: P, storage: Box<dyn Storage>) -> Self {
        Self { platform, db: Db::new(storage), day: Cell::new(None), seen: RefCell::new(ByteLru::new(8 << 20)) }
    }

    /// Answers a [`LedgerCall`] with a message and an attachment.
    pub fn handle(&self, message: &str) -> (String, Body<P>) {
        let mut attachment = Body::Empty;
        let done = |()| "null".to_owned();
        let answer = self.transact(|now| match json::read(message)? {
            LedgerCall::Offer(offer) => self.decide(&offer, now).map(|ruling| json::write(&ruling)),
            LedgerCall::Wrote(key, outcome) => self.record_write(&key, outcome).map(done),
            LedgerCall::Reads(reads) => self.count(READS, reads, now).map(done),
            LedgerCall::Count(name, amount) => self.count(&name, amount, now).map(done),
            LedgerCall::HasTags => self.has_tags(now).map(|has_tags| has_tags.to_string()),
            LedgerCall::Usage => {
                let (counts, more_days) = self.usage(now)?;
                attachment = Body::text(&json::write(&more_days));
                Ok(json::write(&counts))
            }
        });
        self.count_request();
        (json::write(&answer.map_err(|problem| problem.detail)), attachment)
    }

    pub async fn alarm(&self) {
        if let Err(problem) = self.write_confirmations().await {
            self.platform.log(&format!("the unchanged pages were not recorded: {}", problem.detail));
        }
        self.count_request();
    }

    fn count_request(&self) {
        // A count that cannot be saved only lowers an estimate.
        drop(self.db.count_request(self.platform.now()));
    }

    /// Runs `work` in a transaction, and gives it the time.
    fn transact<T>(&self, work: impl FnOnce(Millis) -> Result<T>) -> Result<T> {
        let now = self.platform.now();
        self.open(now)?;
        self.db.atomically(|| work(now))
    }

    /// Migrates the database, and deletes old rows once a day.
    fn open(&self, now: Millis) -> Result<()> {
        if self.day.get() == Some(now / DAY) {
            return Ok(());
        }
        self.db.migrate(MIGRATIONS)?;
        if self.db.document::<u64>("tidied")? != now / DAY {
            self.db.run("DELETE FROM pages WHERE began + ? < ?", args![PAGE_LIFE, now])?;
            self.db.run("DELETE FROM shares WHERE day < ?", args![now / DAY])?;
            self.delete_old_counts(now)?;
            self.db.save("tidied", &(now / DAY))?;
        }
        self.day.set(Some(now / DAY));
        Ok(())
    }
}
