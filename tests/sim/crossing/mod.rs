//! The crossing workload: every feature on the same few paths, through the API alone, beside a model of the site that
//! knows the protection under which each body was written. A story that fails is printed with only the steps it needs.

mod audience;
mod audit;
mod backend;
mod change;
mod drafts;
mod draw;
mod editor;
mod files;
mod reports;
mod run;
mod site;
mod storage;
mod tokens;
mod visits;

use crate::oracle::Promise;
use crate::seeds::{self, Outcome, Trace};
use crate::world::World;
use draw::Dice;
use run::{Run, Step};

const STEPS: usize = 40;

/// Plays `script`, or else draws steps as it goes. It stops at the first broken promise, and gives the steps it took.
fn tell(seed: u64, script: Option<Vec<Step>>, trace: Trace) -> (Outcome, Vec<Step>) {
    World::run(seed, async move |world| {
        world.tracing.set(trace == Trace::On);
        let mut run = Run::begin(world.clone()).await;
        let mut dice = Dice::new(seed);
        let mut taken = Vec::new();
        while taken.len() < script.as_ref().map_or(STEPS, Vec::len) && !run.is_over() {
            let step = match &script {
                Some(script) => script[taken.len()].clone(),
                None => Step { label: taken.len(), seed: dice.seed(), action: dice.next(&run.site, world.now()) },
            };
            run.play(&step).await;
            taken.push(step);
        }
        if !run.is_over() {
            run.end(STEPS).await;
        }
        (run.oracle.outcome(), taken)
    })
}

/// Leaves out each step without which the same promise is still broken.
fn shorten(seed: u64, mut steps: Vec<Step>, promise: Promise) -> Vec<Step> {
    loop {
        let length = steps.len();
        for left_out in (0..length).rev() {
            let shorter = steps.iter().enumerate().filter(|(n, _)| *n != left_out).map(|(_, step)| step.clone());
            let (outcome, taken) = tell(seed, Some(shorter.collect()), Trace::Off);
            if outcome.violations.first().is_some_and(|(broken, _)| *broken == promise) {
                steps = taken;
            }
        }
        if steps.len() == length {
            return steps;
        }
    }
}

#[test]
fn features_cross_safely() {
    if let Some(seed) = seeds::setting("SEED") {
        let (outcome, steps) = tell(seed, None, Trace::Off);
        let shortest = outcome.violations.first().map(|(promise, _)| shorten(seed, steps, *promise));
        let (outcome, steps) = tell(seed, shortest, Trace::On);
        println!("The steps:");
        for Step { label, action, .. } in steps {
            println!("{label:>4}  {action:?}");
        }
        return assert_eq!(outcome.violations.first(), None);
    }
    let outcomes = seeds::on_every_core(100, |seed| tell(seed, None, Trace::Off).0);
    seeds::assert_kept(&outcomes, &[Promise::Whole, Promise::Timely, Promise::Kept, Promise::Private]);
}
