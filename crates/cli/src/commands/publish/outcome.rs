//! What `publish` prints when it is done.

use super::options::Options;
use super::settings::Change;
use crate::client::draft::Staged;
use crate::client::plan::Plan;
use crate::commands::launch::{Pending, counts, describe_dropped_assets, describe_schedule};
use crate::output::report::{Report, count, excerpt, tally};
use crate::output::terminal;
use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use newsstand_model::api::drafts::Committed;
use newsstand_model::units::ReleaseId;
use serde::Serialize;

#[derive(Default)]
pub struct Outcome<'a> {
    pub staged: Staged<'a>,
    /// The preview's link.
    pub url: Option<String>,
    pub committed: Option<Committed>,
    pub settings: Option<Change>,
}

#[derive(Serialize)]
struct Summary<'a> {
    release: Option<ReleaseId>,
    #[serde(flatten)]
    pending: Option<Pending<'a>>,
    uploaded: usize,
    writes: usize,
    #[serde(flatten)]
    plan: &'a Plan<'a>,
    skipped: &'a [String],
    /// The settings that were changed, or that a dry run would change.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    settings: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
}

impl Outcome<'_> {
    pub fn report(&self, options: &Options, skipped: &[String]) -> Result<Report> {
        let settings = self.settings.as_ref().filter(|_| options.dry_run || self.committed.is_some());
        if let Some(Change { description, .. }) = settings {
            let heading = if options.dry_run { "This would change the settings:" } else { "Saved the settings." };
            terminal::tell(&format!("{heading}\n{}", description.join("\n")));
        }

        let plan = &self.staged.plan;
        let removed = plan.removed.iter().map(String::as_str).collect();
        let marked = [('-', &removed), ('~', &plan.changed), ('+', &plan.added)];
        let mut lines =
            excerpt(marked.iter().flat_map(|(mark, paths)| paths.iter().map(move |path| format!("{mark} {path}"))));
        lines.extend(excerpt(skipped.iter().map(|name| format!("skipped {name}"))));
        if options.commits() && self.staged.is_complete() && !options.launch.withdraw_assets && !options.watch {
            lines.extend(describe_dropped_assets(&plan.removed));
        }
        lines.push(self.verdict(options));

        let is_pending = self.release().is_none() && (self.committed.is_some() || self.url.is_some());
        let summary = Summary {
            release: self.release(),
            pending: is_pending.then(|| Pending::new(&self.staged.id, self.url.as_deref(), self.committed.as_ref())),
            uploaded: self.staged.uploaded_files,
            writes: self.writes(),
            plan,
            skipped,
            settings: settings.map_or(&[], |change| &change.names),
            warnings: self.committed.as_ref().map_or(&[], |committed| &committed.warnings),
        };
        Ok(Report::new(summary, lines.join("\n"))?.unfinished_unless(self.staged.is_complete()))
    }

    /// The live release, if the draft was committed at once.
    fn release(&self) -> Option<ReleaseId> {
        self.committed.as_ref().filter(|committed| committed.at.is_none()).map(|committed| committed.release)
    }

    fn writes(&self) -> usize {
        match (&self.committed, &self.settings) {
            (None, _) => self.staged.upload_writes,
            (Some(_), None) => self.staged.plan.writes_needed,
            // The settings are in the index, which is then written even if no file changed.
            (Some(_), Some(_)) => self.staged.plan.writes_needed.max(1),
        }
    }

    fn verdict(&self, options: &Options) -> String {
        let plan = &self.staged.plan;
        // With `keep_newer`, a commit may change less than the plan said.
        let changes = tally(self.committed.as_ref().map_or(plan.counts, counts));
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
            (Some(release), _) if plan.counts.total() == 0 && self.settings.is_some() => {
                return format!("No file changed. Release {release} is live.");
            }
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
