//! The promises as invariants. Editors record what they changed and what they were told; each response to a
//! visitor must then be one that the promises allow.

use crate::client::Seen;
use crate::kv::HOME;
use crate::seeds::Outcome;
use crate::weather::Outage;
use crate::world::World;
use newsstand_model::limits::WINDOW;
use newsstand_model::units::Millis;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    Whole,
    Linked,
    Timely,
    Kept,
    Frugal,
    Private,
}

pub const PROMISES: [Promise; 6] =
    [Promise::Whole, Promise::Linked, Promise::Timely, Promise::Kept, Promise::Frugal, Promise::Private];

/// An isolate may go on with its last good copy for this long after reads stop failing.
const RECOVERY: Millis = 15_000;

/// How soon a change must hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    InWindow,
    /// At once in the isolate that took it, and elsewhere within the window.
    InIsolate,
    /// At once everywhere, as on a strict route.
    Everywhere,
}

/// What an editor was told.
struct Ack {
    at: Millis,
    turn: u64,
    /// The isolate in which the change must hold at once.
    isolate: Option<u64>,
    /// The key that carries the change, and a revision of it that has it.
    key: String,
    revision: u64,
}

struct Change {
    /// `None` for something deleted, or never there.
    value: Option<String>,
    /// Without one, the change is under way or went unanswered: it may show, and need not.
    ack: Option<Ack>,
}

pub struct Oracle {
    pub world: Rc<World>,
    /// Each subject's changes, in order. One editor owns each subject.
    history: RefCell<BTreeMap<String, Vec<Change>>>,
    /// Every fault is long over, so every acknowledged change must show.
    pub calm: Cell<bool>,
    pub violations: RefCell<Vec<(Promise, String)>>,
    /// How many times each promise was put to the test.
    pub checks: RefCell<BTreeMap<Promise, usize>>,
}

impl Oracle {
    pub fn new(world: Rc<World>) -> Self {
        Self {
            world,
            history: RefCell::default(),
            calm: false.into(),
            violations: RefCell::default(),
            checks: RefCell::default(),
        }
    }

    pub fn require(&self, promise: Promise, holds: bool, complaint: impl FnOnce() -> String) {
        *self.checks.borrow_mut().entry(promise).or_default() += 1;
        if !holds {
            let complaint = complaint();
            self.world.trace(|| format!("BROKEN, {promise:?}: {complaint}"));
            self.violations.borrow_mut().push((promise, complaint));
        }
    }

    pub fn outcome(&self) -> Outcome {
        Outcome { violations: self.violations.take(), checks: self.checks.take(), ended: self.world.now() }
    }

    pub fn subjects(&self) -> Vec<String> {
        self.history.borrow().keys().cloned().collect()
    }

    pub fn begin(&self, subject: &str, value: Option<&str>) {
        let mut history = self.history.borrow_mut();
        let changes = history.entry(subject.into()).or_insert_with(|| vec![Change { value: None, ack: None }]);
        changes.push(Change { value: value.map(String::from), ack: None });
    }

    /// The last change was refused outright, so it must never show.
    pub fn refused(&self, subject: &str) {
        self.history.borrow_mut().get_mut(subject).unwrap().pop();
    }

    /// A revision of `key` that has the change which `seen` has just acknowledged.
    pub fn revision_of(&self, key: &str, seen: &Seen) -> u64 {
        let landed = || self.world.kv.borrow().history().get(key).into_iter().flatten().map(crate::kv::revision).max();
        let committed = || {
            let sql = "SELECT json_extract(progress, '$.revision') FROM outbox WHERE key = ?";
            self.world.writer_disk.borrow().exec(sql, &[key.into()]).unwrap().concat().first()?.as_u64()
        };
        match seen.status {
            202 if key.starts_with("session:") => newsstand_model::format::session::LOGOUT_REVISION,
            202 => committed().unwrap(),
            _ => landed().unwrap_or(0),
        }
    }

    /// Whether KV had held this revision of `key` for a window when the request began, and could be read.
    pub fn is_due(&self, key: &str, revision: u64, seen: &Seen) -> bool {
        self.could_read(seen)
            && crate::kv::has_held(&self.world.kv.borrow(), key, revision, seen.began - self.world.window.get())
    }

