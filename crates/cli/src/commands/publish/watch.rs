//! The loop of `publish --watch`. It prints each outcome itself, and ends only if the site refuses the token.

use crate::local::snapshot::Snapshot;
use crate::output::report::{self, Report, Style};
use crate::problem::Problem;
use anyhow::Result;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// The time between snapshots. A change is published once two in a row agree, so that a build can finish first.
const INTERVAL: Duration = Duration::from_millis(200);

pub fn run(snapshot: impl Fn() -> Snapshot, publish: impl Fn() -> Result<Report>) -> Result<Report> {
    let mut previous = snapshot();
    let mut published = None;
    loop {
        #[expect(clippy::disallowed_methods, reason = "the tool does not run in wasm")]
        let began = Instant::now();
        let current = snapshot();
        let scan_time = began.elapsed();
        if current == previous && published != Some(current) {
            published = Some(current);
            match publish() {
                Ok(report) => {
                    report.print(Style::Text)?;
                }
                Err(error) if is_fatal(&error) => return Err(error),
                Err(error) => {
                    report::failure(&error, Style::Text);
                    if error.downcast_ref().is_some_and(Problem::is_transient) {
                        published = None;
                    }
                }
            }
            eprintln!("{}", if published.is_some() { "Watching for changes." } else { "Trying again." });
        }
        previous = current;
        // A large folder is scanned less often, so that watching it takes at most a third of a core.
        sleep(INTERVAL.max(scan_time * 2));
    }
}

fn is_fatal(error: &anyhow::Error) -> bool {
    matches!(Problem::code_of(error), Some("unauthorized" | "forbidden" | "not-newsstand"))
}
