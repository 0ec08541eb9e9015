//! `put`, `rm` and `ls`: one file or versioned value at a time, and the lists of both.

use crate::client::api::{Api, Body, Headers, Reply};
use crate::client::live::{self, file_route, versioned_route};
use crate::local;
use crate::output::report::{Report, table};
use crate::output::time;
use anyhow::{Context, Result};
use indicatif::HumanBytes;
use newsstand::limits::FILE_BYTES;
use serde::Deserialize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Put {
    /// The file to read, or - for standard input
    file: PathBuf,
    /// Its path on the site. One that ends in / gets the file's name added
    #[arg(default_value = "/", conflicts_with = "versioned")]
    path: String,
    /// Publish it as the next version of this versioned value, such as homepage-html
    #[arg(long, value_name = "NAME")]
    versioned: Option<String>,
    /// The Content-Type header [default: by the path's extension; HTML for a versioned value]
    #[arg(long, value_name = "VALUE")]
    content_type: Option<String>,
    /// The Cache-Control header
    #[arg(long, value_name = "VALUE")]
    cache_control: Option<String>,
    /// The Content-Language header
    #[arg(long, value_name = "VALUE")]
    content_language: Option<String>,
    /// The Content-Disposition header
    #[arg(long, value_name = "VALUE")]
    content_disposition: Option<String>,
    /// Stop serving it after this long, such as 15m or 7d
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration, conflicts_with = "expires")]
    ttl: Option<u64>,
    /// Stop serving it at this time, such as 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time::parse_date)]
    expires: Option<u64>,
}

#[derive(clap::Args)]
pub struct Remove {
    /// The file's path on the site
    #[arg(required_unless_present = "versioned", conflicts_with = "versioned")]
    path: Option<String>,
    /// Delete this versioned value instead
    #[arg(long, value_name = "NAME")]
    versioned: Option<String>,
}

#[derive(clap::Args)]
pub struct List {
    /// List only the paths that start with this
    #[arg(conflicts_with = "versioned")]
    prefix: Option<String>,
    /// List the versioned values instead, or the kept versions of one
    #[arg(long, value_name = "NAME")]
    versioned: Option<Option<String>>,
}

#[derive(Deserialize)]
struct Change {
    release: Option<u64>,
    #[serde(default)]
    version: String,
}

/// A path as typed, with the leading slash that people leave out.
pub fn rooted(path: &str) -> String {
    format!("/{}", path.trim_start_matches('/'))
}

fn report(reply: &Reply, sentence: impl Fn(&str) -> String) -> Result<Report> {
    let Change { release, version } = reply.parse()?;
    let release = release.map(|release| format!(" in release {release}")).unwrap_or_default();
    reply.report(format!("{}{release}.", sentence(&version)))
}

impl Put {
    pub fn run(self, api: &Api) -> Result<Report> {
        let (name, route) = match &self.versioned {
            Some(name) => (name.clone(), versioned_route(name)),
            None => self.site_path().and_then(|path| Ok((path.clone(), file_route(&path)?)))?,
        };
        let query = match (self.ttl, self.expires) {
            (Some(ttl), _) => format!("?ttl={ttl}"),
            (_, Some(expires)) => format!("?expires={expires}"),
            _ => String::new(),
        };
        let given = [
            ("content-type", self.content_type),
            ("cache-control", self.cache_control),
            ("content-language", self.content_language),
            ("content-disposition", self.content_disposition),
        ];
        let headers: Headers = given.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        let bytes = local::read(&self.file, FILE_BYTES)?;
        let reply = api.put(&format!("{route}{query}"), &headers, Body::Bytes(&bytes))?;
        report(&reply, |version| format!("Published {name} as {version}"))
    }

    fn site_path(&self) -> Result<String> {
        let mut path = rooted(&self.path);
        if path.ends_with('/') {
            let name = self.file.file_name().and_then(|name| name.to_str()).filter(|&name| name != "-");
            path.push_str(name.context("Give the path on the site, with a file name, such as /index.html.")?);
        }
        Ok(path)
    }
}

impl Remove {
    pub fn run(self, api: &Api) -> Result<Report> {
        let path = rooted(&self.path.unwrap_or_default());
        let (name, route) = match &self.versioned {
            Some(name) => (name, versioned_route(name)),
            None => (&path, file_route(&path)?),
        };
        report(&api.delete(&route)?, |_| format!("Deleted {name}"))
    }
}

impl List {
    pub fn run(self, api: &Api) -> Result<Report> {
        match self.versioned {
            None => list_files(api, &rooted(&self.prefix.unwrap_or_default())),
            Some(None) => list_values(api),
            Some(Some(name)) => list_versions(api, &name),
        }
    }
}

fn list_files(api: &Api, prefix: &str) -> Result<Report> {
    let listing = live::files(api, prefix)?;
    let rows = listing.files.iter().map(|file| {
        let (size, expires) = (HumanBytes(file.size).to_string(), time::date_or_dash(file.expires));
        [file.path.clone(), file.version.clone(), size, file.source.clone(), expires]
    });
    Report::new(&listing, table(["PATH", "VERSION", "SIZE", "SOURCE", "EXPIRES"], rows))
}

fn list_values(api: &Api) -> Result<Report> {
    let values = live::values(api)?;
    let rows = values.versioned.iter().map(|value| [value.name.clone(), value.version.clone()]);
    Report::new(&values, table(["NAME", "VERSION"], rows))
}

fn list_versions(api: &Api, name: &str) -> Result<Report> {
    let history = live::history(api, name)?;
    let rows = history.versions.iter().map(|kept| {
        let mark = if history.version.as_ref() == Some(&kept.version) { " (live)" } else { "" };
        let size = kept.size.map_or_else(|| "-".into(), |size| HumanBytes(size).to_string());
        [format!("{}{mark}", kept.version), size, time::date_or_dash(kept.date), time::date_or_dash(kept.expires)]
    });
    Report::new(&history, table(["VERSION", "SIZE", "DATE", "EXPIRES"], rows))
}
