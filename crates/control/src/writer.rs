//! The Writer, a Durable Object that makes every KV write but the origin cache's.
//!
//! Awaiting KV lets other requests in, and the object can restart at any await. So a change is one transaction with no
//! await in it. The bodies that it names are in KV beforehand. Whatever must follow it is recorded in the same
//! transaction, together with the alarm that will see to it.

use crate::store::claims::Claim;
use crate::store::{Store, Tx};
use newsstand_model::error::Result;
use newsstand_model::format::table::TableSizes;
use newsstand_model::guesses::GuessLimiter;
use newsstand_model::ports::{Platform, Storage};
use newsstand_model::transit::Transit;
use newsstand_model::units::{Millis, Revision};
use newsstand_model::wire::Caller;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

const CLAIM_POLL: Millis = 25;

/// The bytes that came with a call.
pub struct Attachment<S> {
    pub stream: S,
    /// Their number, if the sender declared it.
    pub length: Option<u64>,
}

/// The object, and the editor that one call to it acts for.
pub struct Writer<P: Platform> {
    state: Rc<State<P>>,
    caller: Option<Rc<Caller>>,
}

impl<P: Platform> Deref for Writer<P> {
    type Target = State<P>;

    fn deref(&self) -> &State<P> {
        &self.state
    }
}

/// What all calls share.
pub struct State<P: Platform> {
    pub(crate) platform: P,
    pub(crate) store: Store,
    pub(crate) transit: Transit,
    /// The site-wide count of wrong passwords. It is in memory, so that guessing spends no SQL rows.
    pub(crate) guesses: RefCell<GuessLimiter>,
    pub(crate) opened: Cell<bool>,
    /// When the alarm is set for, if this instance set it.
    pub(crate) armed: Cell<Option<Millis>>,
    /// The newest index that was rendered, with its revision.
    pub(crate) index: RefCell<Option<(Revision, P::Blob)>>,
    /// When KV's index was last found to be this Writer's own.
    pub(crate) index_checked: Cell<Millis>,
}

impl<P: Platform> Writer<P> {
    pub fn new(platform: P, storage: Box<dyn Storage>) -> Self {
        let state = State {
            platform,
            store: Store::new(storage, P::unicode_forms),
            transit: Transit::default(),
            guesses: RefCell::default(),
            opened: false.into(),
            armed: None.into(),
            index: None.into(),
            index_checked: 0.into(),
        };
        Self { state: Rc::new(state), caller: None }
    }

    pub(crate) fn acting_for(&self, caller: Option<Caller>) -> Self {
        Self { state: self.state.clone(), caller: caller.map(Rc::new) }
    }

    /// Makes tables change shape at other sizes, so that a simulated site of a few files has segments.
    pub fn with_table_sizes(self, sizes: TableSizes) -> Self {
        self.store.table_sizes.set(sizes);
        self
    }

    /// Runs `work` as one transaction, and sets the alarm for whatever it left to be done.
    pub(crate) fn transact<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = self.view();
        let result = tx.atomically(work)?;
        if let Some(due) = tx.wake() {
            self.arm(due);
        }
        Ok(result)
    }

    /// The database as it is now, for reading.
    pub(crate) fn view(&self) -> Tx<'_> {
        self.store.at(self.platform.now()).acting_for(self.caller.clone())
    }

    pub(crate) fn arm(&self, due: Millis) {
        // What is due at once is due at zero, and workerd refuses that.
        let due = due.max(self.platform.now());
        if self.armed.get().is_none_or(|armed| due < armed) {
            self.armed.set(Some(due));
            self.store.set_alarm(due);
        }
    }

    /// Waits until no other request is writing `subject`.
    pub(crate) async fn wait_for_claims(&self, subject: &str) {
        while self.view().claims().sum(self.platform.now(), |claim| (claim.subject == subject).into()) > 0 {
            self.platform.sleep(CLAIM_POLL).await;
        }
    }

    /// Waits likewise, and then claims it.
    pub(crate) async fn claim_alone(&self, subject: &str) -> Rc<Claim> {
        self.wait_for_claims(subject).await;
        self.view().claims().add(Claim { subject: subject.into(), ..Claim::default() }, self.platform.now())
    }
}
