//! `import`. The settings and takedowns go first, so a private file is never public. What is already there is skipped, so an import
//! that stopped can be run again. Only `--replace` replaces or removes anything.

use super::export::describe_contents;
use crate::client::api::{Api, Body};
use crate::client::documents;
use crate::client::draft::{Draft, Staged};
use crate::client::live::{self, file_route, versioned_route};
use crate::client::review;
use crate::client::upload::{Details, Files, Place, Upload};
use crate::json::Object;
use crate::local::archive::{Archive, Bodies, DOCUMENTS, Saved, Schedule};
use crate::local::disk;
use crate::local::document;
use crate::output::report::Report;
use crate::output::terminal;
use crate::output::time;
use crate::private_routes::{with_closed_routes, with_private_routes};
use anyhow::{Context, Result, anyhow, ensure};
use newsstand_flags::Config;
use newsstand_model::api::drafts::Commit;
use newsstand_model::api::drafts::ListedDraft;
use newsstand_model::api::takedowns::NewTakedown;
use newsstand_model::api::versioned::ListedName;
use newsstand_model::format::takedown::Takedown;
use serde_json::json;
use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

const NOT_EMPTY: &str =
    "Nothing was imported: without --replace, import needs an empty deployment, and this one has its own";

#[derive(clap::Args)]
pub struct Import {
    /// A folder that `newsstand export` wrote
    dir: PathBuf,
    /// Restore over a live site: replace its files, versioned values, settings and config, and remove the rest
    #[arg(long)]
    replace: bool,
    /// If today's KV writes are too few, upload as many files as they allow and finish on a later run
    #[arg(long)]
    upload_what_fits: bool,
}

impl Import {
    pub fn run(self, api: &Api) -> Result<Report> {
        let archive = Archive::open(&self.dir)?;
        let manifest = archive.manifest()?;
        let sources = manifest.sources.into_iter().map(|(source, files)| Ok((source, verified(&archive, files)?)));
        let mut sources: BTreeMap<_, _> = sources.collect::<Result<_>>()?;
        let values = verified(&archive, manifest.versioned)?;
        let mut schedules = Vec::new();
        for mut schedule in manifest.schedules {
            let files = verified(&archive, std::mem::take(&mut schedule.files))?;
            schedules.push((schedule, files));
        }
        let files = sources.values().map(Files::len).sum();
        let versioned = values.len();
        if !manifest.prefixes.is_empty() || !manifest.takedowns.is_empty() || !schedules.is_empty() {
            api.require_format(3, "This export's prefixes, takedowns and schedules")?;
        }

        let mut absent: Vec<_> = values.iter().collect();
        if self.replace {
            prepare_replacement(api, &archive, &mut sources)?;
        } else {
            check_files(api, &sources)?;
            absent = absent_values(api, &values)?;
            for (route, text, etag) in absent_documents(api, &archive)? {
                documents::store(api, route, &text, etag).with_context(|| format!("{route}.json"))?;
            }
        }
        restore_takedowns(api, &manifest.takedowns)?;
        // The sources to empty go last, so that an import that stops has removed as little as it can.
        let (filled, emptied): (Vec<_>, Vec<_>) = sources.iter().partition(|(_, files)| !files.is_empty());
        for (source, files) in filled.into_iter().chain(emptied.into_iter().filter(|_| self.replace)) {
            let draft = Draft {
                merge: !self.replace,
                prefix: manifest.prefixes.get(source).map(String::as_str),
                upload_what_fits: self.upload_what_fits,
                ..Draft::new(files, source)
            };
            let staged = draft.stage(api)?;
            if !staged.is_complete() {
                return postponed(source, &staged);
            }
            staged.commit(api, &Commit::default())?;
        }
        for value in absent {
            let Details { headers, expires, .. } = &*value.details;
            let query = expires.map(|expires| format!("?expires={expires}")).unwrap_or_default();
            let route = versioned_route(&value.path) + &query;
            api.put(&route, headers, Body::File(&value.file())).context(value.path.clone())?;
        }
        if self.replace {
            finish_replacement(api, &archive, &values)?;
        }

        let mut drafts = if schedules.is_empty() { Vec::new() } else { review::list(api)? };
        let mut restored = 0;
        for (place, (schedule, files)) in schedules.iter().enumerate() {
            match self.restore_schedule(api, place, schedule, files, &mut drafts)? {
                Restored::Scheduled => restored += 1,
                Restored::NotScheduled(reason) => terminal::warn(&reason),
                Restored::Postponed(staged) => return postponed(&schedule.source, &staged),
            }
        }
        let text = format!("Imported {}.", describe_contents(files, versioned, restored, manifest.takedowns.len()));
        let finished = restored == schedules.len();
        let report = Report::new(json!({ "finished": finished, "files": files, "versioned": versioned }), text)?;
        Ok(report.unfinished_unless(finished))
    }

