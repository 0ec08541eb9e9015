//! `diff`: the paths that differ between two states of the site, or the lines that differ in one file.

use super::address::Address;
use super::releases::changes_table;
use super::review::Review;
use crate::client::api::Api;
use crate::client::fetched::Fetched;
use crate::client::history::{self, Edition};
use crate::client::review;
use crate::output::report::{Report, name_of};
use crate::problem::{Problem, if_found};
use crate::target::Target;
use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use newsstand_model::api::drafts::{Commit, ListedDraft};
use newsstand_model::api::releases::ChangeKind;
use newsstand_model::units::ReleaseId;
use serde::Serialize;
use serde_json::json;
use similar::TextDiff;
use std::time::Duration;

/// After this long, the search for the shortest diff settles for a longer one.
const DIFF_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(
    override_usage = "newsstand diff [OPTIONS] <FROM> [TO] [PATH]\n       newsstand diff [OPTIONS] <DRAFT> [PATH]"
)]
pub struct Diff {
    /// A number from `newsstand releases`, or a draft's name or id
    from: String,
    /// The release to compare it with [default: what is live]
    to: Option<String>,
    /// Show the changed lines of this file or page, instead of the changed paths
    path: Option<String>,
}

/// One of the two things compared.
#[derive(Serialize)]
#[serde(transparent)]
struct Side<'a, T> {
    /// What `--json` calls it.
    id: T,
    #[serde(skip)]
    edition: Edition<'a>,
    #[serde(skip)]
    label: String,
}

impl Side<'_, ReleaseId> {
    fn release(id: ReleaseId) -> Self {
        Self { id, edition: Edition::Release(id), label: format!("release {id}") }
    }
}

impl Diff {
    pub fn run(self, api: &Api, target: &Target) -> Result<Report> {
        api.require_format(2, "Diffs")?;
        let releases = history::releases(api)?;
        // A preview may be named after a pull request's number, so a number is a draft's if no kept release has it.
        let number = self.from.parse().ok().map(ReleaseId);
        let is_draft = |number| {
            let is_named = |draft: &ListedDraft| draft.name.as_ref() == Some(&self.from);
            anyhow::Ok(history::find(&releases, number).is_err() && review::list(api)?.iter().any(is_named))
        };
        let from = match number {
            Some(number) if !is_draft(number)? => history::find(&releases, number)?,
            _ => return self.compare_draft(api, target, releases.release),
        };
        let (to, path) = match (self.to.as_deref().map(str::parse), self.path) {
            (Some(Ok(to)), path) => (Some(ReleaseId(to)), path),
            (Some(Err(_)), Some(_)) => {
                bail!("Give the releases first and the path last: `newsstand diff 6 7 /a.html`.")
            }
            _ => (None, self.to),
        };
        if let Some(to) = to {
            history::find(&releases, to)?;
        }
        if let Some(path) = path {
            let to = Side::release(to.unwrap_or(releases.release));
            return compare_file(api, &Address::parse(&path), &Side::release(from.release), &to);
        }
        let live = releases.releases.iter().find(|release| release.source == from.source).unwrap_or(from);
        let from = from.release;
        let to = to.unwrap_or(live.release);
        let changes = history::changes(api, to, Some(from))?;
        let text = match changes.as_slice() {
            [] => format!("Releases {from} and {to} have the same files."),
            changes => changes_table(changes),
        };
        Report::new(json!({ "from": from, "to": to, "changes": changes }), text)
    }

    fn compare_draft(&self, api: &Api, target: &Target, newest: ReleaseId) -> Result<Report> {
        let name = &self.from;
        ensure!(!name.contains('/'), "Give a release or a draft before the path: `newsstand diff 6 {name}`.");
        ensure!(self.path.is_none(), "A draft is compared with the live site: `newsstand diff {name} /a.html`.");
        api.require_format(3, "The changes of a draft")?;
        let id = review::find(api, name)?.draft;
        if let Some(path) = &self.to {
            let live = Side { id: newest, edition: Edition::Live, label: "the live site".into() };
            let draft = Side { id: &id, edition: Edition::Draft(&id), label: format!("the draft {name}") };
            return compare_file(api, &Address::parse(path), &live, &draft);
        }
        let draft = review::fetch(api, &id)?;
        if draft.changes.is_empty() {
            return Report::new(&draft, format!("The draft {name} has the same files as the live site."));
        }
        // What its schedule will do, or else what `promote` would do in this project.
        let keeps_newer = draft.draft.at.is_none() && target.project()?.keep_newer;
        let request = Commit { keep_newer: keeps_newer.then_some(true), ..Commit::default() };
        Report::new(&draft, Review::new(&draft, &request).table())
    }
}

fn compare_file(api: &Api, address: &Address, from: &Side<ReleaseId>, to: &Side<impl Serialize>) -> Result<Report> {
    let before = &from.label;
    let after = &to.label;
    let read_both = |path: &str| {
        let old = if_found(history::read(api, path, from.edition)).with_context(|| format!("{path} in {before}"))?;
        let new = if_found(history::read(api, path, to.edition)).with_context(|| format!("{path} in {after}"))?;
        Ok((old.is_some() || new.is_some()).then_some((old, new)))
    };
    let absent = || Problem::new("not-found", format!("Neither {before} nor {after} has {}.", address.decoded));
    let (path, (old, new)) = address.find(read_both)?.ok_or_else(absent)?;
    let change = match (&old, &new) {
        (None, _) => Some(ChangeKind::Added),
        (_, None) => Some(ChangeKind::Removed),
        (Some(old), Some(new)) => (old.sha256 != new.sha256).then_some(ChangeKind::Changed),
    };
    let size = |file: &Option<Fetched>| HumanBytes(file.as_ref().map_or(0, |file| file.size));
    let patch = as_text(old.as_ref())
        .zip(as_text(new.as_ref()))
        .map(|(old, new)| unified_diff([old, new], [&format!("{path}\t{before}"), &format!("{path}\t{after}")]));
    let text = match (change, patch.as_deref()) {
        (None, _) => format!("{path} has the same bytes in {before} and {after}."),
        (Some(change), None | Some("")) => format!(
            "{path} was {}, and has no text to compare: {} in {before}, {} in {after}.",
            name_of(change),
            size(&old),
            size(&new),
        ),
        (_, Some(patch)) => patch.strip_suffix('\n').unwrap_or(patch).into(),
    };
    Report::new(json!({ "from": from, "to": to, "path": path, "change": change, "diff": patch }), text)
}

pub fn unified_diff([old, new]: [&str; 2], [old_heading, new_heading]: [&str; 2]) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    diff.unified_diff().header(old_heading, new_heading).to_string()
}

/// A file that is absent counts as empty, and one over 25 MiB is not compared as text.
fn as_text(file: Option<&Fetched>) -> Option<&str> {
    let Some(file) = file else { return Some("") };
    str::from_utf8(file.bytes()?).ok().filter(|text| !text.contains('\0'))
}
