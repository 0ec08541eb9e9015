//! `import`. The settings go first, so a private file is never public. Nothing is replaced or removed, and what is
//! already there is skipped, so an import that stopped can be run again.

use super::document;
use crate::client::api::{Api, Body};
use crate::client::draft::{Draft, Files, Upload};
use crate::client::live::{self, versioned_route};
use crate::json::Object;
use crate::local;
use crate::local::archive::{Archive, DOCUMENTS, Saved};
use crate::output::report::{Report, count};
use crate::output::time;
use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::{collections::BTreeMap, path::PathBuf};

const NOT_EMPTY: &str = "Nothing was imported: import needs an empty deployment, and this one has its own";

#[derive(clap::Args)]
pub struct Import {
    /// A folder that `newsstand export` wrote
    dir: PathBuf,
    /// If today's KV writes are too few, upload as many files as they allow and finish on a later run
    #[arg(long)]
    upload_what_fits: bool,
}

impl Import {
    pub fn run(self, api: &Api) -> Result<Report> {
        let archive = Archive::open(&self.dir)?;
        let manifest = archive.manifest()?;
        let sources = manifest.sources.into_iter().map(|(source, files)| Ok((source, verified(&archive, files)?)));
        let sources: BTreeMap<_, _> = sources.collect::<Result<_>>()?;
        let values = verified(&archive, manifest.versioned)?;
        let (files, versioned) = (sources.values().map(Files::len).sum(), values.len());

        check_files(api, &sources)?;
        let values = absent_values(api, values)?;
        for (route, text, etag) in absent_documents(api, &archive)? {
            document::store(api, route, &text, etag).with_context(|| format!("{route}.json"))?;
        }
        for (source, files) in sources.iter().filter(|(_, files)| !files.is_empty()) {
            let outcome = Draft { files, source, merge: true }.publish(api, self.upload_what_fits)?;
            if outcome.release.is_none() {
                let json = json!({ "finished": false, "source": source, "uploaded": outcome.uploaded });
                return Ok(Report::new(json, outcome.postponed())?.finished(false));
            }
        }
        for (name, Upload { entry, file }) in values {
            let query = entry.expires.map(|expires| format!("?expires={expires}")).unwrap_or_default();
            api.put(&(versioned_route(&name) + &query), &entry.headers, Body::File(&file)).context(name)?;
        }
        let (file_count, value_count) = (count(files, "file"), count(versioned, "versioned value"));
        let text = format!("Imported {file_count}, {value_count}, the settings and the config.");
        Report::new(json!({ "finished": true, "files": files, "versioned": versioned }), text)
    }
}

/// The bodies that have not expired, each checked against the manifest.
fn verified(archive: &Archive, saved: BTreeMap<String, Saved>) -> Result<Files> {
    let unexpired = saved.into_iter().filter(|(_, saved)| !time::has_passed(saved.entry.expires));
    let verify = |(name, Saved { file, entry }): (String, Saved)| {
        let file = archive.locate(&file)?;
        let (sha256, _) = local::digest(&file)?;
        ensure!(sha256 == entry.sha256, "{} has changed since the export. Nothing was imported.", file.display());
        Ok((name, Upload { entry, file }))
    };
    unexpired.map(verify).collect()
}

fn check_files(api: &Api, sources: &BTreeMap<String, Files>) -> Result<()> {
    for file in live::files(api, "/")?.files.iter().filter(|file| !time::has_passed(file.expires)) {
        let ours = sources.get(&file.source).and_then(|files| files.get(&file.path));
        ensure!(ours.is_some_and(|ours| ours.entry.sha256 == file.sha256), "{NOT_EMPTY} {}.", file.path);
    }
    Ok(())
}

fn absent_values(api: &Api, mut values: Files) -> Result<Files> {
    for live::Value { name, .. } in live::values(api)?.versioned {
        if let Some(theirs) = live::current(api, &name)? {
            let ours = values.remove(&name).map(|ours| ours.entry.sha256);
            ensure!(ours.is_some() && ours == theirs.sha256, "{NOT_EMPTY} {name}.");
        }
    }
    Ok(values)
}

/// Each document that the site still lacks, with the ETag of the empty one that it replaces.
fn absent_documents(api: &Api, archive: &Archive) -> Result<Vec<(&'static str, String, Option<String>)>> {
    let mut absent = Vec::new();
    for route in DOCUMENTS {
        let (text, current) = (document::read(&archive.document(route))?, api.get(route)?);
        let theirs: Object = current.parse()?;
        if theirs != serde_json::from_str::<Object>(&text)? {
            ensure!(theirs.is_empty(), "{NOT_EMPTY} {route}.");
            absent.push((route, text, current.etag));
        }
    }
    Ok(absent)
}
