//! `export`: one release's files, each checked against its hash, with the versioned values, settings, config,
//! schedules and takedowns. The lists wait in temporary files, so memory does not grow with the site.

use crate::client::api::{Api, escape};
use crate::client::live::{self, file_route, versioned_route};
use crate::client::review;
use crate::client::transfer;
use crate::local::archive::{Archive, DOCUMENTS, Manifest, Saved, Schedule, SpooledBodies};
use crate::local::disk;
use crate::local::spool::Spool;
use crate::output::report::{Report, count};
use crate::output::terminal;
use crate::output::time;
use anyhow::{Context, Result, ensure};
use indicatif::{HumanBytes, ProgressBar};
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
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fs, path::PathBuf};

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

/// A body to fetch.
#[derive(Serialize, Deserialize)]
struct Download {
    /// Its path on the site, or a versioned value's name.
    name: String,
    /// Where it belongs in the export.
    place: String,
    route: String,
    sha256: Option<Digest>,
    size: u64,
    expires: Option<Seconds>,
}

impl Export {
    pub fn run(self, api: &Api) -> Result<Report> {
        // Before the live files, so that a schedule that goes live meanwhile fails the export instead of being missed.
        let scheduled = scheduled_drafts(api)?;
        let mut files = Spool::default();
        let listing = live::visit_files(api, "/", |file| {
            file_route(&file.path)?;
            if time::has_passed(file.expires) { Ok(()) } else { files.push(&file) }
        })?;
        ensure!(!listing.is_mixed, "A release was published while the files were being listed. Export again.");
        let mut values = Vec::new();
        for name in versioned_names(api)? {
            values.extend(live::current(api, &name)?.map(|version| Download::of_value(name, version)));
        }
        let mut waiting = Vec::new();
        for draft in &scheduled {
            let mut files = Spool::default();
            live::visit_draft_files(api, &draft.draft, |file| files.push(&file))?;
            waiting.push((draft.draft.clone(), files));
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
        let summary = Summary {
            release: listing.release,
            files: files.len(),
            versioned: values.len(),
            schedules: manifest.schedules.len(),
            takedowns: manifest.takedowns.len(),
            renamed: 0,
        };
        Lists { files, values, waiting }
            .save(api, &mut archive, &mut manifest)
            .with_context(|| format!("The export is incomplete. Remove {} and export again", self.dir.display()))?;
        let summary = Summary { renamed: archive.finish(&mut manifest)?, ..summary };
        Report::new(&summary, summary.text())
    }
}

/// All the bodies that the site has.
struct Lists {
    files: Spool<ListedFile>,
    values: Vec<Download>,
    /// The id and the files of each schedule, in the manifest's order.
    waiting: Vec<(String, Spool<ListedFile>)>,
}

impl Lists {
    /// Saves each body in the archive, and lists it in the manifest.
    fn save(mut self, api: &Api, archive: &mut Archive, manifest: &mut Manifest<SpooledBodies>) -> Result<()> {
        let mut live = Spool::default();
        let total = self.files.len();
        let downloads = self.files.read()?.map(|file| file.and_then(|file| Ok((Download::of_file(&file)?, file))));
        fetch_all(api, archive, total, downloads, |file, saved| {
            manifest.sources.entry(file.source.clone()).or_default().push(&(file.path.clone(), saved.clone()))?;
            if self.waiting.is_empty() { Ok(()) } else { live.push(&(file, saved)) }
        })?;
        fetch_named(api, archive, self.values.len(), self.values.into_iter().map(Ok), &mut manifest.versioned)?;

        for (place, ((draft, mut files), schedule)) in self.waiting.into_iter().zip(&mut manifest.schedules).enumerate()
        {
            // Most of a schedule's files are the live ones, and share their bodies. Both lists are in path order.
            let mut live = live.read()?;
            let mut twin: Option<(ListedFile, Saved)> = live.next().transpose()?;
            let mut own = Spool::default();
            for file in files.read()? {
                let file = file?;
                while twin.as_ref().is_some_and(|(twin, _)| twin.path < file.path) {
                    twin = live.next().transpose()?;
                }
                match twin.as_ref().filter(|(twin, _)| is_same(twin, &file)) {
                    Some((_, saved)) => schedule.files.push(&(file.path, saved.clone()))?,
                    None => own.push(&Download::of_scheduled(place, &draft, &file)?)?,
                }
            }
            fetch_named(api, archive, own.len(), own.read()?, &mut schedule.files)?;
        }
        Ok(())
    }
}

fn is_same(a: &ListedFile, b: &ListedFile) -> bool {
    a.path == b.path && a.version == b.version && a.sha256 == b.sha256 && a.expires == b.expires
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

fn schedule_of(draft: ListedDraft) -> Option<Schedule<SpooledBodies>> {
    let ListedDraft { name, at, source, prefix, merge, keep_newer, keep_assets, message, author, .. } = draft;
    let note = Note { message, author };
    Some(Schedule { name, at: at?, source, prefix, merge, keep_newer, keep_assets, note, files: Spool::default() })
}

/// Saves each body in the archive, and hands it to `keep` with the tag that its download came with.
fn fetch_all<T: Send>(
    api: &Api,
    archive: &mut Archive,
    total: usize,
    downloads: impl Iterator<Item = Result<(Download, T)>>,
    mut keep: impl FnMut(T, Saved) -> Result<()>,
) -> Result<()> {
    let placed = downloads.map(|item| {
        let (download, tag) = item?;
        let place = archive.reserve(download.place)?;
        let file = archive.locate(&place)?;
        Ok((Download { place, ..download }, file, tag))
    });
    let bar = transfer::progress("Downloading", total, "files")?;
    transfer::stream(
        &bar,
        placed,
        |(download, ..)| download.size,
        |(download, file, tag)| Ok((tag, download.fetch(api, file, &bar).context(download.name)?)),
        |(tag, saved)| keep(tag, saved),
    )
}

fn fetch_named(
    api: &Api,
    archive: &mut Archive,
    total: usize,
    downloads: impl Iterator<Item = Result<Download>>,
    bodies: &mut SpooledBodies,
) -> Result<()> {
    let named = downloads.map(|download| {
        let download = download?;
        let name = download.name.clone();
        Ok((download, name))
    });
    fetch_all(api, archive, total, named, |name, saved| bodies.push(&(name, saved)))
}

/// A value written to KV by hand is not listed until the Worker is asked for it, so the routes' names count too.
fn versioned_names(api: &Api) -> Result<BTreeSet<String>> {
    let routes = api.get("settings")?.parse::<Settings>()?.routes;
    let listed = live::values(api)?.versioned.into_iter().map(|value| value.name);
    Ok(listed.chain(routes.versioned_names().map(String::from)).collect())
}

impl Download {
    fn of_file(file: &ListedFile) -> Result<Self> {
        let ListedFile { path, version, sha256, size, expires, .. } = file.clone();
        let route = format!("{}?listed={version}-{sha256}", file_route(&path)?);
        Ok(Self { place: format!("files{path}"), route, name: path, sha256: Some(sha256), size, expires })
    }

    fn of_scheduled(place: usize, draft: &str, file: &ListedFile) -> Result<Self> {
        let route = format!("{}?draft={}", file_route(&file.path)?, escape(draft));
        Ok(Self { place: format!("schedules/{}{}", place + 1, file.path), route, ..Self::of_file(file)? })
    }

    fn of_value(name: String, KeptVersion { version, sha256, size, expires, .. }: KeptVersion) -> Self {
        let route = format!("{}/{version}", versioned_route(&name));
        Self { place: format!("versioned/{name}"), name, route, sha256, size: size.unwrap_or(FILE_BYTES), expires }
    }

    fn fetch(&self, api: &Api, file: PathBuf, bar: &ProgressBar) -> Result<Saved> {
        // A large file would leave the count of files standing still.
        let progress = |received| match self.size {
            ..=FILE_BYTES => {}
            size if received == size => bar.set_message(""),
            size => bar.set_message(format!("({} of {})", HumanBytes(received), HumanBytes(size))),
        };
        let received = api.download(&self.route, &file, progress)?;
        let (sha256, size) = disk::digest(&file)?;
        ensure!(self.sha256.is_none_or(|listed| listed == sha256), "It changed during the export.");
        let stored = |name: &str| Some((name.into(), String::from_utf8_lossy(received.get(name)?.as_bytes()).into()));
        let headers = STORED_HEADERS.into_iter().filter_map(stored).collect();
        Ok(Saved { file: self.place.clone(), sha256, size, headers, expires: self.expires })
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
