//! Locations, isolates and Durable Objects around one KV, and the places where faults strike.

use crate::kv::{self, HOME, LOCATIONS};
use crate::node::{Bytes, CachedValue, Node};
use crate::outside::Outside;
use crate::sql::{Disk, Handle};
use crate::weather::{Odds, Spell, Weather};
use fastrand::Rng;
use futures::channel::oneshot;
use kv_patterns::testing::{Executor, Group, LaggingKv, Write};
use newsstand::app::App;
use newsstand::ledger::Ledger;
use newsstand::limits::CLOCK_SKEW;
use newsstand::ports::{Fault, Millis};
use newsstand::writer::{Attachment, Writer};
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
    writer: RefCell<Option<(Group, Rc<Writer<Node>>)>>,
    ledger: RefCell<Option<Rc<Ledger<Node>>>>,
    ahead: [Millis; LOCATIONS],
}

impl World {
    /// Runs `story` in a new world, with no faults until it brings some.
    pub fn run<T: 'static>(seed: u64, story: impl AsyncFnOnce(Rc<Self>) -> T + 'static) -> T {
        let mut random = Rng::with_seed(seed);
        let world = Rc::new(Self {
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
            writer: RefCell::default(),
            ledger: RefCell::default(),
        });
        let result = Rc::new(RefCell::new(None));
        let (inner, slot) = (world.clone(), result.clone());
        world.executor.spawn(WORLD, async move { *slot.borrow_mut() = Some(story(inner).await) });
        world.executor.run_until(|| result.borrow().is_some());
        world.executor.clear();
        world.writer.take();
        world.ledger.take();
        result.take().unwrap()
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

    pub fn had(&self, spell: Spell, since: Millis) -> bool {
        self.weather.borrow().had(spell, since, self.now())
    }

    pub fn has(&self, spell: Spell) -> bool {
        self.had(spell, self.now())
    }

    pub fn trace(&self, event: impl FnOnce() -> String) {
        if self.tracing.get() {
            println!("{:>11.3}  {}", (self.now() - EPOCH) as f64 / 1000.0, event());
        }
    }

    pub async fn latency(&self) {
        self.sleep(self.pick(1..=if self.chance(0.03) { 400 } else { 30 })).await;
    }

    /// The wait that follows an operation. The Writer may not live to see its end.
    async fn way_back(self: &Rc<Self>, location: usize) {
        if location == HOME && self.chance(self.odds().restart) {
            self.restart_writer();
        }
        self.latency().await;
    }

    pub async fn read(self: &Rc<Self>, location: usize, key: &str, ttl_s: u32) -> Result<Option<Write>, Fault> {
        self.latency().await;
        let read = match self.has(Spell::ReadsFail(location)) {
            true => Err(kv::server_error("GET")),
            false => self.kv.borrow_mut().get(location, key, ttl_s, self.now()).map_err(Fault::from),
        };
        self.trace(|| {
            format!("  read {key:.48} at {location}: {:?}", read.as_ref().map(|found| found.as_ref().map(kv::revision)))
        });
        self.way_back(location).await;
        read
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
        let longest = self.odds().longest_lag;
        let lag: [_; LOCATIONS] =
            std::array::from_fn(|to| match to == location && !(to == HOME && self.has(Spell::HomeLags)) {
                true => 0,
                false => self.one_of(&[0, longest, self.pick(0..=longest)]),
            });
        let write = Write { value, metadata, expires_s, at: self.now(), lag: lag.into() };
        let failed = self.has(Spell::WritesFail) || self.chance(self.odds().write_fails);
        let lands_in = if failed { self.one_of(&[None, Some(0), Some(self.pick(1..=60_000))]) } else { Some(0) };
        let admitted = match self.has(Spell::QuotaSpent) {
            true => Err(kv::quota_spent()),
            false => self.kv.borrow_mut().admit(key, &write).map_err(Fault::from),
        };
        self.trace(|| {
            format!(
                "  write {key:.48} r{}: {admitted:?}, failed {failed}, lands in {lands_in:?}, lag {lag:?}",
                kv::revision(&write)
            )
        });
        let (world, key) = (self.clone(), key.to_owned());
        match lands_in.filter(|_| admitted.is_ok()) {
            None => {}
            Some(0) => self.kv.borrow_mut().apply(location, &key, write),
            Some(delay) => self.executor.spawn(WORLD, async move {
                world.sleep(delay).await;
                world.trace(|| format!("  {key:.48} r{} lands late", kv::revision(&write)));
                world.kv.borrow_mut().apply(location, &key, Write { at: world.now(), ..write });
            }),
        }
        self.way_back(location).await;
        admitted.and(if failed { Err(kv::server_error("PUT")) } else { Ok(()) })
    }

    fn writer(self: &Rc<Self>) -> (Group, Rc<Writer<Node>>) {
        let start = || {
            let (life, world) = (self.executor.serial(), Rc::downgrade(self));
            let storage =
                Handle(self.writer_disk.borrow().clone(), Rc::new(move |at| world.upgrade().unwrap().ring(at)));
            (
                life,
                Rc::new(Writer::new(Node { world: self.clone(), location: HOME, background: life }, Box::new(storage))),
            )
        };
        self.writer.borrow_mut().get_or_insert_with(start).clone()
    }

    pub fn restart_writer(&self) {
        if let Some((life, _)) = self.writer.take() {
            self.trace(|| "the Writer restarts".into());
            self.weather.borrow_mut().add(Spell::WriterUnreachable, self.now(), self.now());
            self.executor.kill(life);
        }
    }

    /// Runs something in the Writer, and gives `None` if it restarts first.
    async fn in_writer<T: 'static>(
        self: &Rc<Self>,
        work: impl AsyncFnOnce(Rc<Writer<Node>>) -> T + 'static,
    ) -> Option<T> {
        let ((life, writer), (sender, receiver)) = (self.writer(), oneshot::channel());
        self.executor.spawn(life, async { drop(sender.send(work(writer).await)) });
        receiver.await.ok()
    }

    /// Rings the alarm at `at` unless it has been moved. It runs at least once, to its end.
    fn ring(self: Rc<Self>, at: Millis) {
        let world = self.clone();
        self.executor.spawn(WORLD, async move {
            world.sleep(at.saturating_sub(world.clock(HOME)) + world.pick(1..=20)).await;
            let disk = world.writer_disk.borrow().clone();
            if disk.alarm.get() == Some(at) {
                disk.alarm.set(None);
                while world.in_writer(async |writer| writer.alarm().await).await.is_none() {
                    world.sleep(2_000).await;
                }
            }
        });
    }

    pub async fn call_writer(
        self: &Rc<Self>,
        message: &str,
        attachment: Option<Bytes>,
    ) -> Result<(String, Option<Bytes>), Fault> {
        let unreachable = || Fault("Durable Object is overloaded.".into());
        self.latency().await;
        if self.has(Spell::WriterUnreachable) {
            return Err(unreachable());
        }
        let message = message.to_owned();
        let attachment = attachment.map(|stream| Attachment { length: Some(stream.0.len() as u64), stream });
        let answer = self.in_writer(async move |writer| writer.handle(&message, attachment).await).await;
        self.latency().await;
        if self.chance(self.odds().answer_lost) {
            self.weather.borrow_mut().add(Spell::WriterUnreachable, self.now(), self.now());
            return Err(unreachable());
        }
        answer.map(|(message, body)| (message, Bytes::of(body))).ok_or_else(unreachable)
    }

    fn ledger(self: &Rc<Self>) -> Rc<Ledger<Node>> {
        let start = || {
            let world = Rc::downgrade(self);
            let storage = Handle(self.ledger_disk.clone(), Rc::new(move |at| world.upgrade().unwrap().ring_ledger(at)));
            Rc::new(Ledger::new(Node { world: self.clone(), location: HOME, background: WORLD }, Box::new(storage)))
        };
        self.ledger.borrow_mut().get_or_insert_with(start).clone()
    }

    /// Rings the Ledger's alarm at `at` unless it has been moved.
    fn ring_ledger(self: Rc<Self>, at: Millis) {
        let world = self.clone();
        self.executor.spawn(WORLD, async move {
            world.sleep(at.saturating_sub(world.clock(HOME)) + world.pick(1..=20)).await;
            if world.ledger_disk.alarm.get() == Some(at) {
                world.ledger_disk.alarm.set(None);
                world.ledger().alarm().await;
            }
        });
    }

    pub async fn call_ledger(self: &Rc<Self>, message: &str) -> Result<(String, Option<Bytes>), Fault> {
        self.latency().await;
        if self.has(Spell::LedgerUnreachable) {
            self.ledger.take();
            return Err(Fault("Durable Object reset.".into()));
        }
        let (answer, attachment) = self.ledger().handle(message);
        self.latency().await;
        Ok((answer, Bytes::of(attachment)))
    }
}
