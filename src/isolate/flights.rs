//! Lets requests that arrive together share one piece of work.
//!
//! A Rust future woken by another request runs in that request's context, which workerd forbids. So only a
//! marker is shared, and each follower polls it on its own timer. The work runs under `wait_until`, so its
//! leader may hang up; and the marker has a deadline, because dropped work runs no destructor.

use super::context::{Context, Step};
use crate::ports::{Millis, Platform};
use futures::channel::oneshot;
use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

const LONGEST_POLL: Millis = 16;

/// The deadline of each piece of work under way.
#[derive(Clone, Default)]
pub struct Flights(Rc<RefCell<BTreeMap<String, Millis>>>);

impl Flights {
    /// Starts `work` in the background, unless it is under way. Says whether it did.
    pub fn start<P: Platform, F: Future<Output = ()> + 'static>(
        &self,
        platform: &P,
        key: &str,
        patience: Millis,
        work: impl FnOnce() -> F,
    ) -> bool {
        let Some(flight) = self.claim(key, platform.now(), patience) else { return false };
        let work = work();
        platform.background(async move {
            work.await;
            flight.land();
        });
        true
    }

    /// Does `work` and gives its result, or waits for the request that is doing it and gives `None`.
    /// That request may have failed, so a follower looks for itself at what it left.
    pub async fn share<P: Platform, T: 'static>(
        &self,
        cx: &Context<P>,
        key: &str,
        patience: Millis,
        work: impl Future<Output = T> + 'static,
    ) -> Option<T> {
        let Some(flight) = self.claim(key, cx.platform.now(), patience) else {
            cx.note(Step::Shared);
            self.follow(&cx.platform, key).await;
            return None;
        };
        let (sender, receiver) = oneshot::channel();
        cx.platform.background(async move {
            let result = work.await;
            flight.land();
            let _ = sender.send(result);
        });
        receiver.await.ok()
    }

    fn claim(&self, key: &str, now: Millis, patience: Millis) -> Option<Flight> {
        let mut flights = self.0.borrow_mut();
        if flights.get(key).is_some_and(|&deadline| now < deadline) {
            return None;
        }
        flights.retain(|_, deadline| now < *deadline);
        flights.insert(key.into(), now + patience);
        Some(Flight { flights: self.clone(), key: key.into(), deadline: now + patience })
    }

    async fn follow(&self, platform: &impl Platform, key: &str) {
        let deadline = || self.0.borrow().get(key).copied();
        let (followed, mut pause) = (deadline(), 1);
        while deadline() == followed && followed.is_some_and(|deadline| platform.now() < deadline) {
            platform.sleep(pause).await;
            pause = LONGEST_POLL.min(pause * 2);
        }
    }
}

struct Flight {
    flights: Flights,
    key: String,
    deadline: Millis,
}

impl Flight {
    /// Work that overran leaves its successor's marker alone.
    fn land(self) {
        let mut flights = self.flights.0.borrow_mut();
        if flights.get(&self.key) == Some(&self.deadline) {
            flights.remove(&self.key);
        }
    }
}
