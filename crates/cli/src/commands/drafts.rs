//! `drafts`: what is previewed or scheduled, and discarding it.

use super::note;
use crate::client::api::Api;
use crate::client::{draft, review};
use crate::output::report::{Report, table};
use crate::output::time;
use anyhow::Result;
use newsstand_model::api::drafts::{Discarded, DraftList, Preview};

#[derive(clap::Args)]
pub struct Drafts {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the open and scheduled drafts (the default)
    List,
    /// Print a draft's preview link
    Preview {
        /// Its name or id
        draft: String,
    },
    /// Discard a draft, which ends its preview and cancels its schedule
    Discard {
        /// Its name or id
        draft: String,
    },
}

impl Drafts {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self.action.unwrap_or(Action::List) {
            Action::List => list(api),
            Action::Preview { draft: name } => {
                let reply = draft::preview(api, &review::find(api, &name)?.draft)?;
                reply.report(reply.parse::<Preview>()?.url)
            }
            Action::Discard { draft: name } => discard(api, &name),
        }
    }
}

fn list(api: &Api) -> Result<Report> {
    api.require_format(2, "Previews and schedules")?;
    let reply = api.get("drafts")?;
    let rows = reply.parse::<DraftList>()?.drafts.into_iter().map(|it| {
        let state = match it.at {
            Some(at) => format!("live at {}", time::date(at)),
            None => if it.previewed { "preview" } else { "unfinished" }.into(),
        };
        let [author, message] = note::cells(&it.author, &it.actor, &it.message);
        [it.name.unwrap_or(it.draft), time::date(it.opened), it.source, it.files.to_string(), state, author, message]
    });
    reply.report(table(["DRAFT", "OPENED", "SOURCE", "FILES", "STATE", "AUTHOR", "MESSAGE"], rows))
}

fn discard(api: &Api, name: &str) -> Result<Report> {
    let found = review::find(api, name)?;
    let reply = api.delete(&draft::route(&found.draft))?;
    let mut lines = vec![format!("Discarded {name}.")];
    lines.extend(found.at.map(|at| format!("Its release at {} is cancelled.", time::local_and_utc(at))));
    lines.extend(reply.parse::<Discarded>()?.everywhere_by.map(|by| {
        format!("That time is near, so some locations may show the release until {}.", time::local_and_utc(by))
    }));
    reply.report(lines.join("\n"))
}
