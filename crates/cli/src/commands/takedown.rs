//! `takedown`: a path that must not be served, whatever a schedule, a preview, a rollback or the origin holds.

use super::address::Address;
use super::note::{self, NoteOptions};
use crate::client::api::{Api, escape, with_note};
use crate::client::live;
use crate::output::report::{Report, table};
use crate::output::{terminal, time};
use crate::problem::Problem;
use anyhow::Result;
use newsstand_model::api::Note;
use newsstand_model::api::takedowns::{NewTakedown, TakedownList};
use newsstand_model::format::takedown::Names;

#[derive(clap::Args)]
#[command(subcommand_negates_reqs = true)]
#[command(override_usage = "newsstand takedown [OPTIONS] <PATH>\n       newsstand takedown <COMMAND>")]
pub struct Takedown {
    #[command(subcommand)]
    action: Option<Action>,
    /// A file's path or its page's address. In a quoted path such as '/leaked/*', * matches anything
    #[arg(required = true)]
    path: Option<String>,
    #[command(flatten)]
    note: NoteOptions,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the takedowns that are in force
    List,
    /// End a takedown, so that whatever is published at its path is served again
    End {
        /// A path from `newsstand takedown list`, or its page's address
        path: String,
        #[command(flatten)]
        note: NoteOptions,
    },
}

impl Takedown {
    pub fn run(self, api: &Api) -> Result<Report> {
        api.require_format(3, "Takedowns")?;
        match self.action {
            None => begin(api, &Address::parse(&self.path.unwrap_or_default()), self.note.resolve(api, None)?),
            Some(Action::List) => list(api),
            Some(Action::End { path, note }) => end(api, &Address::parse(&path), &note.resolve(api, None)?),
        }
    }
}

fn begin(api: &Api, address: &Address, Note { message, author }: Note) -> Result<Report> {
    let is_pattern = address.decoded.contains('*');
    let file = if is_pattern { None } else { address.live_file(api)? };
    let path = file.clone().unwrap_or_else(|| address.decoded.clone());
    let is_unserved = file.is_none() && !is_pattern && address.explain(api).is_none();
    let reply = api.post("takedowns", &NewTakedown { path: path.clone(), message, author })?;
    if is_unserved {
        terminal::warn(&format!("No live file is at {path}. If you meant one, check the spelling."));
    }
    reply.report(format!("Took down {path}. It answers 410 until you end that with `newsstand takedown end`."))
}

fn list(api: &Api) -> Result<Report> {
    let reply = api.get("takedowns")?;
    let rows = reply.parse::<TakedownList>()?.takedowns.into_iter().map(|it| {
        let [author, message] = note::cells(&it.author, &it.actor, &it.message);
        [it.path, time::date(it.date), author, message]
    });
    reply.report(table(["PATH", "DATE", "AUTHOR", "MESSAGE"], rows))
}

fn end(api: &Api, address: &Address, note: &Note) -> Result<Report> {
    let takedowns = live::takedowns(api)?;
    let mut spellings = [address.typed().to_owned(), address.decoded.clone()].into_iter().chain(address.files());
    let absent = format!("There is no takedown of {}. See `newsstand takedown list`.", address.decoded);
    let path = spellings.find(|path| takedowns.iter().any(|takedown| takedown.path == *path));
    let path = path.ok_or(Problem::new("not-found", absent))?;
    let reply = api.delete(&with_note(&format!("takedowns?path={}", escape(&path)), note))?;
    let mut others = takedowns.iter().filter(|other| other.path != path);
    if let Some(other) = others.find(|other| other.covers(&Names::new([path.as_str()]))) {
        terminal::warn(&format!("{path} is still down, because of the takedown of {}.", other.path));
    }
    reply.report(format!("Ended the takedown of {path}."))
}
