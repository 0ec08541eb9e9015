//! `releases` and `rollback`. A rollback names where it goes, so running it twice goes no further back.

use super::address::Address;
use super::launch::describe_assets_dropped_by;
use super::note::{self, NoteOptions};
use crate::client::api::Api;
use crate::client::history::{self, Edition};
use crate::client::live;
use crate::output::report::{Report, name_of, table};
use crate::output::time;
use anyhow::Result;
use newsstand_model::api::Note;
use newsstand_model::api::releases::{self, Change, Release, ReleaseList, RolledBack};
use newsstand_model::units::{ReleaseId, Version};

#[derive(clap::Args)]
pub struct Releases {
    /// Show the paths that this release changed
    release: Option<u64>,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// A number from `newsstand releases`; with --versioned, a version such as v41
    #[arg(value_name = "RELEASE", value_parser = |text: &str| text.trim_start_matches('v').parse::<u64>())]
    number: u64,
    /// Roll back this versioned value instead
    #[arg(long, value_name = "NAME")]
    #[arg(conflicts_with_all = ["paths", "withdraw_assets", "if_release", "message", "author"])]
    versioned: Option<String>,
    /// Restore only this file, given by its path or its page's address. May be repeated
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    /// Stop serving the assets that the rollback removes at once, instead of after a day
    #[arg(long)]
    withdraw_assets: bool,
    /// Fail if the source has had a release since this one
    #[arg(long, value_name = "N")]
    if_release: Option<u64>,
    /// Also restore what was only ever private, although it will now be public
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    note: NoteOptions,
}

fn overview(releases: &[Release]) -> String {
    let rows = releases.iter().map(|it| {
        let [added, changed, removed] = [it.added, it.changed, it.removed].map(|n| n.to_string());
        let message = it.message.clone().or(it.restored.map(|restored| format!("(back to release {restored})")));
        let [author, message] = note::cells(&it.author, &it.actor, &message);
        let release = it.release.to_string();
        let date = time::date(it.date);
        [release, date, it.source.clone(), name_of(it.kind), added, changed, removed, author, message]
    });
    table(["RELEASE", "DATE", "SOURCE", "KIND", "ADDED", "CHANGED", "REMOVED", "AUTHOR", "MESSAGE"], rows)
}

pub fn changes_table(changes: &[Change]) -> String {
    table(["CHANGE", "PATH"], changes.iter().map(|it| [name_of(it.change), it.path.clone()]))
}

/// How many of a release's changes its `changes` leaves out.
fn unlisted(release: &Release) -> u64 {
    (release.added + release.changed + release.removed).saturating_sub(release.changes.len() as u64)
}

/// A release with every change that the Worker knows of. One of format 1 knows the first 50.
fn in_full(api: &Api, list: &ReleaseList, number: ReleaseId) -> Result<Release> {
    let mut release = history::find(list, number)?.clone();
    if unlisted(&release) > 0 && api.format()? >= 2 {
        release.changes = history::changes(api, number, None)?;
    }
    Ok(release)
}

impl Releases {
    pub fn run(self, api: &Api) -> Result<Report> {
        let reply = api.get("releases")?;
        let list: ReleaseList = reply.parse()?;
        let Some(number) = self.release else { return reply.report(overview(&list.releases)) };

        let release = in_full(api, &list, ReleaseId(number))?;
        let mut parts = vec![overview(std::slice::from_ref(&release))];
        parts.extend(release.message.clone().filter(|message| message.lines().count() > 1));
        parts.push(changes_table(&release.changes));
        let rest = match unlisted(&release) {
            0 => String::new(),
            rest => format!("\nand {rest} more"),
        };
        Report::new(&release, parts.join("\n\n") + &rest)
    }
}

impl Rollback {
    pub fn run(self, api: &Api) -> Result<Report> {
        let number = self.number;
        let force = self.force;
        if let Some(name) = self.versioned {
            let versioned = Some(name.clone());
            let version = Some(Version(number));
            let reply =
                api.post("rollback", &releases::Rollback { versioned, version, force, ..Default::default() })?;
            return reply.report(format!("{name} is back at v{number}."));
        }
        let paths = self.paths.iter().map(|path| file_to_restore(api, path, ReleaseId(number)));
        let paths = paths.collect::<Result<Vec<_>>>()?;
        let Note { message, author } = self.note.resolve(api, None)?;
        let request = releases::Rollback {
            release: Some(ReleaseId(number)),
            paths: Some(paths.clone()).filter(|paths| !paths.is_empty()),
            if_release: self.if_release.map(ReleaseId),
            keep_assets: self.withdraw_assets.then_some(false),
            force,
            message,
            author,
            ..Default::default()
        };
        let newest = history::releases(api)?.release;
        let reply = api.post("rollback", &request)?;
        let RolledBack { release, .. } = reply.parse()?;
        if release == newest {
            return reply
                .report(format!("Nothing changed: that is as it was in release {number}. Release {release} is live."));
        }
        let subject = if paths.is_empty() { String::new() } else { format!(" {}", paths.join(", ")) };
        let mut lines = vec![format!("Rolled back{subject} to release {number}. Release {release} is live.")];
        if !self.withdraw_assets {
            lines.extend(describe_assets_dropped_by(api, release));
        }
        reply.report(lines.join("\n"))
    }
}

/// The file at this address in the release or, if the rollback is to remove it, in the live site.
fn file_to_restore(api: &Api, text: &str, release: ReleaseId) -> Result<String> {
    let address = Address::parse(text);
    let exists = |path: &str| {
        let is_live = live::source_of(api, path)?.is_some();
        let is_found = is_live || history::has(api, path, Edition::Release(release))?;
        Ok(is_found.then_some(()))
    };
    Ok(address.find(exists)?.map_or(address.decoded, |(file, ())| file))
}
