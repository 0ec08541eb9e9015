//! `settings` and `config`. JSON is sent as it was written, so the Worker's line numbers are the file's.

use super::note::{self, NoteOptions};
use crate::client::api::{Api, with_note};
use crate::client::documents::store;
use crate::local::document;
use crate::output::report::{Report, table};
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Context, Result};
use indicatif::HumanBytes;
use newsstand_model::api::Note;
use newsstand_model::api::documents::{ConfigHistory, KeptDocument, SettingsHistory};
use newsstand_model::api::releases::Rollback;
use newsstand_model::units::Revision;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Settings {
    /// Print the settings
    Get,
    /// Replace the settings
    Set {
        /// A JSON, .yaml or .toml file, or - for JSON on standard input
        file: PathBuf,
        #[command(flatten)]
        note: NoteOptions,
    },
    /// List who changed the settings, and when
    History,
}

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

impl Settings {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self {
            Self::Get => show(api, "settings"),
            Self::Set { file, note } => replace(api, "settings", &file, &note),
            Self::History => {
                api.require_format(2, "Earlier settings")?;
                let reply = api.get("settings/history")?;
                reply.report(history_table(&reply.parse::<SettingsHistory>()?.settings))
            }
        }
    }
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

fn history_table(documents: &[KeptDocument]) -> String {
    let rows = documents.iter().map(|it| {
        let [author, message] = note::cells(&it.author, &it.message);
        [it.revision.to_string(), time::date(it.date), HumanBytes(it.size).to_string(), author, message]
    });
    table(["REVISION", "DATE", "SIZE", "AUTHOR", "MESSAGE"], rows)
}

fn show(api: &Api, route: &str) -> Result<Report> {
    let reply = api.get(route)?;
    reply.report(reply.json.get())
}

fn replace(api: &Api, route: &str, file: &Path, note: &NoteOptions) -> Result<Report> {
    let text = document::read(file)?;
    let reply = store(api, &with_note(route, &note.resolve(api, Some(file))?), &text, None)
        .map_err(|error| if document::is_converted(file) { Problem::in_converted_json(error) } else { error })
        .with_context(|| file.display().to_string())?;
    reply.report(format!("Saved the {route}."))
}
