//! `settings` and `config`. JSON is sent as it was written, so the Worker's line numbers are the file's.

mod yaml;

use super::note::{self, NoteOptions};
use crate::client::api::{Api, Body, Headers, Reply, with_note};
use crate::json::{Json, Object};
use crate::local::disk;
use crate::output::report::{Report, table};
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Context, Result, ensure};
use indicatif::HumanBytes;
use newsstand_model::api::Note;
use newsstand_model::api::documents::{ConfigHistory, KeptDocument, SettingsHistory};
use newsstand_model::api::releases::Rollback;
use newsstand_model::limits::FILE_BYTES;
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
                api.require_format_2("Earlier settings")?;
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
    let text = read(file)?;
    let reply = store(api, &with_note(route, &note.resolve(api, Some(file))?), &text, None)
        .map_err(|error| if converter(file).is_some() { Problem::in_converted_json(error) } else { error })
        .with_context(|| file.display().to_string())?;
    reply.report(format!("Saved the {route}."))
}

/// The parser for a file whose extension says that it is not JSON.
fn converter(file: &Path) -> Option<fn(&str) -> Result<Json>> {
    match file.extension()?.to_ascii_lowercase().to_str()? {
        "toml" => Some(|text| Ok(toml::Value::Table(text.parse()?).into())),
        "yaml" | "yml" => Some(yaml::parse),
        _ => None,
    }
}

/// A file as the text of a JSON object.
pub fn read(file: &Path) -> Result<String> {
    let text = disk::read_text(file, FILE_BYTES)?;
    if let Some(convert) = converter(file) {
        // An empty file is most often a failed copy, and as settings it would make every private route public.
        ensure!(!text.trim().is_empty(), "{} is empty. To clear everything, give the JSON {{}}.", file.display());
        let json = convert(&text).with_context(|| file.display().to_string())?;
        return Ok(serde_json::to_string_pretty(&json)?);
    }
    serde_json::from_str::<Object>(&text).with_context(|| format!("{} is not a JSON object", file.display()))?;
    Ok(text)
}

/// Replaces the document at `route`: with an `etag`, only if it is still the one that had it.
pub fn store(api: &Api, route: &str, text: &str, etag: Option<String>) -> Result<Reply> {
    let mut headers = Headers::from([("content-type".into(), "application/json".into())]);
    headers.extend(etag.map(|etag| ("if-match".into(), etag)));
    api.put(route, &headers, Body::Bytes(text.as_bytes()))
}
