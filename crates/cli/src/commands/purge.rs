//! `purge`: all that one command names goes in one request, which is one KV write.

use crate::client::api::Api;
use crate::output::report::Report;
use anyhow::Result;
use newsstand_model::api::purge::{PurgeRequest, Purged};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("pages").required(true).multiple(true))]
pub struct Purge {
    /// Purge these paths, with all their queries and variants
    #[arg(value_name = "PATH", group = "pages")]
    paths: Vec<String>,
    /// Purge every path that starts with this. May be repeated
    #[arg(long = "prefix", value_name = "PREFIX", group = "pages")]
    prefixes: Vec<String>,
    /// Purge every page with this tag in its Surrogate-Key. May be repeated
    #[arg(long = "tag", value_name = "TAG", group = "pages")]
    tags: Vec<String>,
    /// Purge every page
    #[arg(long, group = "pages")]
    everything: bool,
    /// Limit --tag and --everything to the pages of this origin, where routes have several
    #[arg(long, value_name = "URL")]
    origin: Option<String>,
    /// Let the old page be served while the new one is fetched, or if the origin fails
    #[arg(long)]
    soft: bool,
}

impl Purge {
    pub fn run(self, api: &Api) -> Result<Report> {
        let Self { paths, prefixes, tags, everything, origin, soft } = self;
        let reply = api.post_quietly("purge", &PurgeRequest { paths, prefixes, tags, everything, origin, soft })?;
        let Purged { warnings, .. } = reply.parse()?;
        let warnings: String = warnings.iter().map(|warning| format!("\nWarning: {warning}")).collect();
        reply.report(format!("Purged. `newsstand status` shows when that holds everywhere.{warnings}"))
    }
}
