//! Chooses the events that are reported for the usage figures. Reporting each one would spend the Durable Objects' quota.

use newsstand_model::ports::Host;
use newsstand_model::units::Millis;
use newsstand_model::usage::SAMPLE_WEIGHT;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

/// The least time between an isolate's reports of one count. A report costs as much CPU time as a dozen warm requests.
const INTERVAL: Millis = 1_000;
/// A report that is this late is taken to have been dropped, and another is scheduled.
const OVERDUE: Millis = 5_000;

/// A xorshift generator, because asking the runtime for random bytes costs more than the rest of a warm request.
#[derive(Default)]
pub struct Sampler(Cell<u64>);

impl Sampler {
    /// How many events this one stands for, if it is chosen.
    pub fn draw(&self, host: &impl Host) -> Option<u64> {
        let mut state = match self.0.get() {
            0 => u128::from_le_bytes(host.random()) as u64 | 1,
            state => state,
        };
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        self.0.set(state);
        (state >> 32).is_multiple_of(SAMPLE_WEIGHT).then_some(SAMPLE_WEIGHT)
    }
}

/// The chosen events that have not been reported yet, by the name of their count.
#[derive(Default)]
pub struct Unreported(RefCell<BTreeMap<String, Batch>>);

#[derive(Default)]
struct Batch {
    /// If it is not zero, a report is scheduled for `due`.
    weight: u64,
    due: Millis,
}

impl Unreported {
    /// Adds events to a count. Unless a report of it is scheduled already, gives the delay after which the caller must
    /// [`take`](Self::take) the count and report it.
    pub fn add(&self, name: &str, weight: u64, now: Millis) -> Option<Millis> {
        let mut batches = self.0.borrow_mut();
        batches.retain(|_, batch| batch.weight > 0 || now < batch.due);
        let batch = batches.entry(name.into()).or_default();
        let is_scheduled = batch.weight > 0 && now < batch.due + OVERDUE;
        batch.weight += weight;
        if is_scheduled {
            return None;
        }
        batch.due = batch.due.max(now);
        Some((batch.due - now).min(INTERVAL))
    }

    pub fn take(&self, name: &str, now: Millis) -> u64 {
        let next = Batch { weight: 0, due: now + INTERVAL };
        self.0.borrow_mut().insert(name.into(), next).map_or(0, |batch| batch.weight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_reported_at_once_and_then_once_a_second() {
        let counts = Unreported::default();
        assert_eq!((counts.add("a", 32, 100), counts.take("a", 100)), (Some(0), 32));
        assert_eq!([200, 300].map(|now| counts.add("a", 32, now)), [Some(900), None]);
        assert_eq!((counts.add("b", 32, 300), counts.take("a", 1_100)), (Some(0), 64));
        assert_eq!(counts.add("a", 32, 2_100), Some(0));
    }

    #[test]
    fn the_events_of_a_dropped_report_go_with_the_next() {
        let counts = Unreported::default();
        assert_eq!([0, OVERDUE - 1, OVERDUE].map(|now| counts.add("a", 32, now)), [Some(0), None, Some(0)]);
        assert_eq!(counts.take("a", OVERDUE), 96);
    }
}
