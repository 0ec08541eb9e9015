//! Makes the changes of one key take turns within an isolate. KV has no compare-and-swap, and takes one write a second.

use crate::single_flight::Marker;
use crate::{ByteLru, Clock, KV_TIMEOUT, Millis, SingleFlight};
use std::{cell::RefCell, rc::Rc};

const WRITE_INTERVAL: Millis = 1_000;
/// After this long, a change is taken to have been abandoned with its request. It covers a read's retries and two writes.
const TURN_TIMEOUT: Millis = 6 * KV_TIMEOUT;
/// Room for the keys that were written in the last second.
const CAPACITY: u64 = 1 << 20;

/// Clones share it.
#[derive(Clone)]
pub(crate) struct Turns {
    flights: SingleFlight,
    written_at: Rc<RefCell<ByteLru<Millis>>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { flights: SingleFlight::default(), written_at: Rc::new(ByteLru::new(CAPACITY).into()) }
    }
}

impl Turns {
    /// Waits until no other change of `key` is under way.
    pub async fn take<'a, C: Clock>(&'a self, clock: &'a C, key: &'a str) -> Turn<'a, C> {
        let marker = self.flights.wait_to_claim(clock, key, TURN_TIMEOUT).await;
        Turn { turns: self, clock, key, marker: Some(marker), writes: false }
    }
}

/// The sole right to change a key, until it is dropped.
pub(crate) struct Turn<'a, C: Clock> {
    turns: &'a Turns,
    clock: &'a C,
    key: &'a str,
    marker: Option<Marker>,
    writes: bool,
}

impl<C: Clock> Turn<'_, C> {
    /// Waits until KV will take another write of the key.
    pub async fn wait_to_write(&mut self) {
        self.writes = true;
        let last = self.turns.written_at.borrow_mut().get(self.key).map_or(0, |at| *at);
        let pause = (last + WRITE_INTERVAL).saturating_sub(self.clock.now());
        if pause > 0 {
            self.clock.sleep(pause.min(WRITE_INTERVAL)).await;
        }
    }
}

impl<C: Clock> Drop for Turn<'_, C> {
    fn drop(&mut self) {
        if self.writes {
            self.turns.written_at.borrow_mut().put(self.key, self.clock.now(), 0);
        }
        if let Some(marker) = self.marker.take() {
            marker.release();
        }
    }
}
