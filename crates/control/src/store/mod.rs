//! A Durable Object's database, with a module for each table or document. No SQL runs anywhere else, because only these
//! modules can reach the database inside a [`Tx`]. Nothing here awaits.

pub mod audit;
pub mod bodies;
pub mod claims;
pub mod configs;
pub mod confirmations;
pub mod counts;
mod db;
pub mod draft_files;
pub mod drafts;
pub mod edge_purges;
pub mod format_1;
pub mod identity;
pub mod manifests;
pub mod mutable_key;
pub mod names;
pub mod outbox;
pub mod packs;
pub mod pages;
pub mod purge_marks;
pub mod releases;
pub mod schedule;
pub mod schema;
pub mod segments;
pub mod sessions;
pub mod settings;
pub mod sources;
pub mod storage;
pub mod sweeps;
pub mod tables;
pub mod takedowns;
pub mod tokens;
mod values;

use claims::Claims;
use db::{Db, Ending};
use draft_files::Batch;
use kv_patterns::ByteLru;
use mutable_key::MutableKey;
use newsstand_model::error::Result;
use newsstand_model::format::guard::UnicodeForms;
use newsstand_model::format::settings::Settings;
use newsstand_model::format::table::{Segment, TableSizes};
use newsstand_model::format::token::Grant;
use newsstand_model::ports::Storage;
use newsstand_model::units::{Millis, Revision, Seconds};
use newsstand_model::wire::Caller;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const CACHE_BYTES: u64 = 4 << 20;

/// The database, and what the object keeps in memory beside it. A restart loses nothing but time.
pub struct Store {
    db: Db,
    rows: RefCell<CachedRows>,
    claims: Claims,
    unicode_forms: UnicodeForms,
    pub table_sizes: Cell<TableSizes>,
}

/// Parsed copies of rows. Any of them may have been written by the transaction that is under way, so they are all
/// dropped when one is rolled back.
struct CachedRows {
    segments: ByteLru<Segment>,
    batches: ByteLru<Rc<Batch>>,
}

impl Default for CachedRows {
    fn default() -> Self {
        Self { segments: ByteLru::new(CACHE_BYTES), batches: ByteLru::new(CACHE_BYTES) }
    }
}

impl Store {
    pub fn new(storage: Box<dyn Storage>, unicode_forms: UnicodeForms) -> Self {
        let db = Db::new(storage);
        Self { db, rows: RefCell::default(), claims: Claims::default(), unicode_forms, table_sizes: Cell::default() }
    }

    /// Runs the migrations that this database has not had.
    pub fn migrate(&self, migrations: &[&[&str]]) -> Result<()> {
        self.db.migrate(migrations)
    }

    /// The database as it is at `now`. Outside [`Tx::atomically`], each statement is a transaction of its own.
    pub fn at(&self, now: Millis) -> Tx<'_> {
        Tx {
            db: &self.db,
            store: self,
            now,
            caller: None,
            changed: RefCell::default(),
            settings: RefCell::default(),
            wake: Cell::new(None),
        }
    }

    pub fn set_alarm(&self, at: Millis) {
        self.db.storage.set_alarm(at);
    }
}

/// One transaction.
pub struct Tx<'a> {
    db: &'a Db,
    store: &'a Store,
    pub now: Millis,
    /// The editor that it acts for, if any.
    caller: Option<Rc<Caller>>,
    /// The keys that it changed, and their new revisions.
    changed: RefCell<Vec<(MutableKey, Revision)>>,
    settings: RefCell<Option<Rc<Settings>>>,
    wake: Cell<Option<Millis>>,
}

impl Tx<'_> {
    pub fn acting_for(self, caller: Option<Rc<Caller>>) -> Self {
        Self { caller, ..self }
    }

    /// What the editor's token may do. `None` if the Writer is acting for itself, or for a visitor.
    pub fn grant(&self) -> Option<&Grant> {
        self.caller.as_ref().map(|caller| &caller.grant)
    }

    /// The name of the editor's token.
    pub fn actor(&self) -> Option<String> {
        self.grant().map(|grant| grant.name.clone())
    }

    /// Keeps all of `work`'s writes, or none if it fails.
    pub fn atomically<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.db.transaction(Ending::Commit, || work(self)).inspect_err(|_| _ = self.store.rows.take())
    }

    /// Runs `work` and gives its result, but undoes its writes.
    pub fn dry_run<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let result =
            self.db.transaction(Ending::RollBack, || work(&self.store.at(self.now).acting_for(self.caller.clone())));
        self.store.rows.take();
        result
    }

    pub fn seconds(&self) -> Seconds {
        Seconds::of(self.now)
    }

    pub fn settings(&self) -> Result<Rc<Settings>> {
        let settings = match self.settings.take() {
            Some(settings) => settings,
            None => Rc::new(self.db.document(settings::SETTINGS)?),
        };
        self.settings.replace(Some(settings.clone()));
        Ok(settings)
    }

    pub fn claims(&self) -> &Claims {
        &self.store.claims
    }

    pub fn unicode_forms(&self) -> UnicodeForms {
        self.store.unicode_forms
    }

    /// The keys that have been given a revision since this was last called.
    pub fn take_changed(&self) -> Vec<(MutableKey, Revision)> {
        self.changed.take()
    }

    /// Asks for the alarm to ring no later than this.
    pub fn wake_at(&self, due: Option<Millis>) {
        self.wake.update(|wake| wake.into_iter().chain(due).min());
    }

    pub fn wake(&self) -> Option<Millis> {
        self.wake.get()
    }
}
