//! The Ledger, a Durable Object that rations the origin cache's KV writes, so that they follow changes of content and
//! not traffic. It also collects the sampled counts of the usage report. No visitor ever waits for it.

mod confirmations;
mod offers;
mod samples;

use crate::store::{Store, Tx, counts, pages, schema};
use kv_patterns::ByteLru;
use newsstand_model::error::Result;
use newsstand_model::format::{RecordMetadata, keys};
use newsstand_model::json;
use newsstand_model::limits::{DAY, KV_TIMEOUT, PAGE_LIFE};
use newsstand_model::ports::{Blob, Body, Platform, Storage, within};
use newsstand_model::units::Revision;
use newsstand_model::usage::READS;
use newsstand_model::wire::{LedgerCall, Outcome};
use std::cell::{Cell, RefCell};

pub struct Ledger<P> {
    platform: P,
    store: Store,
    /// The day on which old rows were last deleted.
    day: Cell<Option<u64>>,
    /// Pages that were refused as one-offs. They are in memory, because a crawl must not spend row writes either.
    seen: RefCell<ByteLru<()>>,
}

impl<P: Platform> Ledger<P> {
    pub fn new(platform: P, storage: Box<dyn Storage>) -> Self {
        Self {
            platform,
            store: Store::new(storage, P::unicode_forms),
            day: Cell::new(None),
            seen: RefCell::new(ByteLru::new(8 << 20)),
        }
    }

    /// Answers a [`LedgerCall`] with a message and an attachment.
    pub fn handle(&self, message: &str) -> (String, Body<P>) {
        let mut attachment = Body::Empty;
        let done = |()| "null".to_owned();
        let answer = self.transact(|tx| match json::read(message)? {
            LedgerCall::Offer(offer) => {
                offers::decide(tx, &offer, &mut self.seen.borrow_mut()).map(|ruling| json::write(&ruling))
            }
            LedgerCall::Wrote(key, outcome) => offers::record_write(tx, &key, outcome).map(done),
            LedgerCall::Reads(reads) => samples::add(tx, READS, reads).map(done),
            LedgerCall::Count(name, amount) => samples::add(tx, &name, amount).map(done),
            LedgerCall::HasTags => pages::has_tags(tx).map(|has_tags| has_tags.to_string()),
            LedgerCall::Usage => {
                let (counts, more_days) = samples::usage(tx)?;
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
        drop(counts::count_request(&self.store.at(self.platform.now())));
    }

    async fn write_confirmations(&self) -> Result<()> {
        let Some((began, record)) = self.transact(confirmations::begin_write)? else { return Ok(()) };
        let value = Blob::copy_of(json::write(&record).as_bytes());
        let metadata = json::write(&RecordMetadata::new(Revision(began)));
        let writing = self.platform.kv_put(keys::CONFIRMATIONS, value, &metadata, Some((began + PAGE_LIFE) / 1000));
        let written = within(&self.platform, KV_TIMEOUT, writing).await;
        if written.is_err() {
            self.transact(|tx| confirmations::retry(tx, began, Outcome::of(&written)))?;
        }
        Ok(written?)
    }

    /// Runs `work` as one transaction, and sets the alarm if it asks for that.
    fn transact<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = self.store.at(self.platform.now());
        self.open(&tx)?;
        let result = tx.atomically(work)?;
        if let Some(due) = tx.wake() {
            self.store.set_alarm(due);
        }
        Ok(result)
    }

    /// Migrates the database, and deletes old rows once a day.
    fn open(&self, tx: &Tx) -> Result<()> {
        if self.day.get() != Some(tx.now / DAY) {
            self.store.migrate(schema::LEDGER)?;
            tx.atomically(|tx| if pages::forget_old(tx)? { samples::forget_old(tx) } else { Ok(()) })?;
            self.day.set(Some(tx.now / DAY));
        }
        Ok(())
    }
}
