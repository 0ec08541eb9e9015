//! `status`. An unhealthy Worker gives exit status 3, so the command serves as a monitor's check.

use crate::client::api::Api;
use crate::output::report::Report;
use anyhow::Result;
use indicatif::HumanCount;
use serde::Deserialize;

#[derive(Deserialize)]
struct Status {
    build: String,
    healthy: bool,
    plan: String,
    release: u64,
    files: u64,
    writes_left: Option<u64>,
    window_s: Option<u64>,
    pending_writes: Vec<Pending>,
    pending_purges: Vec<Pending>,
    missing_secrets: Vec<String>,
}

#[derive(Deserialize)]
struct Pending {
    #[serde(alias = "key")]
    target: String,
    failures: u64,
    error: Option<String>,
    retry_in_s: u64,
}

impl Pending {
    fn describe(&self) -> String {
        let failure = self.error.as_ref().map(|error| format!(", after failure {}: {error}", self.failures));
        format!("{} in {} s{}", self.target, self.retry_in_s, failure.unwrap_or_default())
    }
}

pub fn run(api: &Api) -> Result<Report> {
    let reply = api.get("status")?;
    let status: Status = reply.parse()?;
    let mut rows = vec![
        ("Health", if status.healthy { "healthy" } else { "not healthy" }.into()),
        ("Build", status.build),
        ("Plan", status.plan),
        ("Release", status.release.to_string()),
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
    rows.extend(status.pending_writes.iter().map(|write| ("Next write", write.describe())));
    rows.extend(status.pending_purges.iter().map(|purge| ("Next purge", purge.describe())));
    rows.extend(status.missing_secrets.into_iter().map(|name| ("Missing secret", name)));
    let lines: Vec<_> = rows.iter().map(|(label, value)| format!("{label:16}{value}")).collect();
    Ok(reply.report(lines.join("\n"))?.finished(status.healthy))
}
