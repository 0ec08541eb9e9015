//! The subcommands. To add one, give it a module, a variant of [`Command`] and a line in [`Command::run`].

mod doctor;
mod document;
mod drafts;
mod export;
mod files;
mod flag;
mod history;
mod import;
mod note;
mod project;
mod publish;
mod publish_warnings;
mod purge;
mod put;
mod releases;
mod repair;
mod session;
mod status;
mod usage;
mod watch;

use crate::client::api::Api;
use crate::output::report::Report;
use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Publish a folder as one release, preview it, or schedule it
    Publish(project::PublishProject),
    /// Make a preview or another draft live, now or at a later time
    Promote(drafts::Promote),
    /// List or discard the previews and scheduled releases
    Drafts(drafts::Drafts),
    /// Publish one file, or a versioned value
    Put(put::Put),
    /// Print a file, as it is or as it was
    Get(history::Get),
    /// Delete a file, or a versioned value
    Rm(files::Remove),
    /// List the live files, or the versioned values
    Ls(files::List),
    /// List the releases, or what one of them changed
    Releases(releases::Releases),
    /// List the releases that changed one file
    Log(history::Log),
    /// Compare two releases, or one file in them
    Diff(history::Diff),
    /// Bring back an earlier release or some of its files, or an earlier version of a versioned value
    Rollback(releases::Rollback),
    /// Drop pages from the origin cache
    Purge(purge::Purge),
    /// Show or replace the settings
    #[command(subcommand)]
    Settings(document::Settings),
    /// Show, replace or restore the config
    #[command(subcommand)]
    Config(document::Config),
    /// List, change, remove or evaluate flags
    #[command(subcommand)]
    Flag(flag::Flag),
    /// Log a visitor in or out, or list the sessions
    #[command(subcommand)]
    Session(session::Session),
    /// Show the Worker's health, and whether the last change holds everywhere
    Status(status::Status),
    /// Check a deployment with a few test writes, and say how to fix what fails
    Doctor,
    /// Show KV use against the quotas
    Usage,
    /// Save all that is live to a folder
    Export(export::Export),
    /// Restore an export to an empty deployment, or over a live one
    Import(import::Import),
    /// Compare the index with the keys that are really in KV
    Repair(repair::Repair),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// `api` connects to the site, for the commands that need one. `grammar` describes all of the tool's arguments.
    pub fn run(self, api: impl Fn() -> Result<Api>, grammar: fn() -> clap::Command) -> Result<Report> {
        match self {
            Command::Publish(command) => command.run(&api()?),
            Command::Put(command) => command.run(&api()?),
            Command::Promote(command) => command.run(&api()?),
            Command::Drafts(command) => command.run(&api()?),
            Command::Get(command) => command.run(&api()?),
            Command::Log(command) => command.run(&api()?),
            Command::Diff(command) => command.run(&api()?),
            Command::Rm(command) => command.run(&api()?),
            Command::Ls(command) => command.run(&api()?),
            Command::Releases(command) => command.run(&api()?),
            Command::Rollback(command) => command.run(&api()?),
            Command::Purge(command) => command.run(&api()?),
            Command::Settings(command) => command.run(&api()?),
            Command::Config(command) => command.run(&api()?),
            Command::Flag(command) => command.run(&api()?),
            Command::Session(command) => command.run(&api()?),
            Command::Status(command) => command.run(&api()?),
            Command::Doctor => doctor::run(&api()?),
            Command::Usage => usage::run(&api()?),
            Command::Export(command) => command.run(&api()?),
            Command::Import(command) => command.run(&api()?),
            Command::Repair(command) => command.run(&api()?),
            Command::Completions { shell } => completions(shell, grammar()),
        }
    }
}

fn completions(shell: clap_complete::Shell, mut grammar: clap::Command) -> Result<Report> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar, "newsstand", &mut script);
    let script = String::from_utf8(script)?;
    Report::new(serde_json::json!({ "script": script }), script.trim_end())
}
