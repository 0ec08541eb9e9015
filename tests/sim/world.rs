//! Locations and isolates around one KV, and the faults of its reads and writes.

use crate::kv::{self, HOME, LOCATIONS};
use crate::node::{CachedValue, Node};
use crate::outside::Outside;
use crate::sql::Disk;
use crate::weather::{NEVER, Odds, Outage, Weather};
use fastrand::Rng;
use kv_patterns::testing::{Executor, Group, LaggingKv, Write};
use newsstand::app::App;
use newsstand_control::ledger::Ledger;
use newsstand_control::writer::Writer;
use newsstand_model::error::Fault;
use newsstand_model::format::table::TableSizes;
use newsstand_model::limits::{CLOCK_SKEW, KV_TIMEOUT, WINDOW};
use newsstand_model::units::Millis;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;

/// The world's own tasks, which nothing kills.
pub const WORLD: Group = 0;
/// Two at each of the visitors' locations.
pub const ISOLATES: usize = 2 * HOME;
/// 2027-01-01, 00:00 UTC.
pub const EPOCH: Millis = 1_798_761_600_000;

/// An isolate's module scope, and a number that tells it from those before it.
pub type Isolate = (u64, Rc<App<Node>>);

/// Says whether a call to KV, written as in [`World::kv_calls`], fails.
pub type KvFault = Box<dyn Fn(&str) -> bool>;

