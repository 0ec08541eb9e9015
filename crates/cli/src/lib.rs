//! The command-line tool. It knows the Worker only through the API in `docs/api.md`.
//!
//! A command returns a [`report::Report`] or an error and prints neither, so `--json` and the exit status mean the
//! same for all. Dependencies point one way: `commands` → `target` → `local` → `client` → `output`.

mod build_id;
mod client;
mod commands;
mod json;
mod local;
mod output;
mod private_routes;
mod problem;
mod target;

use clap::{CommandFactory, FromArgMatches, Parser};
use commands::Command;
use output::report::{self, Style};
use std::process::ExitCode;
use target::Target;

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
    #[command(flatten)]
    target: Target,
    /// Print the result, or the error, as one JSON document
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
}

fn grammar() -> clap::Command {
    Arguments::command().version(build_id::get())
}

/// Runs the command in the process's arguments. `build` is the id of the sources that the tool was built from.
pub fn run(build: &'static str) -> ExitCode {
    build_id::set(build);
    let arguments = Arguments::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    let Arguments { command, target, json } = arguments;
    let outcome = command.run(&target, grammar);
    let style = if json { Style::Json } else { Style::Text };
    outcome.and_then(|report| report.print(style)).unwrap_or_else(|error| report::failure(&error, style))
}

#[test]
fn the_arguments_are_consistent() {
    Arguments::command().debug_assert();
}
