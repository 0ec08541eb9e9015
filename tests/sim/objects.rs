//! The two Durable Objects: their lives, their alarms, and the faults of calls to them.

use crate::bytes::{Bytes, Stream};
use crate::kv::HOME;
use crate::node::Node;
use crate::sql::{Disk, Handle};
use crate::weather::{NEVER, Outage};
use crate::world::{WORLD, World};
use futures::channel::oneshot;
use futures::future::{Either, pending, select};
use kv_patterns::testing::Group;
use newsstand_control::ledger::Ledger;
use newsstand_control::writer::{Attachment, Writer};
use newsstand_model::error::Fault;
use newsstand_model::units::Millis;
use std::{pin::pin, rc::Rc};

/// How long a call to the Writer hangs before the platform fails it. An editor's call has no timeout of its own.
const CALL_HANG: Millis = 45_000;
/// How long a visitor's request waits for a Durable Object.
const PATIENCE: Millis = 4_000;

impl World {
    fn writer(self: &Rc<Self>) -> (Group, Rc<Writer<Node>>) {
        let start = || {
            let life = self.executor.serial();
            let world = Rc::downgrade(self);
            let storage =
                Handle(self.writer_disk.borrow().clone(), Rc::new(move |at| world.upgrade().unwrap().ring(at)));
            let writer = Writer::new(Node { world: self.clone(), location: HOME, background: life }, Box::new(storage));
            (life, Rc::new(writer.with_table_sizes(self.table_sizes.get())))
        };
        self.writer.borrow_mut().get_or_insert_with(start).clone()
    }

    pub fn restart_writer(&self) {
        if let Some((life, _)) = self.writer.take() {
            self.trace(|| "the Writer restarts".into());
            self.weather.borrow_mut().add(Outage::WriterUnreachable, self.now(), self.now());
            self.executor.kill(life);
        }
    }

    /// Puts another Writer in this one's place, and gives this one's storage.
    pub fn replace_writer(&self, disk: Rc<Disk>) -> Rc<Disk> {
        self.restart_writer();
        self.writer_disk.replace(disk)
    }

    /// Runs something in the Writer, and gives `None` if it restarts first. After `cancel_in`, the work is abandoned
    /// without running its destructors.
    async fn in_writer<T: 'static>(
        self: &Rc<Self>,
        cancel_in: Option<Millis>,
        work: impl AsyncFnOnce(Rc<Writer<Node>>) -> T + 'static,
    ) -> Option<T> {
        let ((life, writer), (sender, receiver)) = (self.writer(), oneshot::channel());
        let world = self.clone();
        self.executor.spawn(life, async move {
            let Some(delay) = cancel_in else { return drop(sender.send(work(writer).await)) };
            let work = pin!(work(writer));
            let cancellation = pin!(world.sleep(delay));
            match select(work, cancellation).await {
                Either::Left((answer, _)) => drop(sender.send(answer)),
                Either::Right(_abandoned) => {
                    world.trace(|| "a call to the Writer is cancelled".into());
                    world.weather.borrow_mut().add_hang(Outage::WriterUnreachable, world.now(), world.now());
                    drop(sender);
                    pending().await
                }
            }
        });
        receiver.await.ok()
    }

    /// Rings the alarm at `at` unless it has been moved. It runs at least once, to its end.
    fn ring(self: Rc<Self>, at: Millis) {
        let world = self.clone();
        self.executor.spawn(WORLD, async move {
            world.sleep(at.saturating_sub(world.clock(HOME)) + world.pick(1..=20)).await;
            while world.has(Outage::AlarmLate) {
                world.sleep(5_000).await;
            }
            let disk = world.writer_disk.borrow().clone();
            if disk.alarm.get() == Some(at) {
                disk.alarm.set(None);
                let _at_work = world.at_work.clone();
                while world.in_writer(None, async |writer| writer.alarm().await).await.is_none() {
                    world.sleep(2_000).await;
                }
            }
        });
    }

    pub async fn call_writer(
        self: &Rc<Self>,
        message: &str,
        attachment: Option<Bytes>,
    ) -> Result<(String, Option<Stream>), Fault> {
        let unreachable = || Fault("Durable Object is overloaded.".into());
        self.latency().await;
        if self.has(Outage::WriterUnreachable) {
            self.sleep(if self.hangs(Outage::WriterUnreachable, PATIENCE) { CALL_HANG } else { 0 }).await;
            return Err(unreachable());
        }
        self.writer_calls.update(|calls| calls + 1);
        let message = message.to_owned();
        let attachment =
            attachment.map(|bytes| Attachment { length: Some(bytes.0.len() as u64), stream: bytes.stream() });
        let cancel_in = self.chance(self.odds().cancel).then(|| self.pick(0..=200));
        let answer = self.in_writer(cancel_in, async move |writer| writer.handle(&message, attachment).await).await;
        self.latency().await;
        if self.chance(self.odds().answer_lost) {
            self.weather.borrow_mut().add(Outage::WriterUnreachable, self.now(), self.now());
            return Err(unreachable());
        }
        answer.map(|(message, body)| (message, Bytes::of(body).map(Bytes::stream))).ok_or_else(unreachable)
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
                let _at_work = world.at_work.clone();
                world.ledger().alarm().await;
            }
        });
    }

    pub async fn call_ledger(self: &Rc<Self>, message: &str) -> Result<(String, Option<Stream>), Fault> {
        self.latency().await;
        if self.has(Outage::LedgerUnreachable) {
            self.ledger.take();
            self.sleep(if self.hangs(Outage::LedgerUnreachable, PATIENCE) { NEVER } else { 0 }).await;
            return Err(Fault("Durable Object reset.".into()));
        }
        let (answer, attachment) = self.ledger().handle(message);
        self.latency().await;
        Ok((answer, Bytes::of(attachment).map(Bytes::stream)))
    }
}
