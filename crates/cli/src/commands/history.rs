//! `log`, `diff` and `get`: what happened to one file, and what it held.

use super::files::rooted;
use super::note;
use super::releases::changes_table;
use crate::client::api::Api;
use crate::client::history;
use crate::client::live::file_route;
use crate::output::report::{Report, name_of, table};
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use indicatif::HumanBytes;
use newsstand_http::path::encode;
use newsstand_model::api::files::FileHistory;
use newsstand_model::api::releases::ChangeKind;
use newsstand_model::format::keys::Digest;
use newsstand_model::units::ReleaseId;
use serde_json::json;
use similar::TextDiff;
use std::time::Duration;

/// After this long, the search for the shortest diff settles for a longer one.
const DIFF_TIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Log {
    /// The file's path on the site
    path: String,
}

#[derive(clap::Args)]
#[command(override_usage = "newsstand diff [OPTIONS] <FROM> [TO] [PATH]")]
pub struct Diff {
    /// A number from `newsstand releases`
    from: u64,
    /// The release to compare it with [default: what is live]
    to: Option<String>,
    /// Show the changed lines of this file, instead of the changed paths
    path: Option<String>,
}

#[derive(clap::Args)]
pub struct Get {
    /// The file's path on the site
    path: String,
    /// Print the file as it was in this release
    #[arg(long, value_name = "N")]
    release: Option<u64>,
}

impl Log {
    pub fn run(self, api: &Api) -> Result<Report> {
        api.require_format_2("Files' histories")?;
        let path = rooted(&self.path);
        file_route(&path)?;
        let reply = api.get(&format!("history{}", encode(&path)))?;
        let FileHistory { history, .. } = reply.parse()?;
        if history.is_empty() {
            return reply.report(format!("None of the kept releases changed {path}."));
        }
        let rows = history.into_iter().map(|it| {
            let version = it.version.map_or_else(|| "-".into(), |version| version.to_string());
            let size = it.size.map_or_else(|| "-".into(), |size| HumanBytes(size).to_string());
            let [author, message] = note::cells(&it.author, &it.message);
            [it.release.to_string(), time::date(it.date), name_of(it.change), version, size, author, message]
        });
        reply.report(table(["RELEASE", "DATE", "CHANGE", "VERSION", "SIZE", "AUTHOR", "MESSAGE"], rows))
    }
}

fn read(api: &Api, path: &str, release: Option<ReleaseId>) -> Result<Vec<u8>> {
    api.read(&format!("{}{}", file_route(path)?, release.map(|n| format!("?release={n}")).unwrap_or_default()))
}

impl Get {
    pub fn run(self, api: &Api) -> Result<Report> {
        if self.release.is_some() {
            api.require_format_2("Files of earlier releases")?;
        }
        let path = rooted(&self.path);
        let bytes = read(api, &path, self.release.map(ReleaseId))?;
        let text = str::from_utf8(&bytes).ok();
        let json = json!({
            "path": path,
            "release": self.release,
            "size": bytes.len(),
            "sha256": Digest::of(&bytes),
            "text": text,
            "base64": text.is_none().then(|| BASE64_STANDARD.encode(&bytes)),
        });
        Report::file(json, bytes)
    }
}

impl Diff {
    pub fn run(self, api: &Api) -> Result<Report> {
        let (to, path) = match (self.to.as_deref().map(str::parse), self.path) {
            (Some(Ok(to)), path) => (Some(ReleaseId(to)), path),
            (Some(Err(_)), Some(_)) => {
                bail!("Give the releases first and the path last: `newsstand diff 6 7 /a.html`.")
            }
            _ => (None, self.to),
        };
        api.require_format_2("Diffs")?;
        let releases = history::releases(api)?;
        let from = history::find(&releases, ReleaseId(self.from))?;
        to.map(|to| history::find(&releases, to)).transpose()?;
        if let Some(path) = path {
            return compare_file(api, &rooted(&path), from.release, to.unwrap_or(releases.release));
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
}

fn compare_file(api: &Api, path: &str, from: ReleaseId, to: ReleaseId) -> Result<Report> {
    let version = |release| match read(api, path, Some(release)) {
        Err(error) if Problem::code_of(&error) == Some("not-found") => Ok(None),
        outcome => outcome.map(Some).with_context(|| format!("{path} in release {release}")),
    };
    let old = version(from)?;
    let new = version(to)?;
    let change = match (&old, &new) {
        (None, None) => {
            return Err(Problem::new("not-found", format!("Neither release {from} nor {to} has {path}.")).into());
        }
        (None, _) => Some(ChangeKind::Added),
        (_, None) => Some(ChangeKind::Removed),
        _ => (old != new).then_some(ChangeKind::Changed),
    };
    let [old, new] = [old, new].map(Option::unwrap_or_default);
    let patch = as_text(&old).zip(as_text(&new)).map(|(old, new)| {
        let [before, after] = [from, to].map(|release| format!("{path}\trelease {release}"));
        TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new).unified_diff().header(&before, &after).to_string()
    });
    let text = match (change, patch.as_deref()) {
        (None, _) => format!("{path} has the same bytes in releases {from} and {to}."),
        (Some(change), None | Some("")) => {
            let [old, new] = [&old, &new].map(|bytes| HumanBytes(bytes.len() as u64));
            format!(
                "{path} was {}, and has no text to compare: {old} in release {from}, {new} in {to}.",
                name_of(change)
            )
        }
        (_, Some(patch)) => patch.strip_suffix('\n').unwrap_or(patch).into(),
    };
    Report::new(json!({ "from": from, "to": to, "path": path, "change": change, "diff": patch }), text)
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
