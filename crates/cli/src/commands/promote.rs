//! `promote`: makes a draft live, now or at a later time.

use super::launch::{LaunchOptions, counts, describe_assets_dropped_by, describe_schedule};
use super::review::Review;
use crate::client::api::Api;
use crate::client::{draft, history, review};
use crate::local::project::Project;
use crate::output::report::{Report, count, tally};
use crate::output::{terminal, time};
use anyhow::Result;
use newsstand_model::api::drafts::{Commit, Committed, DraftReview};
use newsstand_model::units::Seconds;

#[derive(clap::Args)]
pub struct Promote {
    /// The name that `publish --preview` was given, or an id from `newsstand drafts`
    draft: String,
    /// Go live at this time instead of now, such as 2030-01-31T09:00+01:00, or "2030-01-31 09:00" in local time
    #[arg(long, value_name = "TIME", value_parser = time::parse_schedule)]
    at: Option<Seconds>,
    /// Show what would change and what would be undone, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    launch: LaunchOptions,
}

impl Promote {
    pub fn run(mut self, api: &Api, project: &Project) -> Result<Report> {
        if project.keep_newer {
            self.launch.keep_newer_by_default();
        }
        let found = review::find(api, &self.draft)?;
        let mut request = self.launch.request(api, self.at)?;
        if self.dry_run {
            return forecast(api, &review::fetch(api, &found.draft)?, &request);
        }
        if !self.launch.yes && terminal::is_attended() && api.format()? >= 3 {
            let draft = review::fetch(api, &found.draft)?;
            let review = Review::new(&draft, &request);
            review.confirm_losses(&mut request)?;
            review.confirm_removals()?;
        }

        let reply = draft::commit(api, &found.draft, &request)?;
        let committed: Committed = reply.parse()?;
        if let Some(schedule) = describe_schedule(&committed, &self.draft) {
            return reply.report(schedule);
        }
        let release = committed.release;
        let mut lines = vec![match counts(&committed) {
            counts if counts.total() == 0 => format!("Nothing changed. Release {release} is live."),
            counts => format!("Published {} as release {release}: {}.", self.draft, tally(counts)),
        }];
        lines.extend(found.at.map(|at| format!("It is no longer scheduled for {}.", time::local_and_utc(at))));
        if committed.removed > 0 && request.keep_assets.or(found.keep_assets) != Some(false) {
            lines.extend(describe_assets_dropped_by(api, release));
        }
        reply.report(lines.join("\n"))
    }
}

/// The report of a dry run, which is unfinished if the commit would be refused.
fn forecast(api: &Api, draft: &DraftReview, request: &Commit) -> Result<Report> {
    let review = Review::new(draft, request);
    let lost = review.lost().len();
    let mut refusals = Vec::new();
    if review.keeps_newer && lost > 0 && !request.overwrite {
        let conflicts = count(lost, "conflict");
        refusals.push(format!("It would be refused, for {conflicts}. With --overwrite, the draft wins."));
    }
    if !draft.withheld.is_empty() && !request.force {
        let files = count(draft.withheld.len(), "file");
        refusals.push(format!("It would be refused, because {files} would lose protection. --force allows that."));
    }
    if let Some(seen) = request.if_release {
        let mut releases = history::releases(api)?.releases.into_iter();
        if let Some(newer) = releases.find(|it| it.source == draft.draft.source && it.release > seen) {
            refusals.push(format!("It would be refused, because release {} is newer than {seen}.", newer.release));
        }
    }

    let mut lines = Vec::new();
    if !review.effects.is_empty() {
        lines.push(review.table());
    }
    lines.push(format!("Dry run: {}.", tally(review.counts())));
    if lost > 0 && !review.keeps_newer {
        lines.push(format!("It would undo newer work in {}. See --keep-newer.", count(lost, "file")));
    }
    let would_succeed = refusals.is_empty();
    lines.extend(refusals);
    Ok(Report::new(draft, lines.join("\n"))?.unfinished_unless(would_succeed))
}
