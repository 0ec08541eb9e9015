//! The kept releases, and the differences between them.

use super::api::{Api, escape};
use super::fetched::Fetched;
use super::live::file_route;
use crate::problem::if_found;
use anyhow::{Context, Result};
use newsstand_model::api::releases::{Change, ChangeList, Release, ReleaseList};
use newsstand_model::units::ReleaseId;

pub fn releases(api: &Api) -> Result<ReleaseList> {
    api.get("releases")?.parse()
}

pub fn find(list: &ReleaseList, number: ReleaseId) -> Result<&Release> {
    let found = list.releases.iter().find(|release| release.release == number);
    found.with_context(|| format!("Release {number} is not in the history. See `newsstand releases`."))
}

/// Which state of a file is meant.
#[derive(Clone, Copy)]
pub enum Edition<'a> {
    Live,
    Release(ReleaseId),
    /// By its id.
    Draft(&'a str),
}

pub fn read(api: &Api, path: &str, edition: Edition) -> Result<Fetched> {
    api.read(&route(path, edition)?)
}

pub fn has(api: &Api, path: &str, edition: Edition) -> Result<bool> {
    Ok(if_found(api.find(&route(path, edition)?))?.is_some())
}

fn route(path: &str, edition: Edition) -> Result<String> {
    let query = match edition {
        Edition::Live => String::new(),
        Edition::Release(release) => format!("?release={release}"),
        Edition::Draft(id) => format!("?draft={}", escape(id)),
    };
    Ok(file_route(path)? + &query)
}

/// Every path that differs between `base` and `release`. Without a base, those that the release itself changed.
pub fn changes(api: &Api, release: ReleaseId, base: Option<ReleaseId>) -> Result<Vec<Change>> {
    let route = format!("releases/{release}?{}", base.map(|base| format!("base={base}&")).unwrap_or_default());
    let mut changes = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page: ChangeList = api.get(&format!("{route}cursor={}", escape(&after)))?.parse()?;
        changes.extend(page.changes);
        cursor = page.cursor;
    }
    Ok(changes)
}
