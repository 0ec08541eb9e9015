//! The module-scope cache: an isolate's parsed copies of keys that change, such as a config.
//!
//! A copy is used for 15 s from when its read began, and then for 10 s more while it is refreshed in the background.
//! After that a request waits for KV. A copy never moves to an older revision, and it stands in when KV fails or holds
//! something that does not parse. The revision is the number in the `revision` field of the key's metadata, if any.
//!
//! ```
//! use kv_patterns::module_cache::{Json, Key, ModuleCache};
//! use kv_patterns::{KvWrite, testing::Simulation};
//!
//! const LIMIT: Key<Json<u32>> = Key::fixed("limit");
//!
//! Simulation::run(async |simulation| {
//!     let runtime = simulation.location(0);
//!     let cache = ModuleCache::default();
//!     runtime.put("limit", b"25", "null").await?;
//!     assert_eq!(cache.get(&runtime, &LIMIT).await?.0, 25);
//!
//!     simulation.sleep(60_000).await;
//!     runtime.put("limit", b"nonsense", "null").await?;
//!     assert_eq!(cache.get(&runtime, &LIMIT).await?.0, 25, "the last good copy");
//!     Ok::<_, kv_patterns::Error>(())
//! })
//! .unwrap();
//! ```

use crate::metadata::Fields;
use crate::{ByteLru, Error, Event, Millis, Result, Runtime, SingleFlight, Stored, timeout};
use crate::{KV_TIMEOUT, SHORT_CACHE_TTL_S, WINDOW};
use futures::future::join;
use serde::de::DeserializeOwned;
use std::cell::{Cell, RefCell};
use std::{borrow::Cow, marker::PhantomData, rc::Rc};

const REFRESH_AFTER: Millis = 15_000;
const WAIT_AFTER: Millis = 25_000;
/// After a failed read, the next begins no sooner than this.
const RETRY_AFTER: Millis = 1_000;
/// For this long after a failed read, no request waits for the next one. It covers a retry that hangs.
const OUTAGE: Millis = KV_TIMEOUT + 2 * RETRY_AFTER;
/// Room for a few thousand small keys.
const CAPACITY: u64 = 4 << 20;

/// The parsed value of a key.
pub trait Record: Sized + 'static {
    /// Whether a copy of any age is better than an error while KV fails. Set it to false for anything that grants access.
    const LAST_GOOD: bool = true;

    /// What a key that was never written means.
    fn absent() -> Self;
    /// Parses a value and its metadata.
    fn parse(value: &[u8], metadata: Option<&str>) -> Result<Self>;
}

/// A record that is stored as JSON. An absent key gives the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Json<T>(pub T);

impl<T: DeserializeOwned + Default + 'static> Record for Json<T> {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], _: Option<&str>) -> Result<Self> {
        Ok(Self(serde_json::from_slice(value)?))
    }
}

