//! `export`: one release's files, each checked against its hash, with the versioned values, settings, config,
//! schedules and takedowns.

use crate::client::api::{Api, escape};
use crate::client::live::{self, file_route, versioned_route};
use crate::client::review;
use crate::client::transfer;
use crate::client::upload::Entry;
use crate::local::archive::{Archive, DOCUMENTS, Manifest, Saved, Schedule};
use crate::local::disk;
use crate::output::report::{Report, count};
use crate::output::terminal;
use crate::output::time;
use anyhow::{Context, Result, ensure};
use newsstand_model::api::Note;
use newsstand_model::api::drafts::ListedDraft;
use newsstand_model::api::files::ListedFile;
use newsstand_model::api::versioned::KeptVersion;
use newsstand_model::format::is_default;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::settings::Settings;
use newsstand_model::format::stored_headers::STORED_HEADERS;
use newsstand_model::limits::FILE_BYTES;
use newsstand_model::units::{ReleaseId, Seconds};
use serde::Serialize;
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs,
    path::PathBuf,
};

const LEFT_OUT: &str =
    "Left out: the histories, previews, named tokens, the audit log, sessions, the origin cache and the secrets.";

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
    #[serde(skip_serializing_if = "is_default")]
    schedules: usize,
    #[serde(skip_serializing_if = "is_default")]
    takedowns: usize,
}

/// The part of the manifest that lists a body.
enum Group {
    Source(String),
    Versioned,
    /// By its place among the schedules.
    Schedule(usize),
}

/// A body to fetch.
struct Download {
    group: Group,
    name: String,
    route: String,
    sha256: Option<Digest>,
    size: u64,
    expires: Option<Seconds>,
}

impl Export {
    pub fn run(self, api: &Api) -> Result<Report> {
        // Before the live files, so that a schedule that goes live meanwhile fails the export instead of being missed.
        let scheduled = scheduled_drafts(api)?;
        let listing = live::files(api, "/")?;
        ensure!(!listing.is_mixed, "A release was published while the files were being listed. Export again.");
        let files: Vec<_> = listing.files.into_iter().filter(|file| !time::has_passed(file.expires)).collect();
        let mut downloads = files.iter().map(Download::of_file).collect::<Result<Vec<_>>>()?;
        for name in versioned_names(api)? {
            downloads.extend(live::current(api, &name)?.map(|version| Download::of_value(name, version)));
        }
        // Most of a schedule's files are the live ones, and share their bodies.
        let live: HashSet<_> = files.iter().map(identity).collect();
        let mut shared = Vec::new();
        for (place, draft) in scheduled.iter().enumerate() {
            for file in live::draft_files(api, &draft.draft)? {
                if live.contains(&identity(&file)) {
                    shared.push((place, file.path));
                } else {
                    downloads.push(Download::of_scheduled(place, &draft.draft, &file)?);
                }
            }
        }

        let mut archive = Archive::create(&self.dir)?;
        // After the listings, so that a rule added just before a private file is never missed.
        for route in DOCUMENTS {
            fs::write(archive.document(route), api.get(route)?.json.get())?;
        }
        let mut manifest = Manifest::default();
        manifest.prefixes = listing.prefixes;
        manifest.takedowns = live::takedowns(api)?;
        manifest.schedules = scheduled.into_iter().filter_map(schedule_of).collect();
        fetch_all(api, downloads, &mut archive, &mut manifest)
            .with_context(|| format!("The export is incomplete. Remove {} and export again", self.dir.display()))?;
        for (place, path) in shared {
            let saved = manifest.sources.values().find_map(|files| files.get(&path)).cloned();
            manifest.schedules[place].files.extend(saved.map(|saved| (path, saved)));
        }
        let summary = Summary {
            release: listing.release,
            files: files.len(),
            versioned: manifest.versioned.len(),
            schedules: manifest.schedules.len(),
            takedowns: manifest.takedowns.len(),
            renamed: archive.finish(&mut manifest)?,
        };
        Report::new(&summary, summary.text())
    }
}

fn identity(file: &ListedFile) -> (String, String, Option<u64>) {
    (file.path.clone(), format!("{}-{}", file.version, file.sha256), file.expires.map(|expires| expires.0))
}