    /// `drafts` are the site's own. One that an earlier run made for this schedule is taken out of them.
    fn restore_schedule<'a>(
        &self,
        api: &Api,
        place: usize,
        schedule: &'a Schedule<Bodies>,
        files: &'a Files,
        drafts: &mut Vec<ListedDraft>,
    ) -> Result<Restored<'a>> {
        let is_this = |draft: &ListedDraft| {
            draft.at == Some(schedule.at)
                && draft.name == schedule.name
                && draft.source == schedule.source
                && draft.merge == schedule.merge
        };
        if let Some(found) = drafts.iter().rposition(is_this) {
            drafts.remove(found);
            return Ok(Restored::Scheduled);
        }
        // A launch whose time has passed may no longer be wanted, so it waits for an editor, under a name to promote.
        let is_late = time::has_passed(Some(schedule.at));
        let name = schedule.name.clone().or_else(|| is_late.then(|| format!("imported-{}", place + 1)));
        if let Some(name) = name.as_ref().filter(|_| drafts.iter().any(|draft| draft.name == name)) {
            return Ok(Restored::NotScheduled(format!(
                "The schedule {name} was not imported, because the site has a draft of that name. To import it, run \
                 `newsstand drafts discard {name}`, and then this again."
            )));
        }
        let draft = Draft {
            merge: schedule.merge,
            prefix: schedule.prefix.as_deref(),
            name: name.clone(),
            note: schedule.note.clone(),
            upload_what_fits: self.upload_what_fits,
            ..Draft::new(files, &schedule.source)
        };
        let staged = draft.stage(api)?;
        if !staged.is_complete() {
            return Ok(Restored::Postponed(Box::new(staged)));
        }
        if let Some(name) = name.filter(|_| is_late) {
            let at = time::date(schedule.at);
            return Ok(Restored::NotScheduled(format!(
                "The schedule for {at} is past its time, so it is now the draft {name}. `newsstand promote {name}` \
                 makes it live."
            )));
        }
        let Schedule { at, keep_newer, keep_assets, .. } = *schedule;
        staged.commit(api, &Commit { at: Some(at), keep_newer: Some(keep_newer), keep_assets, ..Commit::default() })?;
        Ok(Restored::Scheduled)
    }
}

enum Restored<'a> {
    Scheduled,
    /// With what the editor must do.
    NotScheduled(String),
    /// Today's writes were too few.
    Postponed(Box<Staged<'a>>),
}

fn postponed(source: &str, staged: &Staged) -> Result<Report> {
    let json = json!({ "finished": false, "source": source, "uploaded": staged.uploaded_files });
    Ok(Report::new(json, staged.postponed())?.unfinished())
}

/// Adds those that the site lacks, oldest first. The site's own stay, even with `--replace`.
fn restore_takedowns(api: &Api, takedowns: &[Takedown]) -> Result<()> {
    let live = live::takedowns(api)?;
    for takedown in takedowns.iter().rev().filter(|takedown| live.iter().all(|own| own.path != takedown.path)) {
        let Takedown { path, message, author, .. } = takedown.clone();
        api.post("takedowns", &NewTakedown { path, message, author }).with_context(|| takedown.path.clone())?;
    }
    Ok(())
}

