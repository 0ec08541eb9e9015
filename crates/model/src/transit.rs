//! The budget for bodies that are buffered on their way through an isolate or a Durable Object. Past it, a body is
//! streamed through or refused with a 503, so that no burst of requests can take the isolate past its 128 MB.

use crate::error::{Code, Problem};
use crate::units::Millis;
use std::{cell::RefCell, rc::Rc};

/// Room for the largest file, and for ordinary traffic beside it.
const BUDGET: u64 = 32 << 20;

/// The bytes and the deadline of each reservation.
#[derive(Default)]
pub struct Transit(RefCell<Vec<(Rc<u64>, Millis)>>);

/// Holds its bytes of the budget until it is dropped.
pub struct Reservation(#[expect(dead_code, reason = "only its reference count is read")] Rc<u64>);

impl Transit {
    /// Reserves `bytes` if they fit. A cancelled request runs no destructor, so a reservation also ends after `timeout`.
    pub fn reserve(&self, bytes: u64, now: Millis, timeout: Millis) -> Option<Reservation> {
        let mut held = self.0.borrow_mut();
        held.retain(|(bytes, deadline)| Rc::strong_count(bytes) > 1 && now < *deadline);
        if held.iter().map(|(bytes, _)| **bytes).sum::<u64>().saturating_add(bytes) > BUDGET {
            return None;
        }
        let bytes = Rc::new(bytes);
        held.push((bytes.clone(), now + timeout));
        Some(Reservation(bytes))
    }
}

/// The answer to a request whose body does not fit, and cannot be streamed.
pub fn no_room() -> Problem {
    Code::Unavailable.because("Too many large bodies are in transit here. Try again in a moment.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_ends_when_it_is_dropped_or_its_request_was_cancelled() {
        let transit = Transit::default();
        let first = transit.reserve(BUDGET, 0, 100);
        assert!(first.is_some() && transit.reserve(1, 0, 100).is_none());
        drop(first);
        std::mem::forget(transit.reserve(BUDGET, 0, 100).unwrap());
        assert!(transit.reserve(1, 99, 100).is_none() && transit.reserve(1, 100, 100).is_some());
    }
}
