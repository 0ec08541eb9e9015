//! `status`. An unhealthy Worker gives exit status 3, so the command serves as a monitor's check.

use super::token;
use crate::client::api::Api;
use crate::output::report::Report;
use anyhow::Result;
use indicatif::HumanCount;
use newsstand_model::api::status::Status as Answer;
use newsstand_model::format::settings::Plan;
use std::time::{Duration, UNIX_EPOCH};

#[derive(clap::Args)]
pub struct Status {
    /// Also exit with status 3 on a warning, such as a quota that is forecast to run out
    #[arg(long)]
    strict: bool,
}

fn retry(target: &str, in_s: u64, failures: u32, error: Option<&str>) -> String {
    let failure = error.map(|error| format!(", after failure {failures}: {error}"));
    format!("{target} in {in_s} s{}", failure.unwrap_or_default())
}

impl Status {
    pub fn run(self, api: &Api) -> Result<Report> {
        let reply = api.get("status")?;
        let status: Answer = reply.parse()?;
        let finished = status.healthy && (status.warnings.is_empty() || !self.strict);
        let mut rows = vec![
            ("Health", if status.healthy { "healthy" } else { "not healthy" }.into()),
            ("Build", status.build),
            ("Plan", if status.plan == Plan::Free { "free" } else { "paid" }.into()),
            ("Release", status.release.0.to_string()),
            ("Files", HumanCount(status.files).to_string()),
            (
                "Last change",
                match status.window_s {
                    None => "is still being written to KV".into(),
                    Some(0) => "holds everywhere".into(),
                    Some(seconds) => format!("holds everywhere within {seconds} s"),
                },
            ),
        ];
        rows.extend(status.writes_left.map(|left| ("Writes left", format!("{} today", HumanCount(left)))));
        rows.extend(status.token.map(|grant| ("Token", token::describe(&grant))));
        for release in status.scheduled {
            let at = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(release.at.0));
            rows.push(("Scheduled", format!("{} at {at}", release.name.unwrap_or(release.draft))));
        }
        for write in &status.pending_writes {
            rows.push(("Next write", retry(&write.key, write.retry_in_s, write.failures, write.error.as_deref())));
        }
        for purge in &status.pending_purges {
            rows.push(("Next purge", retry(&purge.target, purge.retry_in_s, purge.failures, purge.error.as_deref())));
        }
        rows.extend(status.missing_secrets.into_iter().map(|name| ("Missing secret", name)));
        rows.extend(status.warnings.into_iter().map(|warning| ("Warning", warning)));
        let lines: Vec<_> = rows.iter().map(|(label, value)| format!("{label:16}{value}")).collect();
        Ok(reply.report(lines.join("\n"))?.unfinished_unless(finished))
    }
}
