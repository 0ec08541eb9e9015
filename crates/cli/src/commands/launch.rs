//! What the commands that commit a draft share.

use crate::client::api::Api;
use crate::client::history;
use crate::output::report::{count, excerpt, tally};
use crate::output::time;
use anyhow::Result;
use newsstand_http::media::is_asset;
use newsstand_model::api::drafts::{Commit, Committed};
use newsstand_model::api::releases::{ChangeKind, Counts};
use newsstand_model::units::{ReleaseId, Seconds};
use serde::Serialize;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Going live")]
pub struct LaunchOptions {
    /// Apply only what the draft changed, and keep what was published since it was made [default: as in newsstand.toml]
    #[arg(long, conflicts_with = "no_keep_newer")]
    keep_newer: bool,
    /// Make the source exactly the draft's files, although that undoes what was published since
    #[arg(long)]
    no_keep_newer: bool,
    /// Where the draft and a later release changed the same file, let the draft win
    #[arg(long)]
    overwrite: bool,
    /// Fail if the source has had a release since this one
    #[arg(long, value_name = "N")]
    if_release: Option<u64>,
    /// Stop serving the assets that the release removes at once, instead of after a day
    #[arg(long)]
    pub withdraw_assets: bool,
    /// Go ahead although private files would lose protection, or the preview's link shows other files
    #[arg(long)]
    pub force: bool,
    /// Ask no questions
    #[arg(long, short)]
    pub yes: bool,
}

impl LaunchOptions {
    pub fn keep_newer_by_default(&mut self) {
        self.keep_newer = !self.no_keep_newer;
    }

    /// Whether any option is given that only a commit uses.
    pub fn needs_commit(&self) -> bool {
        self.keep_newer || self.no_keep_newer || self.overwrite || self.if_release.is_some() || self.withdraw_assets
    }

    pub fn request(&self, api: &Api, at: Option<Seconds>) -> Result<Commit> {
        if self.needs_commit() || self.force {
            api.require_format(3, "keep_newer and the other options of a commit")?;
        }
        Ok(Commit {
            at,
            keep_newer: (self.keep_newer || self.no_keep_newer).then_some(self.keep_newer),
            overwrite: self.overwrite,
            if_release: self.if_release.map(ReleaseId),
            keep_assets: self.withdraw_assets.then_some(false),
            force: self.force,
            ..Commit::default()
        })
    }
}

/// What `--json` says of a draft that is previewed or scheduled.
#[derive(Serialize)]
pub struct Pending<'a> {
    draft: &'a str,
    url: Option<&'a str>,
    at: Option<Seconds>,
    everywhere_by: Option<Seconds>,
}

impl<'a> Pending<'a> {
    pub fn new(draft: &'a str, url: Option<&'a str>, committed: Option<&Committed>) -> Self {
        let at = committed.and_then(|committed| committed.at);
        let everywhere_by = committed.and_then(|committed| committed.everywhere_by);
        Self { draft, url, at, everywhere_by }
    }
}

pub fn counts(&Committed { added, changed, removed, .. }: &Committed) -> Counts {
    Counts { added, changed, removed }
}

/// When a scheduled draft goes live, and how to cancel it. `None` if the commit was not scheduled.
pub fn describe_schedule(committed: &Committed, id_or_name: &str) -> Option<String> {
    let mut lines =
        vec![format!("Scheduled for {}: {}.", time::local_and_utc(committed.at?), tally(counts(committed)))];
    lines.extend(
        committed.everywhere_by.map(|by| {
            format!("At such short notice, some locations may follow as late as {}.", time::local_and_utc(by))
        }),
    );
    lines.push(format!("To cancel it, run `newsstand drafts discard {id_or_name}`."));
    Some(lines.join("\n"))
}

/// Names the assets among the paths that a release removes, since visitors can still get them.
pub fn describe_dropped_assets<'a>(removed: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let assets: Vec<_> = removed.into_iter().filter(|path| is_asset(path)).cloned().collect();
    if assets.is_empty() {
        return Vec::new();
    }
    let heading = format!(
        "{} will be served for another day, for the pages that are still open. `newsstand rm PATH` withdraws one \
         sooner, and --withdraw-assets withdraws them with the release.",
        count(assets.len(), "removed asset")
    );
    [vec![heading], excerpt(assets)].concat()
}

/// The release is live, so a failure to describe it must not be reported as its own.
pub fn describe_assets_dropped_by(api: &Api, release: ReleaseId) -> Vec<String> {
    // The changes come a page at a time, and a large release that removed nothing needs none of them.
    let changes = history::releases(api).and_then(|list| match history::find(&list, release)?.removed {
        0 => Ok(Vec::new()),
        _ => history::changes(api, release, None),
    });
    match changes {
        Ok(changes) => {
            describe_dropped_assets(changes.iter().filter(|it| it.change == ChangeKind::Removed).map(|it| &it.path))
        }
        Err(_) => vec!["Any assets that it removed are served for another day.".into()],
    }
}
