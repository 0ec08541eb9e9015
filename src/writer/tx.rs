//! One transaction of the Writer. Each of its modules adds its own operations to [`Tx`]; none can await.

use crate::db::Db;
use crate::error::{Code, Result};
use crate::format::settings::Settings;
use crate::ports::Millis;
use crate::web::conditional::{Strength, matches};
use crate::wire::Condition;
use std::cell::{Cell, OnceCell, RefCell};

// The names of the Writer's documents. Numbers, but for the first two.
pub const SETTINGS: &str = "settings";
pub const PURGES: &str = "purges";
/// The newest revision given to any key.
pub const REVISION: &str = "revision";
/// The highest version of a file that was ever doomed. New ones start above it, so no key is used twice.
pub const FLOOR: &str = "floor";
/// When clean-up is next due.
pub const SWEEP: &str = "sweep";

pub struct Tx<'a> {
    pub db: &'a Db,
    pub now: Millis,
    /// The keys that this transaction changed, and their new revisions.
    pub changed: RefCell<Vec<(String, u64)>>,
    settings: OnceCell<Settings>,
    wake: Cell<Option<Millis>>,
}

impl<'a> Tx<'a> {
    pub fn new(db: &'a Db, now: Millis) -> Self {
        Self { db, now, changed: RefCell::default(), settings: OnceCell::new(), wake: Cell::new(None) }
    }

    pub fn seconds(&self) -> u64 {
        self.now / 1000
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
        let sweep = self.db.document::<Option<Millis>>(SWEEP)?;
        Ok([self.next_flush()?, self.next_edge_purge()?, sweep].into_iter().flatten().min())
    }
}

impl Condition {
    /// `etag` is that of what is there now, if anything is.
    pub(super) fn check(&self, etag: Option<&str>) -> Result<()> {
        let names = |tags: &String| etag.is_some() && matches(tags, etag, Strength::Weak);
        // Cloudflare weakens the ETag of whatever it compresses, and that is the one that an editor has seen.
        if self.if_match.as_ref().is_some_and(|tags| !names(tags)) {
            return Err(Code::Precondition.because("It has changed since that ETag. Get it again, and redo your edit."));
        }
        if self.if_none_match.as_ref().is_some_and(names) {
            return Err(Code::Precondition.because("It exists already. Leave out If-None-Match to replace it."));
        }
        Ok(())
    }
}
