//! One transaction of the Writer. Each of the Writer's modules adds its own operations to [`Tx`], and none can await.

use super::{claims::Claims, draft_files::Chunk, records::MutableKey};
use crate::db::Db;
use kv_patterns::ByteLru;
use newsstand_model::error::Result;
use newsstand_model::format::settings::Settings;
use newsstand_model::format::table::{Segment, TableSizes};
use newsstand_model::units::{Millis, Revision, Seconds};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

/// The name of the document that holds the settings, as they were put.
pub const SETTINGS: &str = "settings";

/// What the Writer keeps in memory beside its database. A restart loses nothing but time.
pub struct Memory {
    pub sizes: TableSizes,
    pub segments: RefCell<ByteLru<Segment>>,
    pub chunks: RefCell<ByteLru<Rc<Chunk>>>,
    pub claims: Claims,
    /// The platform's, for a transaction, which has no platform.
    pub unicode_forms: fn(&str) -> [String; 2],
}

impl Memory {
    pub fn new(unicode_forms: fn(&str) -> [String; 2]) -> Self {
        let (segments, chunks) = (ByteLru::new(4 << 20).into(), ByteLru::new(4 << 20).into());
        Self { sizes: TableSizes::default(), segments, chunks, claims: Claims::default(), unicode_forms }
    }
}

pub struct Tx<'a> {
    pub db: &'a Db,
    pub memory: &'a Memory,
    pub now: Millis,
    /// The keys that this transaction changed, and their new revisions.
    pub changed: RefCell<Vec<(MutableKey, Revision)>>,
    settings: OnceCell<Settings>,
    wake: Cell<Option<Millis>>,
}

impl<'a> Tx<'a> {
    pub fn new(db: &'a Db, memory: &'a Memory, now: Millis) -> Self {
        Self { db, memory, now, changed: RefCell::default(), settings: OnceCell::new(), wake: Cell::new(None) }
    }

    pub fn seconds(&self) -> Seconds {
        Seconds::of(self.now)
    }

    /// The settings as they were when first asked for in this transaction.
    pub fn settings(&self) -> Result<&Settings> {
        match self.settings.get() {
            Some(settings) => Ok(settings),
            None => self.db.document(SETTINGS).map(|settings| self.settings.get_or_init(|| settings)),
        }
    }

    /// Asks for the alarm to ring no later than this.
    pub fn wake_at(&self, due: Option<Millis>) {
        self.wake.update(|wake| wake.into_iter().chain(due).min());
    }

    pub fn wake(&self) -> Option<Millis> {
        self.wake.get()
    }

    /// When the next of all jobs is due.
    pub fn next_due(&self) -> Result<Option<Millis>> {
        let scheduled = self.schedule()?.first().map(|scheduled| scheduled.at.millis());
        Ok([self.next_flush()?, self.next_edge_purge()?, self.next_sweep()?, scheduled].into_iter().flatten().min())
    }
}
