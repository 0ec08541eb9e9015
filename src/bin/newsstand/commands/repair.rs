//! `repair`. Without `--apply` it only looks.

use crate::client::api::Api;
use crate::output::report::{Report, count, excerpt};
use anyhow::Result;
use serde::Deserialize;

#[derive(clap::Args)]
pub struct Repair {
    /// Delete the orphaned keys, write the index again, and have the next publish upload the missing files
    #[arg(long)]
    apply: bool,
}

#[derive(Deserialize)]
struct Findings {
    missing: Vec<Missing>,
    orphaned: Vec<String>,
    index_stale: bool,
    applied: bool,
}

#[derive(Deserialize)]
struct Missing {
    path: String,
    key: String,
}

impl Repair {
    pub fn run(self, api: &Api) -> Result<Report> {
        let reply = api.post("repair", &serde_json::json!({ "apply": self.apply }))?;
        let Findings { missing, orphaned, index_stale, applied } = reply.parse()?;
        let mut lines = Vec::new();
        if !missing.is_empty() {
            lines.push(format!("{} missing from KV:", count(missing.len(), "file")));
            lines.extend(excerpt(missing.iter().map(|file| format!("{} ({})", file.path, file.key))));
        }
        if !orphaned.is_empty() {
            lines.push(format!("{} that nothing names:", count(orphaned.len(), "orphaned key")));
            lines.extend(excerpt(orphaned));
        }
        if index_stale {
            lines.push("The index in KV is not the latest.".into());
        }
        let (verdict, finished) = match (lines.is_empty(), applied, missing.is_empty()) {
            (true, _, _) => ("The index and the namespace agree.", true),
            (false, false, _) => ("Nothing was changed. To repair this, run `newsstand repair --apply`.", false),
            (false, true, true) => ("Repaired.", true),
            (false, true, false) => ("Repaired, but for the missing files: publish them again.", false),
        };
        lines.push(verdict.into());
        Ok(reply.report(lines.join("\n"))?.finished(finished))
    }
}
