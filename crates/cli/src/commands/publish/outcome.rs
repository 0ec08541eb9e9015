//! What `publish` prints when it is done.

use super::options::Options;
use crate::client::draft::Staged;
use crate::client::plan::Plan;
use crate::commands::launch::{Pending, describe_schedule};
use crate::output::report::{Report, count, excerpt, tally};
use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use newsstand_model::api::drafts::Committed;
use newsstand_model::units::ReleaseId;
use serde::Serialize;

#[derive(Default)]
pub struct Outcome {
    pub staged: Staged,
    /// The preview's link.
    pub url: Option<String>,
    pub committed: Option<Committed>,
}

#[derive(Serialize)]
struct Summary<'a> {
    release: Option<ReleaseId>,
    #[serde(flatten)]
    pending: Option<Pending<'a>>,
    uploaded: usize,
    writes: usize,
    #[serde(flatten)]
    plan: &'a Plan,
    skipped: &'a [String],
}

impl Outcome {
    pub fn report(&self, options: &Options, skipped: &[String]) -> Result<Report> {
        let plan = &self.staged.plan;
        let marked = [('-', &plan.removed), ('~', &plan.changed), ('+', &plan.added)];
        let mut lines =
            excerpt(marked.iter().flat_map(|(mark, paths)| paths.iter().map(move |path| format!("{mark} {path}"))));
        lines.extend(excerpt(skipped.iter().map(|name| format!("skipped {name}"))));
        lines.push(self.verdict(options));

        let is_pending = self.release().is_none() && (self.committed.is_some() || self.url.is_some());
        let summary = Summary {
            release: self.release(),
            pending: is_pending.then(|| Pending::new(&self.staged.id, self.url.as_deref(), self.committed.as_ref())),
            uploaded: self.staged.uploaded_files,
            writes: self.writes(),
            plan,
            skipped,
        };
        Ok(Report::new(summary, lines.join("\n"))?.unfinished_unless(self.staged.is_complete()))
    }

    /// The live release, if the draft was committed at once.
    fn release(&self) -> Option<ReleaseId> {
        self.committed.as_ref().filter(|committed| committed.at.is_none()).map(|committed| committed.release)
    }

    fn writes(&self) -> usize {
        if self.committed.is_some() { self.staged.plan.writes_needed } else { self.staged.upload_writes }
    }

    fn verdict(&self, options: &Options) -> String {
        let plan = &self.staged.plan;
        let changes = tally(plan.counts);
        if options.dry_run {
            let cost =
                plan.shortfall().unwrap_or_else(|| format!("It needs {}.", count(plan.writes_needed, "KV write")));
            return format!("Dry run: {changes}, {} to upload. {cost}", count(plan.missing.len(), "file"));
        }
        if !self.staged.is_complete() {
            return self.staged.postponed();
        }
        let writes = self.writes();
        let name = options.preview.as_deref().unwrap_or(&self.staged.id);
        let schedule = self.committed.as_ref().and_then(|committed| describe_schedule(committed, name));
        let headline = match (self.release(), schedule) {
            (Some(release), _) if writes == 0 => return format!("Nothing changed. Release {release} is live."),
            (Some(release), _) => format!("Published release {release}: {changes}."),
            (None, Some(schedule)) => schedule,
            (None, None) => format!("Made the preview {name}: {changes}. `newsstand promote {name}` makes it live."),
        };
        let left =
            plan.writes_left.map(|left| format!("; {} left today", HumanCount(left.saturating_sub(writes) as u64)));
        format!(
            "{headline}\nUploaded {} ({}) and spent {}{}.{}",
            count(self.staged.uploaded_files, "file"),
            HumanBytes(self.staged.uploaded_bytes),
            count(writes, "KV write"),
            left.unwrap_or_default(),
            self.url.as_ref().map(|url| format!("\n{url}")).unwrap_or_default(),
        )
    }
}
