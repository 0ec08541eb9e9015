//! What the site holds now: its files and versioned values, and the routes that reach them.

use super::api::{Api, escape};
use crate::output::time;
use crate::problem::Problem;
use anyhow::{Result, anyhow};
use newsstand::web::path::{check_file, encode};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Listing {
    /// The release that was live when the listing began.
    pub release: u64,
    pub files: Vec<File>,
    #[serde(skip_serializing)]
    cursor: Option<String>,
    /// Whether another release went live between two pages.
    #[serde(skip)]
    pub is_mixed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub version: String,
    pub size: u64,
    pub sha256: String,
    pub source: String,
    pub expires: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Values {
    pub versioned: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Value {
    pub name: String,
    pub version: String,
}

#[derive(Serialize, Deserialize)]
pub struct History {
    name: String,
    pub version: Option<String>,
    pub versions: Vec<Version>,
}

/// Of a version written to KV by hand, only the number is known.
#[derive(Serialize, Deserialize)]
pub struct Version {
    pub version: String,
    pub size: Option<u64>,
    pub sha256: Option<String>,
    pub date: Option<u64>,
    pub expires: Option<u64>,
}

pub fn file_route(path: &str) -> Result<String> {
    check_file(path).map_err(|reason| anyhow!(reason))?;
    Ok(format!("files{}", encode(path)))
}

pub fn versioned_route(name: &str) -> String {
    format!("versioned/{}", escape(name))
}

pub fn files(api: &Api, prefix: &str) -> Result<Listing> {
    let route = format!("files?prefix={}", escape(prefix));
    let mut listing: Listing = api.get(&route)?.parse()?;
    while let Some(cursor) = &listing.cursor {
        let page: Listing = api.get(&format!("{route}&cursor={}", escape(cursor)))?.parse()?;
        listing.is_mixed |= page.release != listing.release;
        listing.files.extend(page.files);
        listing.cursor = page.cursor;
    }
    Ok(listing)
}

pub fn values(api: &Api) -> Result<Values> {
    api.get("versioned")?.parse()
}

pub fn history(api: &Api, name: &str) -> Result<History> {
    api.get(&versioned_route(name))?.parse()
}

/// The version that visitors get, if there is one.
pub fn current(api: &Api, name: &str) -> Result<Option<Version>> {
    let History { version, versions, .. } = match history(api, name) {
        Err(error) if Problem::code_of(&error) == Some("not-found") => return Ok(None),
        outcome => outcome?,
    };
    Ok(versions.into_iter().find(|kept| Some(&kept.version) == version.as_ref() && !time::has_passed(kept.expires)))
}
