//! `purge`: all that one command names goes in one request, which is one KV write.

use crate::client::api::Api;
use crate::output::report::Report;
use anyhow::Result;
use serde::Serialize;

#[derive(clap::Args, Serialize)]
#[command(group = clap::ArgGroup::new("pages").required(true).multiple(true))]
pub struct Purge {
    /// Purge these paths, with all their queries and variants
    #[arg(value_name = "PATH", group = "pages")]
    paths: Vec<String>,
    /// Purge every path that starts with this. May be repeated
    #[arg(long = "prefix", value_name = "PREFIX", group = "pages")]
    prefixes: Vec<String>,
    /// Purge every page with this Cache-Tag or Surrogate-Key. May be repeated
    #[arg(long = "tag", value_name = "TAG", group = "pages")]
    tags: Vec<String>,
    /// Purge every page
    #[arg(long, group = "pages")]
    everything: bool,
    /// Let the old page be served while the new one is fetched
    #[arg(long)]
    soft: bool,
}

impl Purge {
    pub fn run(self, api: &Api) -> Result<Report> {
        api.post("purge", &self)?.report("Purged. `newsstand status` shows when that holds everywhere.")
    }
}