/// The scheduled drafts, in the order that they go live.
fn scheduled_drafts(api: &Api) -> Result<Vec<ListedDraft>> {
    let waiting = api.first_status()?.scheduled.len();
    if waiting == 0 {
        return Ok(Vec::new());
    }
    if api.format()? < 3 {
        terminal::warn(&format!("This Worker is too old to export its {}.", count(waiting, "scheduled release")));
        return Ok(Vec::new());
    }
    let mut drafts: Vec<_> = review::list(api)?.into_iter().rev().filter(|draft| draft.at.is_some()).collect();
    drafts.sort_by_key(|draft| draft.at);
    for draft in &drafts {
        let withheld = review::fetch(api, &draft.draft)?.withheld;
        if let Some(first) = withheld.first() {
            terminal::warn(&format!(
                "The schedule {} is exported without {} that would lose protection, such as {first}.",
                draft.name.as_ref().unwrap_or(&draft.draft),
                count(withheld.len(), "file"),
            ));
        }
    }
    Ok(drafts)
}

fn schedule_of(draft: ListedDraft) -> Option<Schedule> {
    let ListedDraft { name, at, source, prefix, merge, keep_newer, keep_assets, message, author, .. } = draft;
    let note = Note { message, author };
    Some(Schedule { name, at: at?, source, prefix, merge, keep_newer, keep_assets, note, files: BTreeMap::new() })
}

/// Saves each body in the archive, and lists it in the manifest.
fn fetch_all(api: &Api, downloads: Vec<Download>, archive: &mut Archive, manifest: &mut Manifest) -> Result<()> {
    let placed = downloads.into_iter().map(|download| Ok((archive.reserve(download.place())?, download)));
    let placed = placed.collect::<Result<Vec<_>>>()?;
    let fetch = |(file, it): &(String, Download)| it.fetch(api, archive.locate(file)?).context(it.name.clone());
    let entries = transfer::each("Downloading", "files", &placed, |(_, download)| download.size, fetch)?;
    for ((file, Download { group, name, .. }), entry) in placed.into_iter().zip(entries) {
        let group = match group {
            Group::Source(source) => manifest.sources.entry(source).or_default(),
            Group::Versioned => &mut manifest.versioned,
            Group::Schedule(place) => &mut manifest.schedules[place].files,
        };
        group.insert(name, Saved { file, entry });
    }
    Ok(())
}

/// A value written to KV by hand is not listed until the Worker is asked for it, so the routes' names count too.
fn versioned_names(api: &Api) -> Result<BTreeSet<String>> {
    let routes = api.get("settings")?.parse::<Settings>()?.routes;
    let listed = live::values(api)?.versioned.into_iter().map(|value| value.name);
    Ok(listed.chain(routes.versioned_names().map(String::from)).collect())
}

impl Download {
    fn of_file(file: &ListedFile) -> Result<Self> {
        let ListedFile { path, source, version, sha256, size, expires } = file.clone();
        let route = format!("{}?listed={version}-{sha256}", file_route(&path)?);
        Ok(Self { group: Group::Source(source), route, name: path, sha256: Some(sha256), size, expires })
    }

    fn of_scheduled(place: usize, draft: &str, file: &ListedFile) -> Result<Self> {
        let route = format!("{}?draft={}", file_route(&file.path)?, escape(draft));
        Ok(Self { group: Group::Schedule(place), route, ..Self::of_file(file)? })
    }

    fn of_value(name: String, KeptVersion { version, sha256, size, expires, .. }: KeptVersion) -> Self {
        let route = format!("{}/{version}", versioned_route(&name));
        Self { group: Group::Versioned, name, route, sha256, size: size.unwrap_or(FILE_BYTES), expires }
    }

    fn place(&self) -> String {
        match self.group {
            Group::Source(_) => format!("files{}", self.name),
            Group::Versioned => format!("versioned/{}", self.name),
            Group::Schedule(place) => format!("schedules/{}{}", place + 1, self.name),
        }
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
        let contents = describe_contents(self.files, self.versioned, self.schedules, self.takedowns);
        let mut lines = vec![format!("Exported release {}: {contents}.", self.release), LEFT_OUT.into()];
        if self.renamed > 0 {
            let files = count(self.renamed, "file");
            lines.push(format!("{files} could not keep a name here. See renamed/ and manifest.json."));
        }
        lines.join("\n")
    }
}

/// As in "9 files, 1 versioned value, 2 schedules, the settings and the config".
pub fn describe_contents(files: usize, versioned: usize, schedules: usize, takedowns: usize) -> String {
    let mut parts = vec![count(files, "file"), count(versioned, "versioned value")];
    for (number, noun) in [(schedules, "schedule"), (takedowns, "takedown")] {
        if number > 0 {
            parts.push(count(number, noun));
        }
    }
    format!("{}, the settings and the config", parts.join(", "))
}
