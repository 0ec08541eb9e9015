//! The subcommands. To add one, give it a module, a variant of [`Command`] and a line in [`Command::run`].

mod address;
mod audit;
mod config;
mod diff;
mod doctor;
mod document;
mod drafts;
mod export;
mod files;
mod flag;
mod history;
mod import;
mod launch;
mod note;
mod promote;
mod publish;
mod purge;
mod put;
mod releases;
mod repair;
mod review;
mod session;
mod settings;
mod status;
mod takedown;
mod token;
mod usage;

use crate::output::report::Report;
use crate::target::Target;
use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Command {
    /// Publish a folder as one release, preview it, or schedule it
    Publish(publish::Publish),
    /// Make a preview or another draft live, now or at a later time
    Promote(promote::Promote),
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
    /// Compare two releases, or a draft with the live site
    Diff(diff::Diff),
    /// Bring back an earlier release or some of its files, or an earlier version of a versioned value
    Rollback(releases::Rollback),
    /// Make a path answer 410 everywhere, whatever is published, previewed or scheduled
    Takedown(takedown::Takedown),
    /// Drop pages from the origin cache
    Purge(purge::Purge),
    /// Show, compare, replace or restore the settings
    #[command(subcommand)]
    Settings(settings::Settings),
    /// Show, replace or restore the config
    #[command(subcommand)]
    Config(config::Config),
    /// List, change, remove or evaluate flags
    #[command(subcommand)]
    Flag(flag::Flag),
    /// Log a visitor in or out, or list the sessions
    #[command(subcommand)]
    Session(session::Session),
    /// Make, list or revoke named tokens
    #[command(subcommand)]
    Token(token::Token),
    /// List the changes of the last 90 days, with the token that made each
    Audit(audit::Audit),
    /// Show the Worker's health, and whether the last change holds everywhere
    Status(status::Status),
    /// Check a deployment with a few test writes, and say how to fix what fails
    Doctor(doctor::Doctor),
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
    /// `grammar` describes all of the tool's arguments.
    pub fn run(self, target: &Target, grammar: fn() -> clap::Command) -> Result<Report> {
        match self {
            Command::Publish(command) => command.run(&target.connect()?, target),
            Command::Put(command) => command.run(&target.connect()?),
            Command::Promote(command) => command.run(&target.connect()?, &target.project()?),
            Command::Drafts(command) => command.run(&target.connect()?),
            Command::Get(command) => command.run(&target.connect()?),
            Command::Log(command) => command.run(&target.connect()?),
            Command::Diff(command) => command.run(&target.connect()?, target),
            Command::Rm(command) => command.run(&target.connect()?),
            Command::Ls(command) => command.run(&target.connect()?),
            Command::Releases(command) => command.run(&target.connect()?),
            Command::Rollback(command) => command.run(&target.connect()?),
            Command::Takedown(command) => command.run(&target.connect()?),
            Command::Token(command) => command.run(&target.connect()?),
            Command::Audit(command) => command.run(&target.connect()?),
            Command::Purge(command) => command.run(&target.connect()?),
            Command::Settings(command) => command.run(&target.connect()?, target),
            Command::Config(command) => command.run(&target.connect()?),
            Command::Flag(command) => command.run(&target.connect()?),
            Command::Session(command) => command.run(&target.connect()?),
            Command::Status(command) => command.run(&target.connect()?),
            Command::Doctor(command) => command.run(&target.connect()?),
            Command::Usage => usage::run(&target.connect()?),
            Command::Export(command) => command.run(&target.connect()?),
            Command::Import(command) => command.run(&target.connect()?),
            Command::Repair(command) => command.run(&target.connect()?),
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