/// The name of a key that holds a `T`, so that it cannot be read as another record.
pub struct Key<T>(Cow<'static, str>, PhantomData<fn() -> T>);

impl<T> Key<T> {
    /// A key whose name is a constant.
    pub const fn fixed(name: &'static str) -> Self {
        Self(Cow::Borrowed(name), PhantomData)
    }

    /// A key whose name is computed.
    pub fn new(name: String) -> Self {
        Self(Cow::Owned(name), PhantomData)
    }

    /// The name in KV.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// A source that has each key's newest value at once, such as the Durable Object that writes it.
#[allow(async_fn_in_trait, reason = "a Worker has one thread, so no future needs to be Send")]
pub trait Authority: Runtime {
    /// How long [`Authority::newer`] takes at most.
    const TIMEOUT: Millis;
    /// The key's value, if its revision is above `held`.
    async fn newer(&self, key: &str, held: u64) -> Result<Option<Stored<Self::Body>>>;
}

struct Cached<T> {
    value: Rc<T>,
    revision: u64,
    read_at: Millis,
    failed_at: Millis,
}

/// The last check of a key with the authority.
#[derive(Clone, Copy)]
struct Check {
    /// Its place in the order of arrivals and checks. The clock cannot order them, since it moves only after I/O.
    sequence: u64,
    began: Millis,
    answered: bool,
}

struct Shared<T> {
    copies: RefCell<ByteLru<Cached<T>>>,
    reads: SingleFlight,
    checks: RefCell<ByteLru<Check>>,
    checking: SingleFlight,
    sequence: Cell<u64>,
}

/// The copies of any number of keys of one record type. Clones share them.
pub struct ModuleCache<T>(Rc<Shared<T>>);

impl<T> Clone for ModuleCache<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for ModuleCache<T> {
    fn default() -> Self {
        Self(Rc::new(Shared {
            copies: RefCell::new(ByteLru::new(CAPACITY)),
            reads: SingleFlight::default(),
            checks: RefCell::new(ByteLru::new(CAPACITY / 4)),
            checking: SingleFlight::default(),
            sequence: Cell::new(0),
        }))
    }
}

impl<T: Record> ModuleCache<T> {
    /// The record: from memory if the copy is recent, and otherwise from KV. Concurrent requests share one read.
    pub async fn get(&self, runtime: &impl Runtime, key: &Key<T>) -> Result<Rc<T>> {
        // A follower whose leader failed or was dropped tries again, perhaps as the leader.
        let mut failure = None;
        for attempt in 0.. {
            if let Some(value) = self.ready(runtime, key) {
                return Ok(value);
            }
            if failure.is_some() || attempt == 3 {
                break;
            }
            let refresh = self.clone().refresh(runtime.clone(), key.clone());
            failure = self.0.reads.share(runtime, key.as_str(), KV_TIMEOUT, refresh).await.and_then(Result::err);
        }
        let last_good = self.last_known(key).filter(|_| T::LAST_GOOD);
        last_good.ok_or_else(|| failure.unwrap_or_else(|| Error::new("other requests' reads failed")))
    }

    /// The copy, if it can be used without waiting. Starts a refresh in the background if one is due.
    pub fn ready(&self, runtime: &impl Runtime, key: &Key<T>) -> Option<Rc<T>> {
        let (value, read_at, failed_at) = self.with(key, |copy| (copy.value.clone(), copy.read_at, copy.failed_at))?;
        let now = runtime.request_time();
        if now >= read_at + WAIT_AFTER && !(T::LAST_GOOD && now < failed_at + OUTAGE) {
            return None;
        }
        let refresh = || {
            let refresh = self.clone().refresh(runtime.detached(), key.clone());
            async {
                // A failure has been reported, and leaves the copy in place.
                let _ = refresh.await;
            }
        };
        let due = now >= read_at + REFRESH_AFTER && now >= failed_at + RETRY_AFTER;
        if due && self.0.reads.start(runtime, key.as_str(), KV_TIMEOUT, refresh) {
            runtime.observe(Event::RefreshStarted);
        }
        Some(value)
    }

    /// The copy, however old it is.
    pub fn last_known(&self, key: &Key<T>) -> Option<Rc<T>> {
        self.with(key, |copy| copy.value.clone())
    }

    /// The revision of the copy, or zero.
    pub fn revision(&self, key: &Key<T>) -> u64 {
        self.with(key, |copy| copy.revision).unwrap_or(0)
    }

    /// The parallel join: waits for the record, and meanwhile runs `ahead` on the last known copy.
    ///
    /// Where one key names another, the two cannot simply be read together. But the first seldom changes, so what
    /// `ahead` reads is nearly always what the new copy names too, and the request saves a round trip.
    pub async fn join<A>(
        &self,
        runtime: &impl Runtime,
        key: &Key<T>,
        ahead: impl AsyncFnOnce(Option<Rc<T>>) -> A,
    ) -> Result<(Rc<T>, A)> {
        let (record, ahead) = join(self.get(runtime, key), ahead(self.last_known(key))).await;
        Ok((record?, ahead))
    }

    /// Replaces the copy with a value that the caller has just written, unless the copy's revision is as high.
    pub fn set(&self, key: &Key<T>, value: T, revision: u64, now: Millis) {
        self.keep(key, value, revision, now, 0);
    }

    /// Brings the copy up to date with the authority, and says whether that answered. The check begins after this call
    /// does, and at least `interval` after the check before it. Concurrent requests share one check.
    pub async fn check<A: Authority>(&self, authority: &A, key: &Key<T>, interval: Millis) -> bool {
        let arrival = self.next_in_sequence();
        for _ in 0..4 {
            let check = self.clone().ask(authority.clone(), key.clone(), interval);
            self.0.checking.share(authority, key.as_str(), interval + A::TIMEOUT, check).await;
            if let Some(check) = self.0.checks.borrow_mut().get(key.as_str()).filter(|check| check.sequence > arrival) {
                return check.answered;
            }
        }
        false
    }

    async fn ask<A: Authority>(self, authority: A, key: Key<T>, interval: Millis) {
        let last = self.0.checks.borrow_mut().get(key.as_str()).map_or(0, |check| check.began);
        if let pause @ 1.. = (last + interval).saturating_sub(authority.now()) {
            authority.sleep(pause.min(interval)).await;
        }
        let sequence = self.next_in_sequence();
        let began = authority.now();
        let asking = async {
            match authority.newer(key.as_str(), self.revision(&key)).await? {
                None => Ok(()),
                newer => self.take_in(&authority, &key, newer, began).await,
            }
        };
        let answered = timeout(&authority, A::TIMEOUT, asking).await.flatten().is_ok();
        self.0.checks.borrow_mut().put(key.as_str(), Check { sequence, began, answered }, 0);
    }

    fn next_in_sequence(&self) -> u64 {
        self.0.sequence.update(|sequence| sequence + 1);
        self.0.sequence.get()
    }

    async fn refresh(self, runtime: impl Runtime, key: Key<T>) -> Result<()> {
        let began = runtime.now();
        let reading =
            async { self.take_in(&runtime, &key, runtime.get(key.as_str(), SHORT_CACHE_TTL_S).await?, began).await };
        let result = timeout(&runtime, KV_TIMEOUT, reading).await.flatten();
        if let Err(error) = &result {
            runtime.observe(Event::Failed { key: key.as_str(), error });
            self.with(&key, |copy| copy.failed_at = runtime.now());
        }
        result
    }

    /// Takes in the result of a read that began at `began`. A value that is no newer than the copy is not parsed.
    async fn take_in<R: Runtime>(
        &self,
        runtime: &R,
        key: &Key<T>,
        stored: Option<Stored<R::Body>>,
        began: Millis,
    ) -> Result<()> {
        let Some(Stored { metadata, value }) = stored else {
            // A key with revisions is never deleted, so a miss where there was one is a cached miss.
            if !self.confirm(key, began, |copy| copy.revision > 0) {
                self.set(key, T::absent(), 0, began);
            }
            return Ok(());
        };
        let revision = Fields::parse(metadata.as_deref()).get("revision").unwrap_or(0);
        if !self.confirm(key, began, |copy| copy.supersedes(revision, began)) {
            let bytes = runtime.bytes(value).await?;
            self.keep(key, T::parse(&bytes, metadata.as_deref())?, revision, began, bytes.len() as u64);
        }
        Ok(())
    }

    fn keep(&self, key: &Key<T>, value: T, revision: u64, read_at: Millis, size: u64) {
        if !self.confirm(key, read_at, |copy| copy.supersedes(revision, read_at)) {
            let copy = Cached { value: Rc::new(value), revision, read_at, failed_at: 0 };
            self.0.copies.borrow_mut().put(key.as_str(), copy, size);
        }
    }

    /// If there is a copy and `is_current` holds for it, counts it as read at `began`, and says so.
    fn confirm(&self, key: &Key<T>, began: Millis, is_current: impl Fn(&Cached<T>) -> bool) -> bool {
        let confirm = |copy: &mut Cached<T>| {
            if !is_current(copy) {
                return false;
            }
            copy.read_at = copy.read_at.max(began);
            copy.failed_at = 0;
            true
        };
        self.with(key, confirm).unwrap_or(false)
    }

    fn with<R>(&self, key: &Key<T>, work: impl FnOnce(&mut Cached<T>) -> R) -> Option<R> {
        self.0.copies.borrow_mut().get(key.as_str()).map(work)
    }
}

impl<T> Cached<T> {
    /// Whether a value with this revision is no newer. A value written by hand has no revision, and is taken as newer
    /// once it cannot be a lagging read from before the copy's own write, whose revision is a time.
    fn supersedes(&self, revision: u64, now: Millis) -> bool {
        if revision == 0 { now < self.revision.saturating_add(WINDOW) } else { revision <= self.revision }
    }
}
