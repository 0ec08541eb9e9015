//! The command-line tool. It knows the Worker only through the API in `docs/api.md`.
//!
//! A command returns a [`Report`] or an error and prints neither, so `--json` and the exit status mean the same for all.

mod api;
mod archive;
mod definition;
mod document;
mod draft;
mod export;
mod files;
mod flag;
mod folder;
mod import;
mod json;
mod live;
mod local;
mod problem;
mod publish;
mod purge;
mod releases;
mod repair;
mod report;
mod session;
mod site;
mod status;
mod time;
mod transfer;
mod usage;

use anyhow::Result;
use api::Api;
use clap::{CommandFactory, Parser, Subcommand};
use report::Report;
use std::process::ExitCode;

const AFTER_HELP: &str = "\
Examples:
  export NEWSSTAND_URL=https://example.com NEWSSTAND_TOKEN=...
  newsstand publish dist
  newsstand releases
  newsstand rollback 6

Exit status: 0 done, 1 failed, 2 bad arguments, 3 ran but left something to do.";

/// Publishes to a newsstand Worker, and manages its releases, settings, flags and sessions
#[derive(Parser)]
#[command(name = "newsstand", version = newsstand::BUILD, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The site's address, such as https://example.com
    #[arg(long, global = true, help_heading = "Global options", env = "NEWSSTAND_URL", hide_env_values = true)]
    url: Option<String>,
    /// The Worker's ADMIN_TOKEN, PUBLISH_TOKEN or APP_TOKEN
    #[arg(long, global = true, help_heading = "Global options", env = "NEWSSTAND_TOKEN", hide_env_values = true)]
    #[arg(allow_hyphen_values = true)]
    token: Option<String>,
    /// Print the result, or the error, as one JSON document
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Publish a folder as one release
    Publish(publish::Publish),
    /// Publish one file, or a versioned value
    Put(files::Put),
    /// Delete a file, or a versioned value
    Rm(files::Remove),
    /// List the live files, or the versioned values
    Ls(files::List),
    /// List the releases, or what one of them changed
    Releases(releases::Releases),
    /// Bring back an earlier release, or an earlier version of a versioned value
    Rollback(releases::Rollback),
    /// Drop pages from the origin cache
    Purge(purge::Purge),
    /// Show or replace the settings
    #[command(subcommand)]
    Settings(document::Settings),
    /// Show, replace or restore the config
    #[command(subcommand)]
    Config(document::Config),
    /// List, change or evaluate flags
    #[command(subcommand)]
    Flag(flag::Flag),
    /// Log a visitor in or out
    #[command(subcommand)]
    Session(session::Session),
    /// Show the Worker's health, and whether the last change holds everywhere
    Status,
    /// Show KV use against the quotas
    Usage,
    /// Save all that is live to a folder
    Export(export::Export),
    /// Restore an export to an empty deployment
    Import(import::Import),
    /// Compare the index with the keys that are really in KV
    Repair(repair::Repair),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn run(Arguments { command, url, token, .. }: Arguments) -> Result<Report> {
    let api = || Api::new(url.as_deref(), token.as_deref());
    match command {
        Command::Publish(command) => command.run(&api()?),
        Command::Put(command) => command.run(&api()?),
        Command::Rm(command) => command.run(&api()?),
        Command::Ls(command) => command.run(&api()?),
        Command::Releases(command) => command.run(&api()?),
        Command::Rollback(command) => command.run(&api()?),
        Command::Purge(command) => command.run(&api()?),
        Command::Settings(command) => command.run(&api()?),
        Command::Config(command) => command.run(&api()?),
        Command::Flag(command) => command.run(&api()?),
        Command::Session(command) => command.run(&api()?),
        Command::Status => status::run(&api()?),
        Command::Usage => usage::run(&api()?),
        Command::Export(command) => command.run(&api()?),
        Command::Import(command) => command.run(&api()?),
        Command::Repair(command) => command.run(&api()?),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<Report> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "newsstand", &mut script);
    let script = String::from_utf8(script)?;
    Report::new(serde_json::json!({ "script": script }), script.trim_end())
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let json = arguments.json;
    run(arguments).and_then(|report| report.print(json)).unwrap_or_else(|error| report::failure(&error, json))
}

#[test]
fn the_arguments_are_consistent() {
    Arguments::command().debug_assert();
}
