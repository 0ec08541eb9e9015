//! The fault model. Each seed has its own odds of the small faults, and its own outages of the lasting ones.

use crate::kv::LONGEST_LAG;
use fastrand::Rng;
use newsstand_model::units::Millis;

/// How long an operation hangs: far longer than any timeout.
pub const NEVER: Millis = 3_600_000;

/// A fault that lasts for a while. The invariants excuse only what the documented limits do, by these.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    ReadsFail(usize),
    WritesFail,
    /// Something else in the account has spent the quota.
    QuotaSpent,
    /// The Writer's location does not see its own writes at once.
    HomeLags,
    WriterUnreachable,
    /// The Writer's alarm does not run.
    AlarmLate,
    LedgerUnreachable,
    OriginDown,
    PurgeApiDown,
}

/// Chances, out of one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Odds {
    /// A write is reported as failed. It may land all the same, at once or up to a minute late.
    pub write_fails: f64,
    /// The Writer restarts during one of its own awaits.
    pub restart: f64,
    /// The Writer did the work, and its answer was lost.
    pub answer_lost: f64,
    /// `wait_until` work is dropped once the response has gone.
    pub work_dropped: f64,
    pub hang_up: f64,
    /// An isolate is evicted before a request.
    pub eviction: f64,
    /// An operation that an outage fails hangs instead, or its body does.
    pub hang: f64,
    /// A call is cancelled inside the Writer, which lives on.
    pub cancel: f64,
    pub longest_lag: Millis,
}

impl Odds {
    /// Many seeds have none of a given fault, so that the others are not drowned out.
    pub fn draw(random: &mut Rng) -> Self {
        let mut up_to = |most: f64| if random.bool() { 0.0 } else { random.f64() * most };
        Self {
            write_fails: up_to(0.3),
            restart: up_to(0.1),
            answer_lost: up_to(0.1),
            work_dropped: up_to(0.3),
            hang_up: up_to(0.1),
            eviction: up_to(0.2),
            hang: up_to(1.0),
            cancel: up_to(0.05),
            longest_lag: if random.u8(..6) == 0 { 5 * LONGEST_LAG } else { LONGEST_LAG },
        }
    }
}

#[derive(Default)]
pub struct Weather {
    pub odds: Odds,
    outages: Vec<(Outage, Millis, Millis)>,
    /// Times in which something that hung may still be waited for. They excuse a failure, and cause none.
    hangs: Vec<(Outage, Millis, Millis)>,
}

impl Weather {
    pub fn add(&mut self, outage: Outage, from: Millis, until: Millis) {
        self.outages.push((outage, from, until));
    }

    pub fn add_hang(&mut self, outage: Outage, from: Millis, until: Millis) {
        self.hangs.push((outage, from, until));
    }

    pub fn has(&self, outage: Outage, now: Millis) -> bool {
        self.outages.iter().any(|&(known, began, ended)| known == outage && (began..=ended).contains(&now))
    }

    /// Whether the outage, or a hang that it caused, held at any time between these.
    pub fn had(&self, outage: Outage, from: Millis, until: Millis) -> bool {
        let mut all = self.outages.iter().chain(&self.hangs);
        all.any(|&(known, began, ended)| known == outage && began <= until && from <= ended)
    }
}
