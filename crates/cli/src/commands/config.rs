//! `config`: the whole document that holds the flags, and its history.

use super::document::{history_table, replace, show};
use super::note::NoteOptions;
use crate::client::api::Api;
use crate::output::report::Report;
use anyhow::Result;
use newsstand_model::api::Note;
use newsstand_model::api::documents::ConfigHistory;
use newsstand_model::api::releases::Rollback;
use newsstand_model::units::Revision;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Config {
    /// Print the config
    Get {
        /// Print this earlier one instead
        revision: Option<u64>,
    },
    /// Replace the config
    Set {
        /// A JSON, .yaml or .toml file, or - for JSON on standard input
        file: PathBuf,
        #[command(flatten)]
        note: NoteOptions,
    },
    /// List the earlier configs
    History,
    /// Make an earlier config the live one
    Restore {
        /// A number from `newsstand config history`
        revision: u64,
        #[command(flatten)]
        note: NoteOptions,
    },
}

impl Config {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self {
            Self::Get { revision: None } => show(api, "config"),
            Self::Get { revision: Some(revision) } => show(api, &format!("config/{revision}")),
            Self::Set { file, note } => replace(api, "config", &file, &note),
            Self::History => {
                let reply = api.get("config/history")?;
                reply.report(history_table(&reply.parse::<ConfigHistory>()?.configs))
            }
            Self::Restore { revision, note } => {
                let Note { message, author } = note.resolve(api, None)?;
                let request = Rollback { config: Some(Revision(revision)), message, author, ..Rollback::default() };
                api.post("rollback", &request)?.report(format!("Restored the config of revision {revision}."))
            }
        }
    }
}
