//! Budgets for bodies that are buffered on their way through an isolate or a Durable Object. Past its budget, a body
//! waits, is streamed through or is refused with a 503, so that no burst of requests can take the isolate past its 128 MB.

use crate::error::{Code, Problem};
use crate::ports::Clock;
use crate::units::Millis;
use std::{cell::RefCell, rc::Rc};

/// Room for the largest file, and for ordinary traffic beside it.
const DEFAULT_BUDGET: u64 = 32 << 20;
/// Requests share no future, so one that waits for room looks again after a pause, which doubles up to the longest.
const SHORTEST_PAUSE: Millis = 10;
const LONGEST_PAUSE: Millis = 160;

pub struct Transit {
    budget: u64,
    /// The bytes and the deadline of each reservation.
    held: RefCell<Vec<(Rc<u64>, Millis)>>,
}

/// Holds its bytes of the budget until it is dropped.
pub struct Reservation(#[expect(dead_code, reason = "only its reference count is read")] Rc<u64>);

/// The room that a body needs.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: u64,
    /// How long the room may be held. Work that is abandoned runs no destructor, so a reservation also ends then.
    pub hold_for: Millis,
}

impl Default for Transit {
    fn default() -> Self {
        Self::new(DEFAULT_BUDGET)
    }
}

impl Transit {
    pub fn new(budget: u64) -> Self {
        Self { budget, held: RefCell::default() }
    }

    /// Reserves `bytes` for up to `hold_for`, if they fit now.
    pub fn reserve(&self, bytes: u64, now: Millis, hold_for: Millis) -> Option<Reservation> {
        let mut held = self.held.borrow_mut();
        held.retain(|(bytes, deadline)| Rc::strong_count(bytes) > 1 && now < *deadline);
        let in_use: u64 = held.iter().map(|(bytes, _)| **bytes).sum();
        if in_use.saturating_add(bytes) > self.budget {
            return None;
        }
        let bytes = Rc::new(bytes);
        held.push((bytes.clone(), now + hold_for));
        Some(Reservation(bytes))
    }

    /// Reserves room as soon as there is some, or gives up after `patience`.
    pub async fn wait_for_room(&self, clock: &impl Clock, room: Room, patience: Millis) -> Option<Reservation> {
        let deadline = clock.now() + patience;
        let mut pause = SHORTEST_PAUSE;
        loop {
            let now = clock.now();
            let reservation = self.reserve(room.bytes, now, room.hold_for);
            if reservation.is_some() || now >= deadline {
                return reservation;
            }
            clock.sleep(pause.min(deadline - now)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

/// The answer to a request whose body does not fit, and cannot be streamed.
pub fn no_room() -> Problem {
    Code::Unavailable.because("Too many large bodies are in transit here. Try again in a moment.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use kv_patterns::testing::Simulation;

    #[test]
    fn a_reservation_ends_when_it_is_dropped_or_its_request_was_abandoned() {
        let transit = Transit::new(10);
        let first = transit.reserve(10, 0, 100);
        assert!(first.is_some() && transit.reserve(1, 0, 100).is_none());
        drop(first);
        std::mem::forget(transit.reserve(10, 0, 100).unwrap());
        assert!(transit.reserve(1, 99, 100).is_none() && transit.reserve(1, 100, 100).is_some());
    }

    #[test]
    fn a_body_waits_for_room_until_its_patience_ends() {
        Simulation::run(async |simulation| {
            let clock = simulation.location(0);
            let transit = Transit::new(10);
            let began = clock.now();
            let _first = transit.reserve(10, began, 1_000).unwrap();
            let room = Room { bytes: 1, hold_for: 100 };
            assert!(transit.wait_for_room(&clock, room, 500).await.is_none());
            assert_eq!(clock.now() - began, 500);
            assert!(transit.wait_for_room(&clock, room, 5_000).await.is_some());
            assert!((1_000..1_000 + LONGEST_PAUSE).contains(&(clock.now() - began)));
        });
    }
}
