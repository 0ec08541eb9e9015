//! `export`: one release's files, each checked against its hash, with the versioned values, settings and config.

use crate::client::api::Api;
use crate::client::live::{self, file_route, versioned_route};
use crate::client::transfer;
use crate::client::upload::Entry;
use crate::local::archive::{Archive, DOCUMENTS, Manifest, Saved};
use crate::local::disk;
use crate::output::report::{Report, count};
use crate::output::time;
use anyhow::{Context, Result, ensure};
use newsstand_model::api::files::ListedFile;
use newsstand_model::api::versioned::KeptVersion;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::settings::Settings;
use newsstand_model::format::stored_headers::STORED_HEADERS;
use newsstand_model::limits::FILE_BYTES;
use newsstand_model::units::{ReleaseId, Seconds};
use serde::Serialize;
use std::{collections::BTreeSet, fs, path::PathBuf};

#[derive(clap::Args)]
pub struct Export {
    /// A new or empty folder
    dir: PathBuf,
}

#[derive(Serialize)]
struct Summary {
    release: ReleaseId,
    files: usize,
    versioned: usize,
    renamed: usize,
}

/// A body to fetch: a file of some source, or else a versioned value.
struct Download {
    source: Option<String>,
    name: String,
    route: String,
    sha256: Option<Digest>,
    size: u64,
    expires: Option<Seconds>,
}

impl Export {
    pub fn run(self, api: &Api) -> Result<Report> {
        let listing = live::files(api, "/")?;
        ensure!(!listing.is_mixed, "A release was published while the files were being listed. Export again.");
        let files = listing.files.into_iter().filter(|file| !time::has_passed(file.expires));
        let mut downloads = files.map(Download::of_file).collect::<Result<Vec<_>>>()?;
        for name in versioned_names(api)? {
            downloads.extend(live::current(api, &name)?.map(|version| Download::of_value(name, version)));
        }

        let mut archive = Archive::create(&self.dir)?;
        // After the listing, so that a rule added just before a private file is never missed.
        for route in DOCUMENTS {
            fs::write(archive.document(route), api.get(route)?.json.get())?;
        }
        let placed = downloads.into_iter().map(|download| Ok((archive.reserve(download.place())?, download)));
        let placed = placed.collect::<Result<Vec<_>>>()?;
        let fetch = |(file, it): &(String, Download)| it.fetch(api, archive.locate(file)?).context(it.name.clone());
        let entries = transfer::each("Downloading", "files", &placed, |(_, download)| download.size, fetch)
            .with_context(|| format!("The export is incomplete. Remove {} and export again", self.dir.display()))?;

        let mut manifest = Manifest::new();
        for ((file, Download { source, name, .. }), entry) in placed.into_iter().zip(entries) {
            let group = source.map_or(&mut manifest.versioned, |source| manifest.sources.entry(source).or_default());
            group.insert(name, Saved { file, entry });
        }
        let summary = Summary {
            release: listing.release,
            files: manifest.sources.values().map(|files| files.len()).sum(),
            versioned: manifest.versioned.len(),
            renamed: archive.finish(&manifest)?,
        };
        Report::new(&summary, summary.text())
    }
}

/// A value written to KV by hand is not listed until the Worker is asked for it, so the routes' names count too.
fn versioned_names(api: &Api) -> Result<BTreeSet<String>> {
    let routes = api.get("settings")?.parse::<Settings>()?.routes;
    let listed = live::values(api)?.versioned.into_iter().map(|value| value.name);
    Ok(listed.chain(routes.versioned_names().map(String::from)).collect())
}

impl Download {
    fn of_file(ListedFile { path, source, version, sha256, size, expires }: ListedFile) -> Result<Self> {
        let route = format!("{}?listed={version}-{sha256}", file_route(&path)?);
        Ok(Self { source: Some(source), route, name: path, sha256: Some(sha256), size, expires })
    }

    fn of_value(name: String, KeptVersion { version, sha256, size, expires, .. }: KeptVersion) -> Self {
        let route = format!("{}/{version}", versioned_route(&name));
        Self { source: None, name, route, sha256, size: size.unwrap_or(FILE_BYTES), expires }
    }

    fn place(&self) -> String {
        if self.source.is_some() { format!("files{}", self.name) } else { format!("versioned/{}", self.name) }
    }

    fn fetch(&self, api: &Api, file: PathBuf) -> Result<Entry> {
        let received = api.download(&self.route, &file)?;
        let (sha256, size) = disk::digest(&file)?;
        ensure!(self.sha256.is_none_or(|listed| listed.to_string() == sha256), "It changed during the export.");
        let stored = |name: &str| Some((name.into(), String::from_utf8_lossy(received.get(name)?.as_bytes()).into()));
        let headers = STORED_HEADERS.into_iter().filter_map(stored).collect();
        Ok(Entry { sha256, size, headers, expires: self.expires.map(|expires| expires.0) })
    }
}

impl Summary {
    fn text(&self) -> String {
        let files = count(self.files, "file");
        let values = count(self.versioned, "versioned value");
        let text = format!("Exported release {}: {files}, {values}, the settings and the config.", self.release);
        match self.renamed {
            0 => text,
            n => format!("{text}\n{} could not keep a name here. See renamed/ and manifest.json.", count(n, "file")),
        }
    }
}
