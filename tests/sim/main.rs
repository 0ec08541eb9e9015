//! A deterministic simulator: the real core and the real SQL, over a KV that lags and fails, in virtual time.
//! See CONTRIBUTING.md. `SEEDS=<count>` runs more seeds, `FROM=<number>` sets the first, and `SEED=<number>` replays
//! one with a trace.

mod accounts;
mod bounded;
mod bytes;
mod client;
mod conformance;
mod crossing;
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
mod seeds;
mod sql;
mod storm;
mod story;
mod visitors;
mod weather;
mod world;

use oracle::{PROMISES, Promise};
use seeds::{Trace, setting};
use story::{Cast, tell};

#[test]
fn the_promises_hold() {
    if let Some(seed) = setting("SEED") {
        return assert_eq!(tell(seed, Cast::Full, Trace::On).violations, []);
    }
    seeds::assert_kept(&seeds::on_every_core(240, |seed| tell(seed, Cast::Full, Trace::Off)), &PROMISES);
}

#[test]
fn the_plain_recipe_breaks_them_on_the_same_seeds() {
    let plain = seeds::on_every_core(30, |seed| tell(seed, Cast::Plain, Trace::Off));
    let ours = seeds::on_every_core(30, |seed| tell(seed, Cast::Basic, Trace::Off));
    for promise in [Promise::Whole, Promise::Linked, Promise::Timely, Promise::Kept] {
        let [plain, ours] = [&plain, &ours].map(|outcomes| seeds::count_breaking(outcomes, promise));
        println!("{promise:?}: broken by the plain recipe in {plain} seeds, and by newsstand in {ours}");
        assert!(plain > 0 && ours == 0);
    }
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(tell(7, Cast::Full, Trace::Off), tell(7, Cast::Full, Trace::Off));
    assert_ne!(tell(7, Cast::Full, Trace::Off), tell(8, Cast::Full, Trace::Off));
}
