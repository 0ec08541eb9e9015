//! The Writer, a Durable Object that makes every KV write but the origin cache's.
//!
//! Awaiting KV lets other requests in, and the object can restart at any await. So a change is one transaction with no
//! await in it. The bodies that it names are in KV beforehand. Whatever must follow it is recorded in the same
//! transaction, together with the alarm that will see to it.

mod adopt;
mod bodies;
mod budget;
mod claims;
mod commit;
mod config;
mod dispatch;
mod draft_files;
mod drafts;
mod edge;
mod files;
mod flush;
mod guesses;
mod history;
mod index;
mod outbox;
mod packs;
mod purges;
mod records;
mod repair;
mod reply;
mod rollback;
mod schedule;
mod schema;
mod segments;
mod sessions;
mod settings;
mod sources;
mod staging;
mod status;
mod sweep;
mod tx;
mod upgrade;
mod upload;
mod versioned;

use crate::db::Db;
use futures::future::join3;
use kv_patterns::metadata::Fields;
use newsstand_model::error::{Problem, Result};
use newsstand_model::format::check_metadata;
use newsstand_model::format::table::TableSizes;
use newsstand_model::guesses::GuessLimiter;
use newsstand_model::json;
use newsstand_model::limits::{KV_TIMEOUT, MINUTE, SHORT_CACHE_TTL_S};
use newsstand_model::ports::{Blob, Body, Platform, Storage, Stored, Stream, within};
use newsstand_model::transit::Transit;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage::READS;
use newsstand_model::wire::{ReplyHead, WriterCall};
use std::cell::{Cell, RefCell};
use tx::{Memory, Tx};

/// The bytes that came with a call.
pub struct Attachment<S> {
    pub stream: S,
    /// Their number, if the sender declared it.
    pub length: Option<u64>,
}

pub struct Writer<P: Platform> {
    platform: P,
    db: Db,
    memory: Memory,
    transit: Transit,
    guesses: RefCell<GuessLimiter>,
    opened: Cell<bool>,
    /// When the alarm is set for, if this instance set it.
    armed: Cell<Option<Millis>>,
    /// The newest index that was rendered, with its revision.
    index: RefCell<Option<(Revision, P::Blob)>>,
    /// When KV's index was last found to be this Writer's own.
    index_checked: Cell<Millis>,
}

impl<P: Platform> Writer<P> {
    pub fn new(platform: P, storage: Box<dyn Storage>) -> Self {
        Self {
            platform,
            db: Db::new(storage),
            memory: Memory::new(P::unicode_forms),
            transit: Transit::default(),
            guesses: RefCell::default(),
            opened: false.into(),
            armed: None.into(),
            index: None.into(),
            index_checked: 0.into(),
        }
    }

    /// Makes tables change shape at other sizes, so that a simulated site of a few files has segments.
    pub fn with_table_sizes(mut self, sizes: TableSizes) -> Self {
        self.memory.sizes = sizes;
        self
    }

    /// Answers an encoded [`WriterCall`].
    pub async fn handle(&self, message: &str, attachment: Option<Attachment<P::Stream>>) -> (String, Body<P>) {
        let answering = async {
            let call = WriterCall::decode(message)?;
            let (bytes, _reservation) = self.receive(attachment, dispatch::attachment_limit(&call)).await?;
            self.dispatch(call, bytes).await
        };
        let reply = answering.await;
        drop(self.db.count_request(self.platform.now()));
        match reply {
            Ok((head, attachment)) => (json::write(&Ok::<_, Problem>(head)), attachment),
            Err(problem) => (json::write(&Err::<ReplyHead, _>(problem)), Body::Empty),
        }
    }

    /// Does whatever is due. Each job records its own progress, so this may run late, twice, or not to its end.
    pub async fn alarm(&self) {
        self.armed.set(None);
        let jobs = async {
            self.open()?;
            let (flushed, purged, swept) = join3(self.flush_due(), self.purge_edges(), self.sweep()).await;
            flushed.and(purged).and(swept)?;
            self.armed.set(None);
            self.transact(|tx| tx.next_due().map(|due| tx.wake_at(due)))
        };
        if let Err(problem) = jobs.await {
            self.platform.log(&format!("the Writer's alarm failed: {}", problem.detail));
            self.arm(self.platform.now() + MINUTE);
        }
        drop(self.db.count_request(self.platform.now()));
    }

    /// Brings the database up to date: its schema once, and scheduled releases before every call.
    fn open(&self) -> Result<()> {
        if !self.opened.get() {
            self.db.migrate(schema::MIGRATIONS)?;
            self.transact(|tx| tx.upgrade(&hex::encode(self.platform.random())))?;
            // The alarm that is set may be a later one than this instance would otherwise ask for.
            self.transact(|tx| tx.next_due().map(|due| tx.wake_at(due)))?;
            self.opened.set(true);
        }
        self.transact(|tx| tx.release_scheduled())
    }

    /// Runs `work` as one transaction, and sets the alarm for whatever it left to be done.
    fn transact<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = self.view();
        let result = self.db.atomically(|| work(&tx))?;
        if let Some(due) = tx.wake() {
            self.arm(due);
        }
        Ok(result)
    }

    /// The database as it is now, for reading.
    fn view(&self) -> Tx<'_> {
        Tx::new(&self.db, &self.memory, self.platform.now())
    }

    fn arm(&self, due: Millis) {
        // What is due at once is due at zero, and workerd refuses that.
        let due = due.max(self.platform.now());
        if self.armed.get().is_none_or(|armed| due < armed) {
            self.armed.set(Some(due));
            self.db.storage.set_alarm(due);
        }
    }

    async fn read(&self, key: &str) -> Result<Option<Stored<P::Stream>>> {
        self.db.add_to_count(self.platform.now(), READS, 1)?;
        let stored = within(&self.platform, KV_TIMEOUT, self.platform.kv_get(key, SHORT_CACHE_TTL_S)).await?;
        stored.iter().try_for_each(|stored| check_metadata(stored.metadata.as_deref()))?;
        Ok(stored)
    }

    /// The revision and the value of a key that changes. The revision is zero if it was written by hand.
    async fn read_record(&self, key: &str) -> Result<Option<(Revision, Vec<u8>)>> {
        let Some(Stored { metadata, value }) = self.read(key).await? else { return Ok(None) };
        let revision = Fields::parse(metadata.as_deref()).get("revision").map(Revision).unwrap_or_default();
        Ok(Some((revision, within(&self.platform, KV_TIMEOUT, value.collect()).await?.to_vec())))
    }
}
