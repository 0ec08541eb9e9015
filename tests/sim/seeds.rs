//! Runs a story on many seeds. `SEEDS=<count>` sets how many, and `FROM=<number>` the first.

use crate::oracle::Promise;
use newsstand_model::units::Millis;
use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, catch_unwind};

#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub violations: Vec<(Promise, String)>,
    /// How many times each promise was put to the test.
    pub checks: BTreeMap<Promise, usize>,
    pub ended: Millis,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Trace {
    Off,
    /// Every request, KV operation and fault is printed.
    On,
}

pub fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Each seed's outcome, in order.
pub fn on_every_core(default_count: u64, tell: impl Fn(u64) -> Outcome + Sync + RefUnwindSafe) -> Vec<(u64, Outcome)> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let from = setting("FROM").unwrap_or(0);
    let seeds = from..from + setting("SEEDS").unwrap_or(default_count);
    // A seed that panics fails as any other does, so that it hides no other seed's outcome.
    let panicked = |_| Outcome { violations: vec![(Promise::Whole, "it panicked".into())], ..Outcome::default() };
    let one = |seed| (seed, catch_unwind(|| tell(seed)).unwrap_or_else(panicked));
    let share = |first| seeds.clone().skip(first).step_by(threads).map(one).collect::<Vec<_>>();
    let mut outcomes: Vec<_> = std::thread::scope(|scope| {
        let shares: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    outcomes.sort_by_key(|(seed, _)| *seed);
    outcomes
}

pub fn count_breaking(outcomes: &[(u64, Outcome)], promise: Promise) -> usize {
    outcomes.iter().filter(|(_, outcome)| outcome.violations.iter().any(|(broken, _)| *broken == promise)).count()
}

/// Fails if any seed broke a promise, or if none put one of these to the test.
pub fn assert_kept(outcomes: &[(u64, Outcome)], promises: &[Promise]) {
    for promise in promises {
        let checks: usize = outcomes.iter().filter_map(|(_, outcome)| outcome.checks.get(promise)).sum();
        let broken = count_breaking(outcomes, *promise);
        println!("{promise:?}: {checks} checks, broken in {broken} of {} seeds", outcomes.len());
        assert!(checks > 0, "nothing put {promise:?} to the test");
    }
    let first = |(seed, outcome): &(u64, Outcome)| {
        let (promise, complaint) = outcome.violations.first()?;
        Some(format!("SEED={seed} {promise:?}: {complaint}"))
    };
    let broken: Vec<_> = outcomes.iter().filter_map(first).collect();
    assert!(broken.is_empty(), "{} seeds failed:\n{}", broken.len(), broken[..broken.len().min(100)].join("\n"));
}