    /// Whether a published file may be a 503. A fallback is sure to have arrived only while KV keeps to its minute.
    pub fn may_be_unavailable(&self, seen: &Seen) -> bool {
        !self.could_read(seen) || (self.world.window.get() > WINDOW && !self.had_writer(seen))
    }

    pub fn acknowledged(&self, subject: &str, key: &str, seen: &Seen, holds: Holds) {
        // A logout that the sessions' budget could not pay for is carried by the mark in the index.
        let sql = "SELECT 1 FROM deferred_logouts WHERE 'session:' || id = ?";
        let is_deferred = key.starts_with("session:")
            && !self.world.writer_disk.borrow().exec(sql, &[key.into()]).unwrap().is_empty();
        let key = if is_deferred { "index" } else { key };
        let revision = self.revision_of(key, seen);
        let at = self.world.now();
        let turn = self.world.executor.last_serial();
        let ack =
            Ack { at, turn, isolate: (holds != Holds::InWindow).then_some(seen.isolate), key: key.into(), revision };
        self.history.borrow_mut().get_mut(subject).unwrap().last_mut().unwrap().ack = Some(ack);
    }

    /// Whether KV could be read, at the response's location, for as long as that can matter.
    pub fn could_read(&self, seen: &Seen) -> bool {
        !self.world.had(Outage::ReadsFail(seen.location), seen.began - RECOVERY)
    }

    /// Whether the Writer could have answered for KV, while this request ran.
    pub fn had_writer(&self, seen: &Seen) -> bool {
        !self.world.had(Outage::WriterUnreachable, seen.began - 500)
            && !self.world.had(Outage::ReadsFail(HOME), seen.began - 500)
            && !self.world.had(Outage::HomeLags, seen.began - self.world.window.get())
    }

    /// Whether a stored page was served because the origin had failed or hung, and it had.
    pub fn stood_in_for_origin(&self, seen: &Seen) -> bool {
        seen.headers.get("cache-status").is_some_and(|status| status.contains("origin-failed"))
            && self.world.had(Outage::OriginDown, seen.began - WINDOW)
    }

    /// The values that a request may show: the last that it is owed, and any later.
    fn allowed(&self, subject: &str, seen: &Seen, holds: Holds) -> Vec<Option<String>> {
        let owed = |ack: &Ack| {
            let window_over =
                || ack.at + self.world.window.get() <= seen.began && self.is_due(&ack.key, ack.revision, seen);
            // Of the origin's pages, those that need not change at once are the ones that were purged softly.
            let may_stand_in = ack.isolate.is_none() && self.stood_in_for_origin(seen);
            let is_at_once = match holds {
                Holds::InWindow => false,
                Holds::InIsolate => ack.isolate == Some(seen.isolate),
                Holds::Everywhere => true,
            };
            ack.turn < seen.turn && !may_stand_in && (self.calm.get() || is_at_once || window_over())
        };
        let history = self.history.borrow();
        let Some(changes) = history.get(subject) else { return vec![None] };
        let first = changes.iter().rposition(|change| change.ack.as_ref().is_some_and(owed)).unwrap_or(0);
        changes[first..].iter().map(|change| change.value.clone()).collect()
    }

    /// Holds what a visitor was shown of a subject to *timely*, or, once all is calm, to *kept*.
    pub fn shown(&self, subject: &str, value: Option<&str>, seen: &Seen, holds: Holds) {
        // Where a body has not arrived and the Writer cannot send it, whole comes before "at once".
        let standing_in = seen.headers.get("cache-status").is_some_and(|status| status.contains("previous-version"));
        let holds = if standing_in && holds == Holds::InIsolate { Holds::InWindow } else { holds };
        let allowed = self.allowed(subject, seen, holds);
        let promise = match value {
            _ if self.calm.get() => Promise::Kept,
            None if self.must_exist(subject, seen) => Promise::Whole,
            _ => Promise::Timely,
        };
        let is_allowed = allowed.iter().any(|allowed| allowed.as_deref() == value);
        self.require(promise, is_allowed, || {
            format!("{subject} showed {value:?}, and only {allowed:?} may show: {seen:?}")
        });
    }

    /// Whether the subject has existed throughout every change that this request could see.
    pub fn must_exist(&self, subject: &str, seen: &Seen) -> bool {
        self.allowed(subject, seen, Holds::InWindow).iter().all(Option::is_some)
    }
}
