//! The command-line tool. It knows the Worker only through the API in `docs/api.md`.
//!
//! A command returns a [`report::Report`] or an error and prints neither, so `--json` and the exit status mean the
//! same for all. Dependencies point one way: `commands` → `local` → `client` → `output`.

mod build_id;
mod client;
mod commands;
mod json;
mod local;
mod output;
mod problem;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};
use client::api::Api;
use commands::Command;
use local::project::Project;
use output::report::{self, Style};
use std::process::ExitCode;

const AFTER_HELP: &str = "\
Examples:
  export NEWSSTAND_URL=https://example.com NEWSSTAND_TOKEN=...
  newsstand publish dist
  newsstand releases
  newsstand rollback 6

The npm package adds `init`, `dev` and `deploy`, which run the Worker itself.

Exit status: 0 done, 1 failed, 2 bad arguments, 3 ran but left something to do.";

/// Publishes to a newsstand Worker, and manages its releases, settings, flags and sessions
#[derive(Parser)]
#[command(name = "newsstand", after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The site's address, such as https://example.com [default: the url in newsstand.toml]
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

/// The site at `url`, or else at the address in `newsstand.toml`.
fn connect(url: Option<&str>, token: Option<&str>) -> Result<Api> {
    match url.filter(|url| !url.trim().is_empty()) {
        Some(url) => Api::new(Some(url), token),
        None => Api::new(Project::find()?.url.as_deref(), token),
    }
}

fn grammar() -> clap::Command {
    Arguments::command().version(build_id::get())
}

/// Runs the command in the process's arguments. `build` is the id of the sources that the tool was built from.
pub fn run(build: &'static str) -> ExitCode {
    build_id::set(build);
    let arguments = Arguments::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    let Arguments { command, url, token, json } = arguments;
    let outcome = command.run(|| connect(url.as_deref(), token.as_deref()), grammar);
    let style = if json { Style::Json } else { Style::Text };
    outcome.and_then(|report| report.print(style)).unwrap_or_else(|error| report::failure(&error, style))
}

#[test]
fn the_arguments_are_consistent() {
    Arguments::command().debug_assert();
}
