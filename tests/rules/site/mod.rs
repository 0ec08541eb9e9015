//! A site for a test to drive with plain calls. Virtual time passes only within a call.
//!
//! Nothing fails and KV does not lag, unless the test asks. KV does keep its limits: one write a second to a key, and
//! the free plan's 1,000 a day.
#![allow(dead_code, unused_imports, reason = "each file of tests takes what it needs")]

mod chunks;
mod editing;
mod messages;
mod origin;
mod storage;

pub use crate::client::SITE;
pub use crate::node::Request;
pub use crate::outside::ORIGIN;
pub use chunks::*;
pub use editing::*;
pub use messages::*;
pub use newsstand_model::limits::{DAY, HOUR, MINUTE};
pub use newsstand_model::units::Millis;
pub use origin::*;
pub use serde_json::{Value, json};

use crate::bytes::Bytes;
use crate::kv::HOME;
use crate::node::Node;
use crate::world::{WORLD, World};
use newsstand::app::App;
use std::cell::RefCell;
use std::rc::Rc;

pub const SECOND: Millis = 1_000;
/// Long enough for a change to hold everywhere.
pub const PAST_WINDOW: Millis = newsstand_model::limits::WINDOW + SECOND;

/// One isolate of a site. Clones are the same isolate.
#[derive(Clone)]
pub struct Site {
    pub world: Rc<World>,
    shared: Rc<Shared>,
    app: Rc<App<Node>>,
    location: usize,
}

/// What the isolates of one site share. The world ends with the last of them.
struct Shared {
    world: Rc<World>,
    fetches: Rc<RefCell<Vec<Fetch>>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.world.end();
    }
}

/// Work that has begun, and goes on whenever time passes.
pub struct Pending<T> {
    world: Rc<World>,
    result: Rc<RefCell<Option<T>>>,
}

impl<T> Pending<T> {
    pub fn is_done(&self) -> bool {
        self.result.borrow().is_some()
    }

    /// Lets time pass until it is done, and no longer.
    pub fn wait(self) -> T {
        self.world.executor.run_until(|| self.is_done());
        self.result.take().unwrap()
    }
}

impl Site {
    /// An empty site, a minute into a day of quota. `ADMIN_TOKEN`, `PUBLISH_TOKEN`, `APP_TOKEN` and `SESSION_SECRET` are
    /// set, each to its own name.
    pub fn new() -> Self {
        let world = World::steady();
        let secrets = ["ADMIN_TOKEN", "PUBLISH_TOKEN", "APP_TOKEN", "SESSION_SECRET"];
        world.secrets.replace(Some(secrets.map(|name| (name.into(), name.into())).into()));
        let shared = Rc::new(Shared { world: world.clone(), fetches: Rc::default() });
        let site = Self { world, shared, app: Rc::default(), location: 0 };
        site.set_origin(|_| Answer::refused());
        site.advance(MINUTE);
        site
    }

    /// A cold isolate in this one's location, so with the same Cache API.
    pub fn neighbour(&self) -> Self {
        self.isolate_at(self.location)
    }

    /// A cold isolate at location 0, 1 or 2. A new site is at 0.
    pub fn isolate_at(&self, location: usize) -> Self {
        assert!(location < HOME, "visitors are at locations below {HOME}");
        Self { app: Rc::default(), location, ..self.clone() }
    }

    /// The empty string unsets it.
    pub fn set_secret(&self, name: &str, value: &str) {
        self.world.secrets.borrow_mut().get_or_insert_default().insert(name.into(), value.into());
    }

    /// All that has been logged, a message to a line.
    pub fn logs(&self) -> String {
        self.world.logs.borrow().join("\n")
    }

    pub fn now(&self) -> Millis {
        self.world.now()
    }

    /// Unix seconds, as the API takes and gives them.
    pub fn now_s(&self) -> u64 {
        self.now() / SECOND
    }

    pub fn spawn<T: 'static>(&self, work: impl Future<Output = T> + 'static) -> Pending<T> {
        let result = Rc::new(RefCell::new(None));
        let slot = result.clone();
        self.world.executor.spawn(WORLD, async move { *slot.borrow_mut() = Some(work.await) });
        Pending { world: self.world.clone(), result }
    }

    /// Lets exactly this much time pass, whatever is then in progress.
    pub fn sleep(&self, duration: Millis) {
        let world = self.world.clone();
        self.spawn(async move { world.sleep(duration).await }).wait();
    }

    /// Lets this much time pass, and settles.
    pub fn advance(&self, duration: Millis) {
        self.sleep(duration);
        self.settle();
    }

    /// Lets time pass until no `wait_until` work is left, and no alarm is running or due.
    pub fn settle(&self) {
        let world = &self.world;
        let deadline = world.now() + DAY;
        world.executor.run_until(|| {
            assert!(world.now() < deadline, "background work never ends");
            let alarms = [world.writer_disk.borrow().alarm.get(), world.ledger_disk.alarm.get()];
            Rc::strong_count(&world.at_work) == 1 && alarms.iter().flatten().all(|at| *at > world.now())
        });
    }

    /// Begins a request. `start(request).wait()` gives its reply while its background work is still to do.
    pub fn start(&self, request: Request) -> Pending<Reply> {
        let node = Node { world: self.world.clone(), location: self.location, background: WORLD };
        let app = self.app.clone();
        self.spawn(async move {
            let world = node.world.clone();
            let began = world.now();
            let reply = app.fetch(node, &request).await;
            let (status, headers) = Rc::unwrap_or_clone(reply.head);
            Reply::new(status, headers, Bytes::of(reply.body), world.now() - began)
        })
    }

    /// Sends a request, and settles.
    pub fn send(&self, request: Request) -> Reply {
        let reply = self.start(request).wait();
        self.settle();
        reply
    }

    /// Sends these at one moment, and settles.
    pub fn send_together(&self, requests: impl IntoIterator<Item = Request>) -> Vec<Reply> {
        let pending: Vec<_> = requests.into_iter().map(|request| self.start(request)).collect();
        let replies = pending.into_iter().map(Pending::wait).collect();
        self.settle();
        replies
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(Request::get(path))
    }

    pub fn get_with(&self, path: &str, headers: &[(&str, &str)]) -> Reply {
        self.send(Request::get(path).with_all(headers))
    }

    /// What each path serves: its text, or the status if that is not 200.
    pub fn served(&self, paths: &[&str]) -> Vec<String> {
        let replies = paths.iter().map(|path| self.get(path));
        replies.map(|reply| if reply.status == 200 { reply.text } else { reply.status.to_string() }).collect()
    }

    /// The texts that `count` requests for a path get, if they arrive at one moment.
    pub fn crowd(&self, count: usize, path: &str) -> Vec<String> {
        self.send_together(vec![Request::get(path); count]).into_iter().map(|reply| reply.text).collect()
    }
}
