//! Pattern 2, the module-scope cache: an isolate's parsed copies of the keys that change.
//!
//! A copy is used for 15 s from when its read began, then for 10 s more while it is refreshed in the
//! background. It never moves to an older revision, and it stands in when KV fails or holds nonsense.

use super::context::{Context, Step};
use super::{flights::Flights, shelf::Shelf};
use crate::error::{Code, Result};
use crate::format::{Record, Stamp};
use crate::limits::{INDEX_BYTES, KV_PATIENCE, SHORT_TTL_S, WINDOW};
use crate::ports::{Blob, Fault, Millis, Platform, Stored, whole};
use crate::wire::{self, Call};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const REFRESH_AFTER: Millis = 15_000;
const WAIT_AFTER: Millis = 25_000;
/// After a failed read, the next begins no sooner than this.
const RETRY_AFTER: Millis = 1_000;
/// For this long after a failed read, nobody waits for the next. It covers a retry that hangs.
const OUTAGE: Millis = KV_PATIENCE + 2 * RETRY_AFTER;
/// Room for a few thousand keys.
const CAPACITY: u64 = 4 << 20;

struct Kept<T> {
    value: Rc<T>,
    revision: u64,
    read_at: Millis,
    failed_at: Millis,
}

/// The last check of a key with the Writer.
#[derive(Clone, Copy)]
struct Check {
    /// Its place among arrivals and checks. The clock cannot order them: it stands still between reads.
    turn: u64,
    began: Millis,
    answered: bool,
}

pub struct ModuleCache<T> {
    copies: RefCell<Shelf<Kept<T>>>,
    reads: Flights,
    checks: RefCell<Shelf<Check>>,
    checking: Flights,
    turns: Cell<u64>,
}

impl<T> Default for ModuleCache<T> {
    fn default() -> Self {
        Self {
            copies: RefCell::new(Shelf::new(CAPACITY)),
            reads: Flights::default(),
            checks: RefCell::new(Shelf::new(CAPACITY / 4)),
            checking: Flights::default(),
            turns: Cell::new(0),
        }
    }
}

impl<T: Record> ModuleCache<T> {
    /// The copy, however old.
    pub fn last_known(&self, key: &str) -> Option<Rc<T>> {
        self.copies.borrow_mut().get(key).map(|kept| kept.value.clone())
    }

    /// The copy, if it can be used without waiting.
    pub fn ready<P: Platform>(self: &Rc<Self>, cx: &Context<P>, key: &str) -> Option<Rc<T>> {
        let (value, read_at, failed_at) =
            self.copies.borrow_mut().get(key).map(|kept| (kept.value.clone(), kept.read_at, kept.failed_at))?;
        if cx.began >= read_at + WAIT_AFTER && !(T::LAST_GOOD && cx.began < failed_at + OUTAGE) {
            return None;
        }
        let refresh = || {
            let refresh = self.clone().refresh(cx.detached(), key.into());
            async { drop(refresh.await) }
        };
        let due = cx.began >= read_at + REFRESH_AFTER && cx.began >= failed_at + RETRY_AFTER;
        if due && self.reads.start(&cx.platform, key, KV_PATIENCE, refresh) {
            cx.note(Step::Refresh);
        }
        Some(value)
    }

    pub async fn get<P: Platform>(self: &Rc<Self>, cx: &Context<P>, key: &str) -> Result<Rc<T>> {
        // A follower whose leader failed or was dropped tries again, perhaps as the leader.
        let mut failure = None;
        for attempt in 0.. {
            if let Some(value) = self.ready(cx, key) {
                return Ok(value);
            }
            if failure.is_some() || attempt == 3 {
                break;
            }
            let refresh = self.clone().refresh(cx.clone(), key.into());
            failure = self.reads.share(cx, key, KV_PATIENCE, refresh).await.and_then(Result::err);
        }
        self.last_known(key).filter(|_| T::LAST_GOOD).ok_or_else(|| {
            let cause = failure.map(|Fault(cause)| format!(" ({cause})")).unwrap_or_default();
            Code::Unavailable.because(format!("KV could not be read{cause}. Try again."))
        })
    }

