//! Stale-while-revalidate: a stale value is served at once, and refreshed through `wait_until`.
//!
//! Only a request with nothing to be shown waits for the computation, and requests that arrive together share one. A
//! value is written to KV, where every location finds it, only when its bytes have changed. Writes therefore follow
//! changes of content, and not traffic.
//!
//! ```
//! use kv_patterns::swr::{Lifetime, Swr};
//! use kv_patterns::testing::Simulation;
//!
//! const LIFETIME: Lifetime = Lifetime { fresh: 10_000, stale: 3_600_000 };
//!
//! Simulation::run(async |simulation| {
//!     let (runtime, cache) = (simulation.location(0), Swr::default());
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

use crate::metadata::Fields;
use crate::{ByteLru, Error, Event, KV_TIMEOUT, KvWrite, Millis, Result, Runtime, SHORT_CACHE_TTL_S};
use crate::{SingleFlight, Stored, timeout};
use std::{cell::RefCell, rc::Rc};

/// A refresh must end within the 30 s that `wait_until` allows.
const REFRESH_TIMEOUT: Millis = 28_000;
const CAPACITY: u64 = 16 << 20;

/// How long a value may be used after it was computed.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    /// It is served as it is for this long.
    pub fresh: Millis,
    /// For this much longer, it is served while it is refreshed in the background.
    pub stale: Millis,
}

/// The timing of stale-while-revalidate, for a cache that has its own storage and freshness rules. Clones share it.
#[derive(Clone, Default)]
pub struct Revalidator(SingleFlight);

impl Revalidator {
    /// For a stale hit: starts `refresh` in the background, unless the key is being refreshed or filled already.
    pub fn refresh<R: Runtime, F: Future<Output = ()> + 'static>(
        &self,
        runtime: &R,
        key: &str,
        refresh: impl FnOnce(R) -> F,
    ) {
        if self.0.start(runtime, key, REFRESH_TIMEOUT, || refresh(runtime.detached())) {
            runtime.observe(Event::RefreshStarted);
        }
    }

    /// For a miss: runs `fill` and gives its result, or waits for another request's fill or refresh and gives `None`.
    pub async fn fill<T: 'static>(
        &self,
        runtime: &impl Runtime,
        key: &str,
        fill: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        self.0.share(runtime, key, REFRESH_TIMEOUT, fill).await
    }
}

#[derive(Clone)]
struct Computed {
    value: Rc<[u8]>,
    at: Millis,
}

/// A cache of computed bytes, in the isolate's memory and in KV. Clones share it.
#[derive(Clone)]
pub struct Swr {
    memory: Rc<RefCell<ByteLru<Computed>>>,
    revalidator: Revalidator,
}

impl Default for Swr {
    fn default() -> Self {
        Self { memory: Rc::new(ByteLru::new(CAPACITY).into()), revalidator: Revalidator::default() }
    }
}

impl Swr {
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
        let usable = lifetime.fresh.saturating_add(lifetime.stale);
        let load = |runtime, max_age| self.clone().load(runtime, key.into(), max_age, compute.clone());
        // A follower whose leader failed tries again, perhaps as the leader.
        for _ in 0..3 {
            let computed = match self.held(key, runtime.now(), usable) {
                Some(computed) => computed,
                None => match self.revalidator.fill(runtime, key, load(runtime.clone(), usable)).await {
                    Some(loaded) => loaded?,
                    None => continue,
                },
            };
            if !computed.is_younger(lifetime.fresh, runtime.now()) {
                self.revalidator.refresh(runtime, key, |runtime| {
                    let refresh = load(runtime, lifetime.fresh);
                    async { drop(refresh.await) }
                });
            }
            return Ok(computed.value);
        }
        Ok(load(runtime.clone(), usable).await?.value)
    }

    fn held(&self, key: &str, now: Millis, max_age: Millis) -> Option<Computed> {
        self.memory.borrow_mut().get(key).filter(|computed| computed.is_younger(max_age, now)).cloned()
    }

    /// Takes KV's value if it is younger than `max_age`, and otherwise computes one.
    async fn load<F: Future<Output = Result<Vec<u8>>>>(
        self,
        runtime: impl Runtime + KvWrite,
        key: String,
        max_age: Millis,
        compute: impl FnOnce() -> F,
    ) -> Result<Computed> {
        let report = |error: &Error| runtime.observe(Event::Failed { key: &key, error });
        let stored = timeout(&runtime, KV_TIMEOUT, read(&runtime, &key)).await.flatten().inspect_err(report);
        let computed = match stored.clone().ok().flatten().filter(|stored| stored.is_younger(max_age, runtime.now())) {
            Some(stored) => stored,
            None => Computed { value: compute().await.inspect_err(report)?.into(), at: runtime.now() },
        };
        let held = self.held(&key, 0, Millis::MAX);
        self.memory.borrow_mut().put(&key, computed.clone(), computed.value.len() as u64);

        // KV may not show this isolate's last write yet, so a value that either place has counts as unchanged.
        let is_same = |other: &Computed| other.value == computed.value;
        if stored.is_ok_and(|stored| !stored.iter().chain(&held).any(is_same)) {
            let (writer, Computed { value, at }) = (runtime.detached(), computed.clone());
            runtime.wait_until(async move {
                if let Err(error) = writer.put(&key, &value, &format!("{{\"computed\":{at}}}")).await {
                    writer.observe(Event::Failed { key: &key, error: &error });
                }
            });
        }
        Ok(computed)
    }
}

impl Computed {
    fn is_younger(&self, age: Millis, now: Millis) -> bool {
        now.saturating_sub(self.at) < age
    }
}

async fn read(runtime: &impl Runtime, key: &str) -> Result<Option<Computed>> {
    let Some(Stored { metadata, value }) = runtime.get(key, SHORT_CACHE_TTL_S).await? else { return Ok(None) };
    let at = Fields::parse(metadata.as_deref()).get("computed").unwrap_or(0);
    Ok(Some(Computed { value: runtime.bytes(value).await?.into(), at }))
}
