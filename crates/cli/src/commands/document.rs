//! What `settings` and `config` share. JSON is sent as it was written, so the Worker's line numbers are the file's.

use super::note::{self, NoteOptions};
use crate::client::api::{Api, with_note};
use crate::client::documents::store;
use crate::local::document;
use crate::output::report::{Report, table};
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Context, Result};
use indicatif::HumanBytes;
use newsstand_model::api::documents::KeptDocument;
use std::path::Path;

pub fn history_table(documents: &[KeptDocument]) -> String {
    let rows = documents.iter().map(|it| {
        let [author, message] = note::cells(&it.author, &it.actor, &it.message);
        [it.revision.to_string(), time::date(it.date), HumanBytes(it.size).to_string(), author, message]
    });
    table(["REVISION", "DATE", "SIZE", "AUTHOR", "MESSAGE"], rows)
}

pub fn show(api: &Api, route: &str) -> Result<Report> {
    let reply = api.get(route)?;
    reply.report(reply.json.get())
}

pub fn replace(api: &Api, route: &str, file: &Path, note: &NoteOptions) -> Result<Report> {
    let text = document::read(file)?;
    let reply = store(api, &with_note(route, &note.resolve(api, Some(file))?), &text, None)
        .map_err(|error| if document::is_converted(file) { Problem::in_converted_json(error) } else { error })
        .with_context(|| file.display().to_string())?;
    reply.report(format!("Saved the {route}."))
}
