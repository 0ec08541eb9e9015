//! A deterministic simulator: the real core and the real SQL, over a KV that lags and fails, in virtual time.
//! See docs/promises.md. `SEEDS=<count>` runs more seeds, `FROM=<number>` sets the first, and `SEED=<number>` replays
//! one with a trace.

mod accounts;
mod bounded;
mod bytes;
mod client;
mod conformance;
mod editors;
mod flag_routes;
mod formats;
mod kv;
mod node;
mod objects;
mod operators;
mod oracle;
mod outside;
mod plain;
mod previews;
mod record;
mod recovery;
mod repeats;
#[path = "../rules/mod.rs"]
mod rules;
mod schedule;
mod sql;
mod storm;
mod story;
mod visitors;
mod weather;
mod world;

use oracle::{PROMISES, Promise};
use story::{Cast, Outcome, tell};

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Each seed's outcome, on every core.
fn tell_all(seeds: u64, cast: Cast) -> Vec<(u64, Outcome)> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let one = move |seed| {
        std::panic::catch_unwind(|| tell(seed, cast, false)).unwrap_or_else(|_| panic!("seed {seed} panicked"))
    };
    let from = setting("FROM").unwrap_or(0);
    let share = |first| {
        std::thread::spawn(move || {
            (from + first..from + seeds).step_by(threads).map(|seed| (seed, one(seed))).collect::<Vec<_>>()
        })
    };
    let shares: Vec<_> = (0..threads as u64).map(share).collect();
    let mut outcomes: Vec<_> = shares.into_iter().flat_map(|share| share.join().unwrap()).collect();
    outcomes.sort_by_key(|(seed, _)| *seed);
    outcomes
}

fn seeds_breaking(outcomes: &[(u64, Outcome)], promise: Promise) -> usize {
    outcomes.iter().filter(|(_, outcome)| outcome.violations.iter().any(|(broken, _)| *broken == promise)).count()
}

#[test]
fn the_promises_hold() {
    if let Some(seed) = setting("SEED") {
        return assert_eq!(tell(seed, Cast::Full, true).violations, []);
    }
    let outcomes = tell_all(setting("SEEDS").unwrap_or(80), Cast::Full);
    for promise in PROMISES {
        let checks: usize = outcomes.iter().filter_map(|(_, outcome)| outcome.checks.get(&promise)).sum();
        println!(
            "{promise:?}: {checks} checks, broken in {} of {} seeds",
            seeds_breaking(&outcomes, promise),
            outcomes.len()
        );
        assert!(checks > 0, "nothing put {promise:?} to the test");
    }
    let broken =
        outcomes.iter().filter_map(|(seed, outcome)| Some(format!("SEED={seed} {:?}", outcome.violations.first()?)));
    let broken: Vec<_> = broken.take(8).collect();
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_plain_recipe_breaks_them_on_the_same_seeds() {
    let [plain, ours] = [Cast::Plain, Cast::Basic].map(|cast| tell_all(setting("SEEDS").unwrap_or(30), cast));
    for promise in [Promise::Whole, Promise::Linked, Promise::Timely, Promise::Kept] {
        let [plain, ours] = [&plain, &ours].map(|outcomes| seeds_breaking(outcomes, promise));
        println!("{promise:?}: broken by the plain recipe in {plain} seeds, and by newsstand in {ours}");
        assert!(plain > 0 && ours == 0);
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(tell(7, Cast::Full, false), tell(7, Cast::Full, false));
    assert_ne!(tell(7, Cast::Full, false), tell(8, Cast::Full, false));
}