/// The bodies that have not expired, each checked against the manifest.
fn verified(archive: &Archive, saved: Bodies) -> Result<Files> {
    let unexpired = saved.into_iter().filter(|(_, saved)| !time::has_passed(saved.expires));
    let verify = |(name, Saved { file, sha256, size, headers, expires }): (String, Saved)| {
        let file = archive.locate(&file)?;
        let (found, _) = disk::digest(&file)?;
        ensure!(found == sha256, "{} has changed since the export. Nothing was imported.", file.display());
        let details = Arc::new(Details { place: Place::File(file), headers, expires });
        Ok(Upload { path: name.into(), sha256, size, details })
    };
    unexpired.map(verify).collect()
}

/// Stores the export's settings with the site's own private routes kept, since its files are still there. Then deletes
/// each file that the export has under another source, and adds the sources that only the site has, with no files.
fn prepare_replacement(api: &Api, archive: &Archive, sources: &mut BTreeMap<String, Files>) -> Result<()> {
    let config = document::read(&archive.document("config"))?;
    Config::parse(config.as_bytes()).map_err(|reason| anyhow!("config.json: {reason}"))?;
    let wanted = serde_json::from_str(&document::read(&archive.document("settings"))?)?;
    let live = api.get("settings")?.parse()?;
    if wanted != live {
        let mut interim = with_private_routes(&wanted, &live);
        if api.format()? >= 3 && !documents::compare_settings(api, &interim, None)?.exposes.is_empty() {
            terminal::tell(
                "The export gives a private route another audience, so nobody gets in until the import ends.",
            );
            interim = with_closed_routes(&wanted, &live);
        }
        documents::store(api, "settings", &serde_json::to_string_pretty(&interim)?, None).context("settings.json")?;
    }
    for file in live::files(api, "/")?.files {
        if sources.iter().any(|(source, files)| *source != file.source && files.has(&file.path)) {
            api.delete(&file_route(&file.path)?).context(file.path)?;
        }
        sources.entry(file.source).or_default();
    }
    Ok(())
}

/// Deletes the versioned values that the export lacks, and stores its settings and config as they are.
fn finish_replacement(api: &Api, archive: &Archive, values: &Files) -> Result<()> {
    for ListedName { name, .. } in live::values(api)?.versioned {
        if !values.has(&name) {
            api.delete(&versioned_route(&name)).context(name)?;
        }
    }
    for route in DOCUMENTS {
        let text = document::read(&archive.document(route))?;
        documents::store(api, route, &text, None).with_context(|| format!("{route}.json"))?;
    }
    Ok(())
}

fn check_files(api: &Api, sources: &BTreeMap<String, Files>) -> Result<()> {
    for file in live::files(api, "/")?.files.iter().filter(|file| !time::has_passed(file.expires)) {
        let ours = sources.get(&file.source).and_then(|files| files.get(&file.path));
        ensure!(ours.is_some_and(|ours| ours.sha256 == file.sha256), "{NOT_EMPTY} {}.", file.path);
    }
    Ok(())
}

fn absent_values<'a>(api: &Api, values: &'a Files) -> Result<Vec<&'a Upload>> {
    let mut absent: Vec<_> = values.iter().collect();
    for ListedName { name, .. } in live::values(api)?.versioned {
        if let Some(theirs) = live::current(api, &name)? {
            ensure!(values.get(&name).is_some_and(|ours| Some(ours.sha256) == theirs.sha256), "{NOT_EMPTY} {name}.");
            absent.retain(|value| *value.path != name);
        }
    }
    Ok(absent)
}

/// Each document that the site still lacks, with the ETag of the empty one that it replaces.
fn absent_documents(api: &Api, archive: &Archive) -> Result<Vec<(&'static str, String, Option<String>)>> {
    let mut absent = Vec::new();
    for route in DOCUMENTS {
        let text = document::read(&archive.document(route))?;
        let current = api.get(route)?;
        let theirs: Object = current.parse()?;
        if theirs != serde_json::from_str::<Object>(&text)? {
            ensure!(theirs.is_empty(), "{NOT_EMPTY} {route}.");
            absent.push((route, text, current.etag));
        }
    }
    Ok(absent)
}