pub struct World {
    pub executor: Executor,
    pub random: RefCell<Rng>,
    pub kv: RefCell<LaggingKv>,
    pub weather: RefCell<Weather>,
    pub outside: Outside,
    /// Each location's Cache API, by location and name.
    pub location_caches: RefCell<BTreeMap<(usize, String), CachedValue>>,
    pub isolates: RefCell<[Option<Isolate>; ISOLATES]>,
    pub writer_disk: RefCell<Rc<Disk>>,
    pub ledger_disk: Rc<Disk>,
    /// Whether requests go to the plain recipe instead of newsstand.
    pub plain: Cell<bool>,
    pub tracing: Cell<bool>,
    pub table_sizes: Cell<TableSizes>,
    /// The promises' window, which is longer if KV takes longer than a minute.
    pub window: Cell<Millis>,
    pub writer: RefCell<Option<(Group, Rc<Writer<Node>>)>>,
    pub ledger: RefCell<Option<Rc<Ledger<Node>>>>,
    /// The secrets that are set. With no list, every secret is set to its own name.
    pub secrets: RefCell<Option<BTreeMap<String, String>>>,
    pub logs: RefCell<Vec<String>>,
    /// In a steady world, each call that has reached KV, written as `put index`.
    pub kv_calls: RefCell<Vec<String>>,
    pub kv_fault: RefCell<Option<KvFault>>,
    pub writer_calls: Cell<usize>,
    /// In a steady world, how long a write takes to reach other locations. With no lag, no read is ever stale.
    pub steady_lag: Cell<Option<Millis>>,
    /// Each `wait_until` and each alarm holds a clone while it runs.
    pub at_work: Rc<()>,
    is_steady: bool,
    ahead: [Millis; LOCATIONS],
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            ahead: std::array::from_fn(|_| random.choice([0, CLOCK_SKEW / 2, CLOCK_SKEW]).unwrap()),
            executor: Executor::new(EPOCH),
            random: RefCell::new(random),
            kv: RefCell::default(),
            weather: RefCell::default(),
            outside: Outside::default(),
            location_caches: RefCell::default(),
            isolates: RefCell::default(),
            writer_disk: RefCell::new(Disk::new()),
            ledger_disk: Disk::new(),
            plain: Cell::new(false),
            tracing: Cell::new(false),
            table_sizes: Cell::default(),
            window: Cell::new(WINDOW),
            writer: RefCell::default(),
            ledger: RefCell::default(),
            secrets: RefCell::default(),
            logs: RefCell::default(),
            kv_calls: RefCell::default(),
            kv_fault: RefCell::default(),
            writer_calls: Cell::new(0),
            steady_lag: Cell::new(None),
            at_work: Rc::new(()),
            is_steady: false,
        }
    }

    /// A world for tests of one rule: its clocks agree, and every operation takes a millisecond.
    pub fn steady() -> Rc<Self> {
        Rc::new(Self { is_steady: true, ahead: [0; LOCATIONS], ..Self::new(0) })
    }

    /// Runs `story` in a new world, with no faults until it brings some.
    pub fn run<T: 'static>(seed: u64, story: impl AsyncFnOnce(Rc<Self>) -> T + 'static) -> T {
        let world = Rc::new(Self::new(seed));
        let result = Rc::new(RefCell::new(None));
        let inner = world.clone();
        let slot = result.clone();
        world.executor.spawn(WORLD, async move { *slot.borrow_mut() = Some(story(inner).await) });
        world.executor.run_until(|| result.borrow().is_some());
        world.end();
        result.take().unwrap()
    }

    /// Drops all that holds the world, which would otherwise never be freed.
    pub fn end(&self) {
        self.executor.clear();
        self.writer.take();
        self.ledger.take();
        self.outside.script.take();
        self.kv_fault.take();
    }

    pub fn now(&self) -> Millis {
        self.executor.now()
    }

    pub fn clock(&self, location: usize) -> Millis {
        self.now() + self.ahead[location]
    }

    pub async fn sleep(&self, duration: Millis) {
        self.executor.sleep(duration).await;
    }

    pub fn pick(&self, range: RangeInclusive<u64>) -> u64 {
        self.random.borrow_mut().u64(range)
    }

    pub fn one_of<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.random.borrow_mut().usize(..choices.len())]
    }

    pub fn chance(&self, odds: f64) -> bool {
        self.random.borrow_mut().f64() < odds
    }

    pub fn odds(&self) -> Odds {
        self.weather.borrow().odds
    }

    pub fn had(&self, outage: Outage, since: Millis) -> bool {
        self.weather.borrow().had(outage, since, self.now())
    }

    pub fn has(&self, outage: Outage) -> bool {
        self.weather.borrow().has(outage, self.now())
    }

    /// Whether an operation that meets this outage hangs. If so, whoever waits for it may take `timeout` to give up.
    pub fn hangs(&self, outage: Outage, timeout: Millis) -> bool {
        let hangs = self.has(outage) && self.chance(self.odds().hang);
        if hangs {
            self.trace(|| format!("  a hang, for {outage:?}"));
            self.weather.borrow_mut().add_hang(outage, self.now(), self.now() + timeout);
        }
        hangs
    }

    /// Usually makes tables so small that a site of a few files has segments.
    pub fn draw_table_sizes(&self) {
        let small =
            [(0, 160), (200, 300), (400, 400), (1100, 600)].map(|(inline, segment)| TableSizes { inline, segment });
        self.table_sizes.set(if self.chance(0.2) { TableSizes::default() } else { self.one_of(&small) });
    }

    pub fn trace(&self, event: impl FnOnce() -> String) {
        if self.tracing.get() {
            println!("{:>11.3}  {}", (self.now() - EPOCH) as f64 / 1000.0, event());
        }
    }

    pub async fn latency(&self) {
        if self.is_steady {
            return self.sleep(1).await;
        }
        self.sleep(self.pick(1..=if self.chance(0.03) { 400 } else { 30 })).await;
    }

    /// The wait that follows an operation. The Writer may not live to see its end.
    async fn way_back(self: &Rc<Self>, location: usize) {
        if location == HOME && self.chance(self.odds().restart) {
            self.restart_writer();
        }
        self.latency().await;
    }

    /// The location whose view of KV this one has.
    pub fn kv_location(&self, location: usize) -> usize {
        if self.is_steady && self.steady_lag.get().is_none() { HOME } else { location }
    }

    /// Records a call to KV, unless the test makes it fail.
    pub fn reach_kv(&self, operation: &str, key: &str) -> Result<(), Fault> {
        let call = format!("{operation} {key}");
        if self.kv_fault.borrow().as_ref().is_some_and(|fails| fails(&call)) {
            return Err(kv::server_error(&operation.to_uppercase()));
        }
        if self.is_steady {
            self.kv_calls.borrow_mut().push(call);
        }
        Ok(())
    }

    /// How long a write at one location takes to reach another.
    fn lag(&self, from: usize, to: usize) -> Millis {
        let longest = self.odds().longest_lag;
        if to == from && !(to == HOME && self.has(Outage::HomeLags)) {
            0
        } else if self.is_steady {
            self.steady_lag.get().unwrap_or(0)
        } else {
            self.one_of(&[0, longest, self.pick(0..=longest)])
        }
    }

    /// Also says whether the value's body stalls.
    pub async fn read(self: &Rc<Self>, location: usize, key: &str, ttl_s: u32) -> Result<(Option<Write>, bool), Fault> {
        self.latency().await;
        self.reach_kv("get", key)?;
        let hangs = self.hangs(Outage::ReadsFail(location), 2 * KV_TIMEOUT);
        if hangs && self.chance(0.5) {
            self.sleep(NEVER).await;
        }
        let read = match self.has(Outage::ReadsFail(location)) && !hangs {
            true => Err(kv::server_error("GET")),
            false => self.kv.borrow_mut().get(self.kv_location(location), key, ttl_s, self.now()).map_err(Fault::from),
        };
        self.trace(|| {
            format!("  read {key:.48} at {location}: {:?}", read.as_ref().map(|found| found.as_ref().map(kv::revision)))
        });
        self.way_back(location).await;
        Ok((read?, hangs))
    }

    pub async fn write(
        self: &Rc<Self>,
        location: usize,
        key: &str,
        value: Option<Rc<[u8]>>,
        metadata: Option<String>,
        expires_s: Option<u64>,
    ) -> Result<(), Fault> {
        self.latency().await;
        self.reach_kv(if value.is_some() { "put" } else { "delete" }, key)?;
        let lag: [_; LOCATIONS] = std::array::from_fn(|to| self.lag(location, to));
        let write = Write { value, metadata, expires_s, at: self.now(), lag: lag.into() };
        let failed = self.has(Outage::WritesFail) || self.chance(self.odds().write_fails);
        let lands_in = if failed { self.one_of(&[None, Some(0), Some(self.pick(1..=60_000))]) } else { Some(0) };
        let admitted = match self.has(Outage::QuotaSpent) {
            true => Err(kv::quota_spent()),
            false => self.kv.borrow_mut().admit(key, &write).map_err(Fault::from),
        };
        self.trace(|| {
            format!(
                "  write {key:.48} r{}: {admitted:?}, failed {failed}, lands in {lands_in:?}, lag {lag:?}",
                kv::revision(&write)
            )
        });
        let world = self.clone();
        let key = key.to_owned();
        match lands_in.filter(|_| admitted.is_ok()) {
            None => {}
            Some(0) => self.kv.borrow_mut().apply(self.kv_location(location), &key, write),
            Some(delay) => self.executor.spawn(WORLD, async move {
                world.sleep(delay).await;
                world.trace(|| format!("  {key:.48} r{} lands late", kv::revision(&write)));
                world.kv.borrow_mut().apply(world.kv_location(location), &key, Write { at: world.now(), ..write });
            }),
        }
        if self.hangs(Outage::WritesFail, 0) {
            self.sleep(NEVER).await;
        }
        self.way_back(location).await;
        admitted.and(if failed { Err(kv::server_error("PUT")) } else { Ok(()) })
    }
}
