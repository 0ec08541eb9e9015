//! What the site holds now: its files and versioned values, and the routes that reach them.

use super::api::{Api, escape};
use crate::output::time;
use crate::problem::if_found;
use anyhow::{Result, anyhow};
use newsstand_http::path::{check_file, encode};
use newsstand_model::api::files::{FileList, ListedFile};
use newsstand_model::api::takedowns::TakedownList;
use newsstand_model::api::versioned::{KeptVersion, NameList, VersionList};
use newsstand_model::format::takedown::Takedown;
use newsstand_model::units::ReleaseId;
use serde::Serialize;
use std::collections::BTreeMap;

/// Every page of a list of files.
#[derive(Serialize)]
pub struct Listing {
    /// The release that was live when the listing began.
    pub release: ReleaseId,
    pub files: Vec<ListedFile>,
    /// The prefix of each source that has one.
    #[serde(skip)]
    pub prefixes: BTreeMap<String, String>,
    /// Whether another release went live between two pages.
    #[serde(skip)]
    pub is_mixed: bool,
}

pub fn file_route(path: &str) -> Result<String> {
    check_file(path).map_err(|reason| anyhow!(reason))?;
    Ok(format!("files{}", encode(path)))
}

pub fn versioned_route(name: &str) -> String {
    format!("versioned/{}", escape(name))
}

pub fn files(api: &Api, prefix: &str) -> Result<Listing> {
    let mut files = Vec::new();
    let listing = visit_files(api, prefix, |file| {
        files.push(file);
        Ok(())
    })?;
    Ok(Listing { files, ..listing })
}

/// Hands each file to `visit`, in path order. The listing that it gives has none.
pub fn visit_files(api: &Api, prefix: &str, visit: impl FnMut(ListedFile) -> Result<()>) -> Result<Listing> {
    all_pages(api, &format!("files?prefix={}", escape(prefix)), visit)
}

/// The same for the files of a draft, but for those that are withheld.
pub fn visit_draft_files(api: &Api, id: &str, visit: impl FnMut(ListedFile) -> Result<()>) -> Result<Listing> {
    all_pages(api, &format!("drafts/{}/files", escape(id)), visit)
}

fn all_pages(api: &Api, route: &str, mut visit: impl FnMut(ListedFile) -> Result<()>) -> Result<Listing> {
    let FileList { release, files, mut cursor, prefixes } = api.get(route)?.parse()?;
    files.into_iter().try_for_each(&mut visit)?;
    let mut listing = Listing { release, files: Vec::new(), prefixes, is_mixed: false };
    let separator = if route.contains('?') { '&' } else { '?' };
    while let Some(after) = cursor {
        let page: FileList = api.get(&format!("{route}{separator}cursor={}", escape(&after)))?.parse()?;
        listing.is_mixed |= page.release != release;
        page.files.into_iter().try_for_each(&mut visit)?;
        cursor = page.cursor;
    }
    Ok(listing)
}

/// The live file at `path`. A path is the first of those that it is a prefix of, so one page is enough.
pub fn file(api: &Api, path: &str) -> Result<Option<ListedFile>> {
    let FileList { files, .. } = api.get(&format!("files?prefix={}", escape(path)))?.parse()?;
    Ok(files.into_iter().find(|file| file.path == path))
}

pub fn source_of(api: &Api, path: &str) -> Result<Option<String>> {
    Ok(file(api, path)?.map(|file| file.source))
}

/// An older Worker has none.
pub fn takedowns(api: &Api) -> Result<Vec<Takedown>> {
    if api.format()? < 3 {
        return Ok(Vec::new());
    }
    Ok(api.get("takedowns")?.parse::<TakedownList>()?.takedowns)
}

pub fn values(api: &Api) -> Result<NameList> {
    api.get("versioned")?.parse()
}

pub fn history(api: &Api, name: &str) -> Result<VersionList> {
    api.get(&versioned_route(name))?.parse()
}

/// The version that visitors get, if there is one.
pub fn current(api: &Api, name: &str) -> Result<Option<KeptVersion>> {
    let Some(VersionList { version, versions, .. }) = if_found(history(api, name))? else { return Ok(None) };
    Ok(versions.into_iter().find(|kept| Some(kept.version) == version && !time::has_passed(kept.expires)))
}
