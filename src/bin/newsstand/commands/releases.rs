//! `releases` and `rollback`. A rollback names where it goes, so running it twice goes no further back.

use crate::client::api::Api;
use crate::output::report::{Report, table};
use crate::output::time;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(clap::Args)]
pub struct Releases {
    /// Show the paths that this release changed
    release: Option<u64>,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// A number from `newsstand releases`; with --versioned, a version such as v41
    #[arg(value_name = "RELEASE", value_parser = |text: &str| text.trim_start_matches('v').parse::<u64>())]
    number: u64,
    /// Roll back this versioned value instead
    #[arg(long, value_name = "NAME")]
    versioned: Option<String>,
}

#[derive(Deserialize)]
struct History {
    releases: Vec<Release>,
}

#[derive(Serialize, Deserialize)]
struct Release {
    release: u64,
    source: String,
    date: u64,
    kind: String,
    added: usize,
    changed: usize,
    removed: usize,
    changes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    path: String,
    change: String,
}

fn overview(releases: &[Release]) -> String {
    let rows = releases.iter().map(|it| {
        let [added, changed, removed] = [it.added, it.changed, it.removed].map(|n| n.to_string());
        [it.release.to_string(), time::date(it.date), it.source.clone(), it.kind.clone(), added, changed, removed]
    });
    table(["RELEASE", "DATE", "SOURCE", "KIND", "ADDED", "CHANGED", "REMOVED"], rows)
}

impl Releases {
    pub fn run(self, api: &Api) -> Result<Report> {
        let reply = api.get("releases")?;
        let History { releases } = reply.parse()?;
        let Some(number) = self.release else { return reply.report(overview(&releases)) };

        let release = releases.iter().find(|release| release.release == number);
        let release =
            release.with_context(|| format!("Release {number} is not in the history. See `newsstand releases`."))?;
        let changes = table(["CHANGE", "PATH"], release.changes.iter().map(|it| [it.change.clone(), it.path.clone()]));
        let rest = match (release.added + release.changed + release.removed).saturating_sub(release.changes.len()) {
            0 => String::new(),
            rest => format!("\nand {rest} more"),
        };
        Report::new(release, format!("{}\n\n{changes}{rest}", overview(std::slice::from_ref(release))))
    }
}

impl Rollback {
    pub fn run(self, api: &Api) -> Result<Report> {
        #[derive(Deserialize)]
        struct Made {
            release: u64,
        }
        let number = self.number;
        if let Some(name) = self.versioned {
            let reply = api.post("rollback", &json!({ "versioned": name, "version": format!("v{number}") }))?;
            return reply.report(format!("{name} is back at v{number}."));
        }
        let reply = api.post("rollback", &json!({ "release": number }))?;
        let Made { release } = reply.parse()?;
        reply.report(format!("Rolled back to release {number}. Release {release} is live."))
    }
}
