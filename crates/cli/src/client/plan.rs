//! What a draft would change, and what that costs.

use crate::output::report::count;
use indicatif::HumanCount;
use newsstand_model::api::drafts::DraftPlan;
use newsstand_model::api::releases::Counts;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Plan {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub missing: Vec<String>,
    pub writes_needed: usize,
    pub writes_left: Option<usize>,
    #[serde(skip)]
    pub counts: Counts,
    /// Some of the paths that the draft's routes protect, and the site's settings do not.
    #[serde(skip)]
    pub unprotected: Vec<String>,
}

impl Plan {
    /// Takes in the Worker's answer to one part.
    pub fn extend(&mut self, answer: &mut DraftPlan) {
        self.counts.added += answer.added.len() as u64;
        self.counts.changed += answer.changed.len() as u64;
        self.counts.removed += answer.counts.removed.max(answer.removed.len() as u64);
        self.added.append(&mut answer.added);
        self.changed.append(&mut answer.changed);
        self.removed.append(&mut answer.removed);
        self.unprotected.append(&mut answer.unprotected);
        self.missing.append(&mut answer.missing);
    }

    /// The numbers and the choices, if today's writes are too few.
    pub fn shortfall(&self) -> Option<String> {
        let left = self.writes_left.filter(|&left| left < self.writes_needed)?;
        Some(format!(
            "This needs {}, and the free plan has {} left today. You can:\n  \
             - add --upload-what-fits, and run the same command each day until it finishes; the site changes only then\n  \
             - wait for 00:00 UTC, when the count starts again\n  \
             - move to Workers Paid, and put \"plan\": \"paid\" in the settings",
            count(self.writes_needed, "KV write"),
            HumanCount(left as u64),
        ))
    }
}
