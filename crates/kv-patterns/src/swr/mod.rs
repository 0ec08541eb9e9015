//! Stale-while-revalidate: a stale value is served at once, and refreshed through `wait_until`.
//!
//! Only a request with nothing to be shown waits for the computation, and requests that arrive together share one. A
//! value is written to KV, where every location finds it, when its bytes have changed, or when KV's copy is halfway
//! through its life. Writes therefore follow content and time, and not traffic.
//!
//! [`Swr`] caches computed bytes. [`Revalidator::serve`] makes the same decision for a cache with storage of its own.
//!
//! ```
//! use kv_patterns::swr::{Lifetime, Swr};
//! use kv_patterns::testing::Simulation;
//!
//! const LIFETIME: Lifetime = Lifetime { fresh: 10_000, stale: 3_600_000 };
//!
//! Simulation::run(async |simulation| {
//!     let runtime = simulation.location(0);
//!     let cache = Swr::default();
//!     let render = |text: &'static str| move || async move { Ok(text.into()) };
//!     assert_eq!(*cache.get(&runtime, "news", LIFETIME, render("old")).await?, *b"old");
//!
//!     simulation.sleep(20_000).await;
//!     assert_eq!(*cache.get(&runtime, "news", LIFETIME, render("new")).await?, *b"old");
//!     simulation.sleep(1_000).await;
//!     assert_eq!(*cache.get(&runtime, "news", LIFETIME, render("newer")).await?, *b"new");
//!     Ok::<_, kv_patterns::Error>(())
//! })
//! .unwrap();
//! ```

mod decision;

pub use decision::{Entry, Failure, Freshness, Revalidator, Served, Windows};

use crate::metadata::Fields;
use crate::{ByteLru, Error, Event, KV_LAG, KV_TIMEOUT, KvWrite, Millis, Result, Runtime, SHORT_CACHE_TTL_S};
use crate::{Stored, timeout};
use std::{cell::RefCell, rc::Rc};

const CAPACITY: u64 = 16 << 20;

/// How long a value may be used after it was computed.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    /// It is served as it is for this long.
    pub fresh: Millis,
    /// For this much longer, it is served while it is refreshed in the background.
    pub stale: Millis,
}

#[derive(Clone)]
struct Computed {
    value: Rc<[u8]>,
    at: Millis,
    /// The `at` of KV's copy of these bytes, if it is known to have one.
    stored_at: Option<Millis>,
}

/// A cache of computed bytes, in the isolate's memory and in KV. Clones share it.
#[derive(Clone)]
pub struct Swr {
    memory: Rc<RefCell<ByteLru<Computed>>>,
    revalidator: Revalidator,
    on_error: Millis,
}

impl Default for Swr {
    fn default() -> Self {
        Self { memory: Rc::new(ByteLru::new(CAPACITY).into()), revalidator: Revalidator::default(), on_error: 0 }
    }
}

impl Swr {
    /// The same cache, but a value that cannot be computed is served for up to `duration` after it stopped being fresh.
    pub fn stale_on_error(self, duration: Millis) -> Self {
        Self { on_error: duration, ..self }
    }

    /// The value under `key`, from memory, KV or `compute`. A failed refresh leaves the stale value in place, and a
    /// failed read or write of KV never fails the request.
    pub async fn get<R, F>(
        &self,
        runtime: &R,
        key: &str,
        lifetime: Lifetime,
        compute: impl FnOnce() -> F + Clone + 'static,
    ) -> Result<Rc<[u8]>>
    where
        R: Runtime + KvWrite,
        F: Future<Output = Result<Vec<u8>>> + 'static,
    {
        let windows = Windows {
            fresh: lifetime.fresh,
            while_revalidating: lifetime.stale,
            on_error: self.on_error,
            disconnected: 0,
        };
        let lookup = Lookup { cache: self.clone(), runtime: runtime.clone(), key: key.into(), windows, compute };
        let (Served::Fresh(computed) | Served::Stale(computed) | Served::StandIn(computed)) =
            self.revalidator.serve(runtime, &lookup).await?;
        Ok(computed.value)
    }
}

/// One request's lookup of a key. It owns all that it needs, so that a clone can outlive the request.
#[derive(Clone)]
struct Lookup<R, C> {
    cache: Swr,
    runtime: R,
    key: Rc<str>,
    windows: Windows,
    compute: C,
}

