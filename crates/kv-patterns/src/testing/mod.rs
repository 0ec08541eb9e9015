//! A KV that lags and caches misses, on a virtual clock, for testing what Miniflare hides.
//!
//! [`Simulation`] is enough for most tests. [`LaggingKv`] and [`Executor`] are its parts, for a simulator with its own
//! fault model. This is a model written from Cloudflare's documentation, and has not been compared with their network.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing, reason = "this runs in tests alone")]

mod executor;
mod kv;

pub use executor::{Executor, Group};
pub use kv::{LaggingKv, Write};

use crate::{Background, Clock, Error, KvRead, KvWrite, Millis, Result, Runtime, Stored};
use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;

/// 2027-01-01, 00:00 UTC.
const START: Millis = 1_798_761_600_000;
const LOCATIONS: usize = 16;
/// How long each KV operation takes.
const LATENCY: Millis = 20;

type Lag = Box<dyn Fn(&str, usize) -> Millis>;

struct Shared {
    executor: Executor,
    kv: RefCell<LaggingKv>,
    lag: RefCell<Lag>,
    failing: Cell<bool>,
}

/// One KV namespace, seen from 16 locations. Each operation takes 20 ms of virtual time. Clones share it.
#[derive(Clone)]
pub struct Simulation(Rc<Shared>);

impl Simulation {
    /// Runs `test` to its end, with an empty namespace and no lag. Background work that is left is dropped.
    pub fn run<T: 'static>(test: impl AsyncFnOnce(Self) -> T + 'static) -> T {
        let executor = Executor::new(START);
        let lag = RefCell::<Lag>::new(Box::new(|_, _| 0));
        let simulation = Self(Rc::new(Shared { executor, kv: RefCell::default(), lag, failing: false.into() }));
        let result = Rc::new(RefCell::new(None));
        let executor = &simulation.0.executor;
        let inner = simulation.clone();
        let slot = result.clone();
        executor.spawn(0, async move { *slot.borrow_mut() = Some(test(inner).await) });
        executor.run_until(|| result.borrow().is_some());
        executor.clear();
        result.take().unwrap()
    }

    /// The runtime of a request at one location, from 0 to 15.
    pub fn location(&self, number: usize) -> Location {
        assert!(number < LOCATIONS, "there are {LOCATIONS} locations");
        Location { simulation: self.clone(), number }
    }

    /// Lets time pass, and background work run.
    pub async fn sleep(&self, duration: Millis) {
        self.0.executor.sleep(duration).await;
    }

    /// Sets how long later writes of a key take to reach a location. The location that makes one sees it at once.
    pub fn set_lag(&self, lag: impl Fn(&str, usize) -> Millis + 'static) {
        *self.0.lag.borrow_mut() = Box::new(lag);
    }

    /// Makes every KV operation fail, or work again.
    pub fn set_failing(&self, failing: bool) {
        self.0.failing.set(failing);
    }

    /// The namespace, for its counts and its history. Do not hold it across an await.
    pub fn kv(&self) -> RefMut<'_, LaggingKv> {
        self.0.kv.borrow_mut()
    }

    async fn reach_kv(&self) -> Result<()> {
        self.sleep(LATENCY).await;
        if self.0.failing.get() { Err(Error::new("KV failed: 500 Internal Server Error")) } else { Ok(()) }
    }
}

/// A [`Runtime`] at one location of a [`Simulation`].
#[derive(Clone)]
pub struct Location {
    simulation: Simulation,
    number: usize,
}

impl Clock for Location {
    fn now(&self) -> Millis {
        self.simulation.0.executor.now()
    }

    async fn sleep(&self, duration: Millis) {
        self.simulation.sleep(duration).await;
    }
}

impl Background for Location {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        self.simulation.0.executor.spawn(0, work);
    }
}

impl KvRead for Location {
    type Body = Rc<[u8]>;

    async fn get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Rc<[u8]>>>> {
        self.simulation.reach_kv().await?;
        let write = self.simulation.kv().get(self.number, key, cache_ttl_s, self.now())?;
        Ok(write.and_then(|write| Some(Stored { metadata: write.metadata, value: write.value? })))
    }

    async fn bytes(&self, body: Rc<[u8]>) -> Result<Vec<u8>> {
        Ok(body.to_vec())
    }
}

impl KvWrite for Location {
    async fn put(&self, key: &str, value: &[u8], metadata: &str) -> Result<()> {
        self.simulation.reach_kv().await?;
        let lag_to = |to| if to == self.number { 0 } else { self.simulation.0.lag.borrow()(key, to) };
        let value = Some(value.into());
        let metadata = Some(metadata.into());
        let lag = (0..LOCATIONS).map(lag_to).collect();
        let write = Write { value, metadata, expires_s: None, at: self.now(), lag };
        let mut kv = self.simulation.kv();
        kv.admit(key, &write).map(|()| kv.apply(self.number, key, write))
    }
}

impl Runtime for Location {}
