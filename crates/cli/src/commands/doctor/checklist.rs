//! What `doctor` has checked, and how it is printed.

use crate::output::report::{Report, count};
use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    outcome: Outcome,
    detail: String,
}

#[derive(Default, Serialize)]
pub struct Checklist {
    checks: Vec<Check>,
}

impl Checklist {
    /// Records what a check found, or its failure.
    pub fn record(&mut self, name: &'static str, result: Result<String>) {
        let outcome = if result.is_ok() { Outcome::Passed } else { Outcome::Failed };
        self.checks.push(Check { name, outcome, detail: result.unwrap_or_else(|error| format!("{error:#}")) });
    }

    pub fn has_passed(&self, name: &str) -> bool {
        self.checks.iter().any(|check| check.name == name && check.outcome == Outcome::Passed)
    }

    pub fn skip(&mut self, names: &[&'static str], reason: &str) {
        self.checks.extend(names.iter().map(|name| Check { name, outcome: Outcome::Skipped, detail: reason.into() }));
    }

    pub fn report(&self) -> Result<Report> {
        let line = |Check { name, outcome, detail }: &Check| {
            let mark = match outcome {
                Outcome::Passed => "ok",
                Outcome::Failed => "FAILED",
                Outcome::Skipped => "skipped",
            };
            format!("{mark:9}{name:16}{detail}\n")
        };
        let failures = self.checks.iter().filter(|check| check.outcome == Outcome::Failed).count();
        let verdict = if failures == 0 { "No check".into() } else { count(failures, "check") };
        let lines: String = self.checks.iter().map(line).collect();
        Ok(Report::new(self, format!("{lines}\n{verdict} failed."))?.unfinished_unless(failures == 0))
    }
}

/// The remedy for a binding that is missing.
pub fn check_binding(names: &str) -> String {
    format!("Check that the wrangler config binds {names} as `newsstand init` writes it, and deploy again")
}
