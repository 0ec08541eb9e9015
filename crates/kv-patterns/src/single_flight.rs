//! Request coalescing that is safe on workerd.

use crate::{Background, Clock, Event, Millis, Runtime};
use futures::channel::oneshot;
use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

/// A follower polls at doubling intervals up to 16 ms, and later after each eighth of the time that it has waited.
const SHORTEST_POLL: Millis = 1;
const LONGEST_POLL: Millis = 500;

/// Lets requests that arrive together share one piece of work for each key.
///
/// A Rust future that another request wakes runs in that request's context, which workerd forbids. So only a marker is
/// shared, and each follower polls it on its own timer. The work runs under `wait_until`, so the leader's client may
/// hang up. The marker has a deadline, because dropped work runs no destructor.
#[derive(Clone, Default)]
pub struct SingleFlight(Rc<RefCell<BTreeMap<String, Millis>>>);

impl SingleFlight {
    /// Starts `work` in the background unless it is already under way, and says whether it did. After `timeout`, work
    /// that has not ended no longer holds others back.
    pub fn start<F: Future<Output = ()> + 'static>(
        &self,
        runtime: &(impl Clock + Background),
        key: &str,
        timeout: Millis,
        work: impl FnOnce() -> F,
    ) -> bool {
        let Some(marker) = self.claim(key, runtime.now(), timeout) else { return false };
        let work = work();
        runtime.wait_until(async move {
            work.await;
            marker.release();
        });
        true
    }

    /// Does `work` and gives its result, or waits for the request that is doing it and gives `None`. That request may
    /// have failed, so a follower must look in the cache for what it left.
    pub async fn share<T: 'static>(
        &self,
        runtime: &impl Runtime,
        key: &str,
        timeout: Millis,
        work: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        let Some(marker) = self.claim(key, runtime.now(), timeout) else {
            runtime.observe(Event::Coalesced);
            self.follow(runtime, key).await;
            return None;
        };
        let (sender, receiver) = oneshot::channel();
        runtime.wait_until(async move {
            let result = work.await;
            marker.release();
            // The leader may have stopped waiting.
            let _ = sender.send(result);
        });
        receiver.await.ok()
    }

    /// Waits until no one else holds the key's marker, and takes it.
    pub(crate) async fn wait_to_claim(&self, clock: &impl Clock, key: &str, timeout: Millis) -> Marker {
        loop {
            match self.claim(key, clock.now(), timeout) {
                Some(marker) => return marker,
                None => self.follow(clock, key).await,
            }
        }
    }

    fn claim(&self, key: &str, now: Millis, timeout: Millis) -> Option<Marker> {
        let mut deadlines = self.0.borrow_mut();
        if deadlines.get(key).is_some_and(|&deadline| now < deadline) {
            return None;
        }
        deadlines.retain(|_, deadline| now < *deadline);
        deadlines.insert(key.into(), now + timeout);
        Some(Marker { flights: self.clone(), key: key.into(), deadline: now + timeout })
    }

    /// Waits until the work that is under way for `key`, if there is any, has ended or timed out.
    ///
    /// Each poll costs CPU time, so a long wait polls seldom, at the price of an eighth more latency.
    pub async fn follow(&self, clock: &impl Clock, key: &str) {
        let deadline = || self.0.borrow().get(key).copied();
        let followed = deadline();
        let mut waited = 0;
        while deadline() == followed && followed.is_some_and(|deadline| clock.now() < deadline) {
            let pause = (waited / 8).max((waited + SHORTEST_POLL).min(16)).min(LONGEST_POLL);
            clock.sleep(pause).await;
            waited += pause;
        }
    }
}

pub(crate) struct Marker {
    flights: SingleFlight,
    key: String,
    deadline: Millis,
}

impl Marker {
    /// Removes the marker, unless the work overran and another request has put its own in its place.
    pub fn release(self) {
        let mut deadlines = self.flights.0.borrow_mut();
        if deadlines.get(&self.key) == Some(&self.deadline) {
            deadlines.remove(&self.key);
        }
    }
}
