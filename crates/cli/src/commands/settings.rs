//! `settings`: the site's settings, their history, and how they differ from the project's.

use super::document::{history_table, replace, show};
use super::note::NoteOptions;
use crate::client::api::{Api, escape, with_note};
use crate::client::documents;
use crate::json::Object;
use crate::local::project::Project;
use crate::local::settings::ProjectSettings;
use crate::output::changes;
use crate::output::report::Report;
use crate::target::Target;
use anyhow::{Context, Result};
use newsstand_model::api::Note;
use newsstand_model::api::documents::SettingsHistory;
use newsstand_model::api::releases::Rollback;
use newsstand_model::format::index::SITE;
use newsstand_model::units::Revision;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
pub enum Settings {
    /// Print the settings
    Get {
        /// Print these earlier ones instead
        revision: Option<u64>,
    },
    /// Replace the settings
    Set {
        /// A JSON, .yaml or .toml file, or - for JSON on standard input [default: the settings in newsstand.toml]
        file: Option<PathBuf>,
        #[command(flatten)]
        note: NoteOptions,
    },
    /// List who changed the settings, and when
    History,
    /// Compare earlier settings with later ones, or with no revision, the live ones with those in newsstand.toml
    Diff {
        /// A number from `newsstand settings history`
        from: Option<u64>,
        /// The revision to compare it with [default: what is live]
        to: Option<u64>,
    },
    /// Make earlier settings the live ones
    Restore {
        /// A number from `newsstand settings history`
        revision: u64,
        #[command(flatten)]
        note: NoteOptions,
    },
}

impl Settings {
    pub fn run(self, api: &Api, target: &Target) -> Result<Report> {
        match self {
            Self::Get { revision } => show(api, &route(api, revision)?),
            Self::Set { file: Some(file), note } => replace(api, "settings", &file, &note),
            Self::Set { file: None, note } => apply_project(api, &target.project()?, &note),
            Self::History => {
                api.require_format(2, "Earlier settings")?;
                let reply = api.get("settings/history")?;
                reply.report(history_table(&reply.parse::<SettingsHistory>()?.settings))
            }
            Self::Diff { from: None, .. } => diff(&fetch(api, None)?, &of_project(&target.project()?)?),
            Self::Diff { from, to } => diff(&fetch(api, from)?, &fetch(api, to)?),
            Self::Restore { revision, note } => restore(api, revision, &note),
        }
    }
}

/// The route of an earlier revision, or of the live settings.
fn route(api: &Api, revision: Option<u64>) -> Result<String> {
    let Some(revision) = revision else { return Ok("settings".into()) };
    api.require_format(3, "Earlier settings")?;
    Ok(format!("settings/{revision}"))
}

fn fetch(api: &Api, revision: Option<u64>) -> Result<Object> {
    api.get(&route(api, revision)?)?.parse()
}

fn of_project(project: &Project) -> Result<Object> {
    let document = project.settings()?.context("There is no newsstand.toml with settings, here or above.")?;
    Ok(ProjectSettings::check(document)?.document)
}

fn under_heading(heading: &str, old: &Object, new: &Object) -> String {
    [vec![heading.into()], changes::describe(&changes::differing(old, new), old, new)].concat().join("\n")
}

fn diff(old: &Object, new: &Object) -> Result<Report> {
    let differs = changes::differing(old, new);
    let lines = changes::describe(&differs, old, new);
    let text = if lines.is_empty() { "The settings are the same.".into() } else { lines.join("\n") };
    Report::new(json!({ "differs": differs, "from": old, "to": new }), text)
}

/// As in `publish`, one source's project cannot expose the files of another.
fn apply_project(api: &Api, project: &Project, note: &NoteOptions) -> Result<Report> {
    let wanted = of_project(project)?;
    let live = fetch(api, None)?;
    let route = format!("settings?source={}", escape(project.source.as_deref().unwrap_or(SITE)));
    let route = with_note(&route, &note.resolve(api, project.file.as_deref())?);
    let reply = documents::store(api, &route, &serde_json::to_string_pretty(&wanted)?, None)?;
    reply.report(under_heading("Saved the settings.", &live, &wanted))
}

fn restore(api: &Api, revision: u64, note: &NoteOptions) -> Result<Report> {
    let earlier = fetch(api, Some(revision))?;
    let live = fetch(api, None)?;
    let Note { message, author } = note.resolve(api, None)?;
    let request = Rollback { settings: Some(Revision(revision)), message, author, ..Rollback::default() };
    let heading = if earlier == live {
        format!("Nothing changed: the settings are as they were in revision {revision}.")
    } else {
        format!("Restored the settings of revision {revision}.")
    };
    api.post("rollback", &request)?.report(under_heading(&heading, &live, &earlier))
}