    async fn refresh<P: Platform>(self: Rc<Self>, cx: Context<P>, key: String) -> Result<(), Fault> {
        let began = cx.platform.now();
        let result = async { self.learn(&key, cx.read(&key, SHORT_TTL_S).await?, began).await }.await;
        if let Err(Fault(cause)) = &result {
            cx.platform.log(&format!("could not read {key}: {cause}"));
            if let Some(kept) = self.copies.borrow_mut().get(&key) {
                kept.failed_at = cx.platform.now();
            }
        }
        result
    }

    /// Brings the copy up to date with the Writer, by a check that begins after this call, and at least `pace`
    /// after the one before. Says whether the Writer answered.
    pub async fn check<P: Platform>(self: &Rc<Self>, cx: &Context<P>, key: &str, pace: Millis) -> bool {
        cx.note(Step::Writer);
        let arrival = self.next_turn();
        for _ in 0..4 {
            let check = self.clone().ask_writer(cx.platform.clone(), key.into(), pace);
            self.checking.share(cx, key, pace + wire::PATIENCE, check).await;
            if let Some(check) = self.checks.borrow_mut().get(key).filter(|check| check.turn > arrival) {
                return check.answered;
            }
        }
        false
    }

    async fn ask_writer<P: Platform>(self: Rc<Self>, platform: P, key: String, pace: Millis) {
        let last = self.checks.borrow_mut().get(&key).map_or(0, |check| check.began);
        if let pause @ 1.. = (last + pace).saturating_sub(platform.now()) {
            platform.sleep(pause.min(pace)).await;
        }
        let (turn, began) = (self.next_turn(), platform.now());
        let held = self.copies.borrow_mut().get(&key).map_or(0, |kept| kept.revision);
        let answered = match wire::read_through_writer(&platform, &Call::Record(key.clone(), held)).await {
            Ok(None) => true,
            Ok(newer) => self.learn(&key, newer, began).await.is_ok(),
            Err(_) => false,
        };
        self.checks.borrow_mut().put(&key, Check { turn, began, answered }, 0);
    }

    fn next_turn(&self) -> u64 {
        self.turns.update(|turn| turn + 1);
        self.turns.get()
    }

    /// Takes in the result of a read that began at `began`. One that brings nothing new is not parsed.
    pub async fn learn<P: Platform>(&self, key: &str, stored: Option<Stored<P>>, began: Millis) -> Result<(), Fault> {
        let Some(Stored { metadata, value }) = stored else {
            // No key is deleted, so a miss where there was a revision is a cached one.
            if !self.confirm(key, began, |kept| kept.revision > 0) {
                self.keep(key, T::absent(), 0, began);
            }
            return Ok(());
        };
        let revision = Stamp::read(metadata.as_deref())?.revision;
        if self.confirm(key, began, |kept| kept.outranks(revision, began)) {
            return Ok(());
        }
        let bytes = whole(value, INDEX_BYTES).await?.to_vec();
        self.keep(key, T::parse(&bytes, metadata.as_deref())?, revision, began);
        Ok(())
    }

    pub fn keep(&self, key: &str, value: T, revision: u64, read_at: Millis) {
        if !self.confirm(key, read_at, |kept| kept.outranks(revision, read_at)) {
            self.copies.borrow_mut().put(key, Kept { value: Rc::new(value), revision, read_at, failed_at: 0 }, 0);
        }
    }

    /// If there is a copy and it `stands`, counts it as read again.
    fn confirm(&self, key: &str, began: Millis, stands: impl Fn(&Kept<T>) -> bool) -> bool {
        let mut copies = self.copies.borrow_mut();
        let Some(kept) = copies.get(key).filter(|kept| stands(kept)) else { return false };
        (kept.read_at, kept.failed_at) = (kept.read_at.max(began), 0);
        true
    }
}

impl<T> Kept<T> {
    /// A value written by hand has no revision. It is believed once it cannot be a lagging copy of the past.
    fn outranks(&self, revision: u64, now: Millis) -> bool {
        if revision == 0 { now < self.revision.saturating_add(WINDOW) } else { revision <= self.revision }
    }
}
