//! `put`: one file or versioned value now, or one file at a later time.

use super::address::Address;
use super::launch::{Pending, describe_schedule};
use super::note::NoteOptions;
use crate::client::api::{Api, Body, Headers, with_note};
use crate::client::draft::Draft;
use crate::client::live::{self, file_route, versioned_route};
use crate::client::upload::{Details, Files, Place, Upload};
use crate::local::disk;
use crate::local::input::{Input, OnDisk};
use crate::output::report::Report;
use crate::output::terminal;
use crate::output::time;
use anyhow::{Context, Result, ensure};
use newsstand_model::api::drafts::{Commit, Committed};
use newsstand_model::api::files::FilePut;
use newsstand_model::api::versioned::Uploaded;
use newsstand_model::limits::FILE_BYTES;
use newsstand_model::units::Seconds;
use std::path::PathBuf;
use std::sync::Arc;

/// The source that the Worker gives a new file that is put.
const PUT_SOURCE: &str = "api";

#[derive(clap::Args)]
pub struct Put {
    /// The file to read, or - for standard input
    file: PathBuf,
    /// Its path on the site, or a live page's address. One that ends in / gets the file's name added
    #[arg(default_value = "/", conflicts_with = "versioned")]
    path: String,
    /// Publish it as the next version of this versioned value, such as homepage-html
    #[arg(long, value_name = "NAME", conflicts_with_all = ["at", "message", "author"])]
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
    /// Go live at this time, such as 2030-01-31T09:00+01:00, or "2030-01-31 09:00" in local time
    #[arg(long, value_name = "TIME", value_parser = time::parse_schedule)]
    at: Option<Seconds>,
    /// Stop serving it after this long, such as 15m or 7d
    #[arg(long, value_name = "DURATION", value_parser = time::parse_duration, conflicts_with = "expires")]
    ttl: Option<u64>,
    /// Stop serving it at this time, such as 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = time::parse_date)]
    expires: Option<Seconds>,
    #[command(flatten)]
    note: NoteOptions,
}

impl Put {
    pub fn run(self, api: &Api) -> Result<Report> {
        let query = match (self.ttl, self.expires) {
            (Some(ttl), _) => format!("?ttl={ttl}"),
            (_, Some(expires)) => format!("?expires={expires}"),
            _ => String::new(),
        };
        if let Some(name) = &self.versioned {
            let bytes = disk::read(&self.file, FILE_BYTES)?;
            let reply = api.put(&(versioned_route(name) + &query), &self.headers(), Body::Bytes(&bytes))?;
            return reply.report(format!("Published {name} as {}.", reply.parse::<Uploaded>()?.version));
        }
        let path = self.site_path(api)?;
        let route = file_route(&path)? + &query;
        match (Input::read(&self.file)?, self.at) {
            (input, Some(at)) => self.schedule(api, &path, &input.on_disk()?, at),
            (Input::Large(file), None) => self.put_large(api, &path, &file),
            (Input::Small(bytes), None) => {
                let route = with_note(&route, &self.note.resolve(api, Some(&self.file))?);
                let reply = api.put(&route, &self.headers(), Body::Bytes(&bytes))?;
                reply.report(describe(&path, &reply.parse()?))
            }
        }
    }

    /// Only a draft can upload a file in chunks.
    fn put_large(&self, api: &Api, path: &str, file: &OnDisk) -> Result<Report> {
        let expires = self.ttl.map(|ttl| Seconds(time::now().0.saturating_add(ttl))).or(self.expires);
        let (_, Committed { release, warnings, .. }) = self.merge(api, path, file, expires, &Commit::default())?;
        let gone = || format!("{path} was published in release {release}, and has since expired or been removed.");
        let put = FilePut { release, version: live::file(api, path)?.with_context(gone)?.version, warnings };
        Report::new(&put, describe(path, &put))
    }

    fn schedule(&self, api: &Api, path: &str, file: &OnDisk, at: Seconds) -> Result<Report> {
        api.require_format(2, "Previews and schedules")?;
        let expires = self.ttl.map(|ttl| Seconds(at.0 + ttl)).or(self.expires);
        ensure!(expires.is_none_or(|expires| expires > at), "--expires must be later than --at.");
        let (id, committed) = self.merge(api, path, file, expires, &Commit { at: Some(at), ..Commit::default() })?;
        let text = describe_schedule(&committed, &id).context("The Worker did not confirm the schedule.")?;
        Report::new(Pending::new(&id, None, Some(&committed)), text)
    }

    /// Commits a draft that merges this one file into the source that a put would go to, and gives the draft's id too.
    fn merge(
        &self,
        api: &Api,
        path: &str,
        file: &OnDisk,
        expires: Option<Seconds>,
        commit: &Commit,
    ) -> Result<(String, Committed)> {
        let (sha256, size) = disk::digest(file.path())?;
        let details = Arc::new(Details { place: Place::File(file.path().into()), headers: self.headers(), expires });
        let own_source = api.grant()?.and_then(|grant| grant.source.clone());
        let source = live::source_of(api, path)?.or(own_source).unwrap_or_else(|| PUT_SOURCE.into());
        let files = Files::from(vec![Upload { path: path.into(), sha256, size, details }]);
        let note = self.note.resolve(api, Some(&self.file))?;
        let staged = Draft { merge: true, note, ..Draft::new(&files, &source) }.stage(api)?;
        let committed = staged.commit(api, commit)?;
        Ok((staged.id, committed))
    }

    fn headers(&self) -> Headers {
        let given = [
            ("content-type", &self.content_type),
            ("cache-control", &self.cache_control),
            ("content-language", &self.content_language),
            ("content-disposition", &self.content_disposition),
        ];
        given.into_iter().filter_map(|(name, value)| Some((name.into(), value.clone()?))).collect()
    }

    /// The path as it was typed, unless that is not live and is the address of a file that is.
    fn site_path(&self, api: &Api) -> Result<String> {
        let address = Address::parse(&self.path);
        let typed = address.typed();
        let name = self.file.file_name().and_then(|name| name.to_str()).filter(|&name| name != "-");
        if typed.ends_with('/') {
            return Ok(
                typed.to_owned() + name.context("Give the path on the site, with a file name, such as /index.html.")?
            );
        }
        // Only HTML replaces the page at an address, so that `put data.json /report` leaves /report.html alone.
        let may_be_page = name.is_some_and(|name| name.ends_with(".html")) && !typed.ends_with(".html");
        if may_be_page || typed != address.decoded {
            match address.live_file(api)? {
                Some(file) if may_be_page || file == typed || file == address.decoded => return Ok(file),
                _ if typed != address.decoded => terminal::warn(&format!(
                    "The new file's path is {typed}, exactly as typed. If you meant {}, type that.",
                    address.decoded
                )),
                _ => {}
            }
        }
        Ok(typed.into())
    }
}

fn describe(path: &str, FilePut { release, version, .. }: &FilePut) -> String {
    format!("Published {path} as {version} in release {release}.")
}
