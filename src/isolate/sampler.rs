//! Chooses the events that are reported for the usage figures. Reporting each one would spend the Durable Objects' quota.

use crate::ports::Host;
use std::cell::Cell;

/// An event is chosen with a chance of one in this many, and counts as that many.
const WEIGHT: u64 = 32;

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
        (state >> 32).is_multiple_of(WEIGHT).then_some(WEIGHT)
    }
}