impl<R, C, F> Entry<R> for Lookup<R, C>
where
    R: Runtime + KvWrite,
    C: FnOnce() -> F + Clone + 'static,
    F: Future<Output = Result<Vec<u8>>> + 'static,
{
    type Value = Computed;
    type Error = Error;

    fn held(&self) -> Option<Computed> {
        self.cache.memory.borrow_mut().get(&self.key).cloned()
    }

    fn freshness(&self, computed: &Computed, now: Millis) -> Freshness {
        self.windows.freshness(now.saturating_sub(computed.at))
    }

    async fn load(&self) -> Result<Computed, Failure<Computed, Error>> {
        let fill = || self.clone().fill(Freshness::WhileRevalidating);
        // A follower whose leader failed tries again, perhaps as the leader.
        for _ in 0..3 {
            if let Some(result) = self.cache.revalidator.fill(&self.runtime, &self.key, fill()).await {
                return result;
            }
            if let Some(held) = self.held().filter(|held| self.is_as_good_as(held, Freshness::WhileRevalidating)) {
                return Ok(held);
            }
        }
        fill().await
    }

    fn key(&self, _: &Computed) -> String {
        self.key.to_string()
    }

    fn refresh(&self, runtime: R) -> impl Future<Output = ()> + 'static {
        let lookup = Self { runtime, ..self.clone() };
        async {
            // A failure has been reported, and leaves the stale value in place.
            let _ = lookup.fill(Freshness::Fresh).await;
        }
    }
}

impl<R, C, F> Lookup<R, C>
where
    R: Runtime + KvWrite,
    C: FnOnce() -> F + Clone + 'static,
    F: Future<Output = Result<Vec<u8>>> + 'static,
{
    fn is_as_good_as(&self, computed: &Computed, enough: Freshness) -> bool {
        self.freshness(computed, self.runtime.now()) <= enough
    }

    fn report(&self, error: &Error) {
        self.runtime.observe(Event::Failed { key: &self.key, error });
    }

    /// Takes KV's value if it is fresh `enough`, and otherwise computes one.
    async fn fill(self, enough: Freshness) -> Result<Computed, Failure<Computed, Error>> {
        let read = timeout(&self.runtime, KV_TIMEOUT, self.read()).await.flatten();
        let stored = read.as_ref().inspect_err(|error| self.report(error)).ok().cloned().flatten();
        if let Some(stored) = stored.as_ref().filter(|stored| self.is_as_good_as(stored, enough)) {
            self.keep(stored);
            return Ok(stored.clone());
        }
        let outcome = (self.compute.clone())().await;
        let known = stored.into_iter().chain(self.held());
        let value: Rc<[u8]> = match outcome {
            Ok(value) => value.into(),
            Err(error) => {
                self.report(&error);
                return Err(Failure { error, copy: known.max_by_key(|copy| copy.at) });
            }
        };
        // KV may not show this isolate's last write yet, so memory may know of a later one.
        let last_write = known.max_by_key(|copy| copy.stored_at);
        let stored_at = last_write.filter(|copy| copy.value == value).and_then(|copy| copy.stored_at);
        let mut computed = Computed { value, at: self.runtime.now(), stored_at };
        if read.is_ok() && self.needs_write(&computed) {
            computed.stored_at = Some(computed.at);
            self.write(computed.clone());
        }
        self.keep(&computed);
        Ok(computed)
    }

    /// Unchanged bytes are written again halfway through their life, so that a new isolate finds a copy that it may
    /// serve. A life that is shorter than KV's lag is not worth the writes.
    fn needs_write(&self, computed: &Computed) -> bool {
        let life = self.windows.fresh.saturating_add(self.windows.while_revalidating);
        match computed.stored_at {
            Some(stored_at) => life >= KV_LAG && computed.at.saturating_sub(stored_at) >= life / 2,
            None => true,
        }
    }

    fn keep(&self, computed: &Computed) {
        self.cache.memory.borrow_mut().put(&self.key, computed.clone(), computed.value.len() as u64);
    }

    async fn read(&self) -> Result<Option<Computed>> {
        let Some(Stored { metadata, value }) = self.runtime.get(&self.key, SHORT_CACHE_TTL_S).await? else {
            return Ok(None);
        };
        let at = Fields::parse(metadata.as_deref()).get("computed").unwrap_or(0);
        Ok(Some(Computed { value: self.runtime.bytes(value).await?.into(), at, stored_at: Some(at) }))
    }

    /// Writes in the background. If that fails, the next refresh tries again.
    fn write(&self, Computed { value, at, .. }: Computed) {
        let lookup = Self { runtime: self.runtime.detached(), ..self.clone() };
        self.runtime.wait_until(async move {
            if let Err(error) = lookup.runtime.put(&lookup.key, &value, &format!("{{\"computed\":{at}}}")).await {
                lookup.report(&error);
                if let Some(held) = lookup.cache.memory.borrow_mut().get(&lookup.key) {
                    held.stored_at = None;
                }
            }
        });
    }
}
