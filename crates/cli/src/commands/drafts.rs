//! `drafts` and `promote`: what is previewed or scheduled, and making it live or discarding it.

use super::launch::{counts, describe_schedule};
use super::note;
use crate::client::api::Api;
use crate::client::{draft, history};
use crate::output::report::{Report, table, tally};
use crate::output::time;
use crate::problem::Problem;
use anyhow::Result;
use newsstand_model::api::drafts::{Commit, Committed, Discarded, DraftList, ListedDraft, Preview};
use newsstand_model::units::Seconds;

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

#[derive(clap::Args)]
pub struct Promote {
    /// The name that `publish --preview` was given, or an id from `newsstand drafts`
    draft: String,
    /// Go live at this time instead of now, such as 2030-01-31T09:00+01:00, or "2030-01-31 09:00" in local time
    #[arg(long, value_name = "TIME", value_parser = time::parse_schedule)]
    at: Option<Seconds>,
}

/// The open draft with this id or name. Later requests use its id: a name can pass to another draft, and only a commit
/// by id is safe to repeat.
fn find(api: &Api, id_or_name: &str) -> Result<ListedDraft> {
    api.require_format(2, "Previews and schedules")?;
    let DraftList { drafts } = api.get("drafts")?.parse()?;
    let found = drafts.into_iter().find(|it| it.draft == id_or_name || it.name.as_deref() == Some(id_or_name));
    let detail = format!(
        "There is no open draft {id_or_name}. `newsstand drafts` lists the previews and other drafts that are not live yet."
    );
    Ok(found.ok_or(Problem::new("not-found", detail))?)
}

impl Drafts {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self.action.unwrap_or(Action::List) {
            Action::List => list(api),
            Action::Preview { draft: name } => {
                let reply = draft::preview(api, &find(api, &name)?.draft)?;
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
        let [author, message] = note::cells(&it.author, &it.message);
        [it.name.unwrap_or(it.draft), time::date(it.opened), it.source, it.files.to_string(), state, author, message]
    });
    reply.report(table(["DRAFT", "OPENED", "SOURCE", "FILES", "STATE", "AUTHOR", "MESSAGE"], rows))
}

fn discard(api: &Api, name: &str) -> Result<Report> {
    let found = find(api, name)?;
    let reply = api.delete(&draft::route(&found.draft))?;
    let mut lines = vec![format!("Discarded {name}.")];
    lines.extend(found.at.map(|at| format!("Its release at {} is cancelled.", time::local_and_utc(at))));
    lines.extend(reply.parse::<Discarded>()?.everywhere_by.map(|by| {
        format!("That time is near, so some locations may show the release until {}.", time::local_and_utc(by))
    }));
    reply.report(lines.join("\n"))
}

impl Promote {
    pub fn run(self, api: &Api) -> Result<Report> {
        let found = find(api, &self.draft)?;
        let releases = history::releases(api)?;
        let is_newer = |source: &str, date| !found.merge && source == found.source && date > found.opened;
        let newer = releases.releases.iter().find(|release| is_newer(&release.source, release.date));

        let reply = draft::commit(api, &found.draft, &Commit { at: self.at, ..Commit::default() })?;
        let committed: Committed = reply.parse()?;
        if let Some(newer) = newer {
            eprintln!(
                "warning: Release {} was made after this draft, which replaces all the files of {}.",
                newer.release, found.source
            );
        }
        let release = committed.release;
        let counts = counts(&committed);
        reply.report(describe_schedule(&committed, &self.draft).unwrap_or_else(|| match counts.total() {
            0 => format!("Nothing changed. Release {release} is live."),
            _ => format!("Published {} as release {release}: {}.", self.draft, tally(counts)),
        }))
    }
}
