//! What a draft would change, and what that costs.

use super::upload::Files;
use crate::output::report::count;
use anyhow::{Context, Result};
use indicatif::HumanCount;
use newsstand_model::api::drafts::DraftPlan;
use newsstand_model::api::releases::Counts;
use serde::Serialize;

/// The paths that the draft has are borrowed from its list, since there may be a million.
#[derive(Default, Serialize)]
pub struct Plan<'a> {
    pub added: Vec<&'a str>,
    pub changed: Vec<&'a str>,
    pub removed: Vec<String>,
    pub missing: Vec<&'a str>,
    pub writes_needed: usize,
    pub writes_left: Option<usize>,
    #[serde(skip)]
    pub counts: Counts,
    /// Some of the paths that the draft's routes protect, and the site's settings do not.
    #[serde(skip)]
    pub unprotected: Vec<String>,
}

impl<'a> Plan<'a> {
    /// Takes in the Worker's answer to one part.
    pub fn extend(&mut self, answer: &mut DraftPlan, files: &'a Files) -> Result<()> {
        self.counts.added += answer.added.len() as u64;
        self.counts.changed += answer.changed.len() as u64;
        self.counts.removed += answer.counts.removed.max(answer.removed.len() as u64);
        self.removed.append(&mut answer.removed);
        self.unprotected.append(&mut answer.unprotected);
        let lists = [
            (&mut self.added, &answer.added),
            (&mut self.changed, &answer.changed),
            (&mut self.missing, &answer.missing),
        ];
        for (list, paths) in lists {
            for path in paths {
                list.push(&files.get(path).with_context(|| format!("{path} is not in the draft."))?.path);
            }
        }
        Ok(())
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
