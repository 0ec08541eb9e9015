//! A deterministic executor.

use crate::Millis;
use futures::task::{ArcWake, waker};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

/// Tasks that die together: a request's, or those of one life of a Durable Object.
pub type Group = u64;

type Task = (Group, Pin<Box<dyn Future<Output = ()>>>);
type Queue = Arc<Mutex<VecDeque<u64>>>;

struct Wake(u64, Queue);

impl ArcWake for Wake {
    fn wake_by_ref(this: &Arc<Self>) {
        this.1.lock().unwrap().push_back(this.0);
    }
}

/// Runs futures on one thread in virtual time, always in the same order. Time moves only when every task is waiting.
#[derive(Default)]
pub struct Executor {
    now: Cell<Millis>,
    serial: Cell<u64>,
    tasks: RefCell<BTreeMap<u64, Task>>,
    dead: RefCell<BTreeSet<Group>>,
    frozen: RefCell<Vec<Task>>,
    timers: RefCell<BTreeMap<(Millis, u64), Waker>>,
    ready: Queue,
}

impl Executor {
    /// An executor whose clock starts at `now`.
    pub fn new(now: Millis) -> Self {
        Self { now: now.into(), ..Self::default() }
    }

    /// The virtual time.
    pub fn now(&self) -> Millis {
        self.now.get()
    }

    /// A number above zero that has not been given before, such as for a new [`Group`].
    pub fn serial(&self) -> u64 {
        self.serial.update(|serial| serial + 1);
        self.serial.get()
    }

    /// Orders what happens within one millisecond: every serial number taken later is larger.
    pub fn last_serial(&self) -> u64 {
        self.serial.get()
    }

    /// Starts a task.
    pub fn spawn(&self, group: Group, task: impl Future<Output = ()> + 'static) {
        let id = self.serial();
        self.tasks.borrow_mut().insert(id, (group, Box::pin(task)));
        self.ready.lock().unwrap().push_back(id);
    }

    /// Stops a group's tasks at whatever they are awaiting, and drops them.
    pub fn kill(&self, group: Group) {
        self.dead.borrow_mut().insert(group);
        let killed: Vec<_> = self.tasks.borrow_mut().extract_if(.., |_, (own, _)| *own == group).collect();
        drop(killed);
    }

    /// Stops a group's tasks and runs none of their destructors, as workerd does when it cancels a request.
    pub fn freeze(&self, group: Group) {
        self.dead.borrow_mut().insert(group);
        let mut tasks = self.tasks.borrow_mut();
        self.frozen.borrow_mut().extend(tasks.extract_if(.., |_, (own, _)| *own == group).map(|(_, task)| task));
    }

    /// Waits in virtual time.
    pub async fn sleep(&self, duration: Millis) {
        let timer = (self.now.get() + duration, self.serial());
        let mut set = false;
        poll_fn(|cx| {
            if set && self.now.get() >= timer.0 {
                return Poll::Ready(());
            }
            set = true;
            self.timers.borrow_mut().insert(timer, cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    /// Runs tasks until `done`. It panics if they deadlock, or spin without letting time pass.
    pub fn run_until(&self, done: impl Fn() -> bool) {
        let mut steps_at_this_time = 0;
        while !done() {
            let next = self.ready.lock().unwrap().pop_front();
            let Some(id) = next else {
                let ((time, _), waker) = self.timers.borrow_mut().pop_first().expect("every task waits for ever");
                steps_at_this_time = if time > self.now.get() { 0 } else { steps_at_this_time + 1 };
                assert!(steps_at_this_time < 100_000, "something spins without letting time pass");
                self.now.set(time);
                waker.wake();
                continue;
            };
            let Some((group, mut task)) = self.tasks.borrow_mut().remove(&id) else { continue };
            let waker = waker(Arc::new(Wake(id, self.ready.clone())));
            let alive = || !self.dead.borrow().contains(&group);
            if alive() && task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() && alive() {
                self.tasks.borrow_mut().insert(id, (group, task));
            }
        }
    }

    /// Drops every task. Tasks usually hold the executor, so without this neither would be freed.
    pub fn clear(&self) {
        self.tasks.take();
        self.frozen.take();
    }
}
