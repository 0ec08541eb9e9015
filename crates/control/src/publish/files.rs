//! The operations on one file, and the list of all of them. Each change is a release like any other.

use crate::confinement;
use crate::publish::commit::{self, Made};
use crate::publish::content::{self, Content};
use crate::publish::effects::NewRelease;
use crate::publish::exposure::Gate;
use crate::publish::upload::{self, NewBody};
use crate::publish::waiting;
use crate::publish::{history, paths};
use crate::reply::Reply;
use crate::store::claims::Claim;
use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, LiveSource};
use crate::store::{Tx, releases, tables};
use crate::sync::budget::{self, Urgency};
use crate::sync::{flush, ownership};
use crate::writer::Writer;
use newsstand_http::path;
use newsstand_model::api::files::{FileDeleted, FileList, FilePut, ListedFile};
use newsstand_model::api::releases::ReleaseKind;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::envelope;
use newsstand_model::format::file::{File, Location};
use newsstand_model::format::guard::{Guard, Protection};
use newsstand_model::format::index::SITE;
use newsstand_model::format::rules::RulesFile;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::ReleaseId;
use newsstand_model::wire::{ChangeOptions, Upload};
use std::collections::BTreeMap;

/// The source of a new file that was put singly.
const API: &str = "api";
const PAGE: usize = 1_000;

fn file_etag(file: &File) -> String {
    envelope::etag(file.version, Some(file.sha256))
}

fn no_such_file(path: &str) -> Problem {
    Code::NotFound.because(format!("There is no file {path:.200?}. GET files lists them."))
}

pub async fn put<P: Platform>(
    writer: &Writer<P>,
    path: &str,
    upload: &Upload,
    bytes: P::Blob,
) -> Result<Reply<FilePut>> {
    path::check_file(path).map_err(Problem::invalid)?;
    let guard = Guard::of(&Protection::of(&*writer.view().settings()?));
    let prefix = owner(&writer.view(), path)?.0.table.prefix;
    let (new, headers) = NewBody::blob(path, prefix.as_deref(), &upload.headers, bytes).await?;
    let content = Content { sha256: new.sha256, size: new.bytes.size(), headers, expires: upload.expires };
    if upload.options.is_conditional() {
        writer.wait_for_claims(path).await;
    }
    let tx = &writer.view();
    ownership::refuse_foreign_index(tx)?;
    let (source, before) = destination(tx, path, &upload.options)?;
    let unchanged =
        before.filter(|before| content.is_in(before) && content::is_usable(tx, path, before).unwrap_or(false));
    paths::refuse_conflict(tx, path, &paths::of_other_sources(tx, &source.name)?)?;

    let (location, urgency) = match unchanged {
        Some(file) => (file.location, Urgency::Ordinary),
        None => {
            budget::afford(tx, 2, Urgency::Ordinary)?;
            let _claim =
                writer.view().claims().add(Claim { subject: path.into(), writes: 1, adds_name: false }, tx.now);
            (Location::Blob { written: upload::store_object(writer, new).await? }, Urgency::Prepaid)
        }
    };
    flush::change(writer, &MutableKey::Index, |tx| {
        let (source, before) = destination(tx, path, &upload.options)?;
        let after = match before.filter(|before| content.is_in(before)) {
            Some(before) if content::is_usable(tx, path, &before)? => File { expires: content.expires, ..before },
            _ => content.next_entry(
                source.table.get(path, tx)?.as_ref(),
                tables::version_floor(tx)?,
                tx.seconds(),
                location,
            ),
        };
        let table = commit::edited(tx, &source, [Ok((path.into(), Some(after)))].into_iter())?;
        // The route may have been lifted while the bytes were on their way to KV.
        let gate = Gate::new(tx, &source, guard, Protection::of(&*tx.settings()?), &[]);
        let new = NewRelease::new(&source, &table, ReleaseKind::Put, &upload.options.note);
        let Made { release, warnings, .. } = commit::commit(tx, &NewRelease { urgency, gate: Some(&gate), ..new })?;
        let status = if before.is_some() { 200 } else { 201 };
        Ok(Reply::new(status, FilePut { release, version: after.version, warnings }))
    })
    .await
}

/// The source that a put goes to, and the file that it replaces, which must meet the preconditions.
fn destination(tx: &Tx, path: &str, options: &ChangeOptions) -> Result<(LiveSource, Option<File>)> {
    let (source, file) = owner(tx, path)?;
    options.check(file.as_ref().map(file_etag).as_deref())?;
    Ok((source, file))
}

/// The source that has a path live or scheduled, or whose rules file it is, or else the one for new files.
fn owner(tx: &Tx, path: &str) -> Result<(LiveSource, Option<File>)> {
    confinement::check_path(tx, path)?;
    let (source, file) = match sources::live_file(tx, path)? {
        Some((source, file)) => (source, Some(file)),
        None => {
            let scheduled = paths::owner(tx, path, &paths::scheduled(tx)?)?.map(|owned| owned.source.clone());
            let has_rules_here =
                |source: &LiveSource| RulesFile::at(path, source.table.prefix.as_deref()) != RulesFile::at(path, None);
            let ruled = sources::all(tx)?.into_iter().find(has_rules_here).map(|source| source.name);
            let name = scheduled.or(ruled).or_else(|| tx.grant()?.source.clone());
            (sources::get(tx, name.as_deref().unwrap_or(API))?, None)
        }
    };
    confinement::check_source(tx, &source.name)?;
    Ok((source, file))
}

/// A dropped asset belongs to no source, so a token that has only a source cannot reach one.
fn dropped_file(tx: &Tx, path: &str) -> Result<Option<File>> {
    let may_reach = tx.grant().is_none_or(|grant| grant.source.is_none() || grant.prefix.is_some());
    Ok(tables::dropped(tx)?.get(path, tx)?.filter(|file| may_reach && file.is_served(tx.now)))
}

pub fn find(tx: &Tx, path: &str, release: Option<ReleaseId>) -> Result<File> {
    confinement::check_path(tx, path)?;
    if let Some(release) = release {
        let absent = || Code::NotFound.because(format!("There was no file {path:.200?} in release {release}."));
        return history::file_at(tx, path, release)?.ok_or_else(absent);
    }
    match sources::live_file(tx, path)? {
        Some((source, file)) => confinement::check_source(tx, &source.name).map(|()| file),
        None => dropped_file(tx, path)?.ok_or_else(|| no_such_file(path)),
    }
}

/// It may use the reserve of writes. Deleting a dropped asset by name ends its day of grace.
pub fn delete(tx: &Tx, path: &str, options: &ChangeOptions) -> Result<Reply<FileDeleted>> {
    options.check(Some(&file_etag(&find(tx, path, None)?)))?;
    let (source, withdrawn) = match sources::live_file(tx, path)? {
        Some((source, _)) => (source, None),
        None => (sources::get(tx, tx.grant().and_then(|grant| grant.source.as_deref()).unwrap_or(SITE))?, Some(path)),
    };
    let table = commit::edited(tx, &source, [Ok((path.into(), None))].into_iter())?;
    let new = NewRelease::new(&source, &table, ReleaseKind::Delete, &options.note);
    let new = NewRelease { urgency: Urgency::Urgent, keeps_assets: false, withdrawn, ..new };
    let Made { release, mut warnings, .. } = commit::commit(tx, &new)?;
    warnings.extend(waiting::holder_warnings(tx, path)?);
    Ok(Reply::ok(FileDeleted { release, warnings }))
}

pub fn list(tx: &Tx, prefix: &str, after: &str) -> Result<FileList> {
    list_of(tx, &sources::all(tx)?, prefix, after)
}

/// One page of the files of some sources, as far as the token may see them.
pub fn list_of(tx: &Tx, sources: &[LiveSource], prefix: &str, after: &str) -> Result<FileList> {
    let own = tx.grant().and_then(|grant| grant.prefix.as_ref()).map(|own| format!("{own}/")).unwrap_or_default();
    let mut files = Vec::new();
    let mut prefixes = BTreeMap::new();
    for source in sources.iter().filter(|source| confinement::has_source(tx, &source.name)) {
        if let Some(prefix) = &source.table.prefix {
            prefixes.insert(source.name.clone(), prefix.clone());
        }
        let start = files.len();
        for listed in source.table.files(after.max(prefix).max(&own), tx) {
            let (path, file @ File { version, size, sha256, expires, .. }) = listed?;
            if !path.starts_with(prefix) || !path.starts_with(&own) || files.len() - start > PAGE {
                break;
            }
            if path != after && file.is_served(tx.now) {
                files.push(ListedFile { path, version, size, sha256, source: source.name.clone(), expires });
            }
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        files.truncate(PAGE + 1);
    }
    let has_more = files.len() > PAGE;
    files.truncate(PAGE);
    let cursor = files.last().filter(|_| has_more).map(|file| file.path.clone());
    Ok(FileList { release: releases::newest(tx)?, files, cursor, prefixes })
}

/// How many files are served, dropped assets apart.
pub fn count(tx: &Tx) -> Result<u64> {
    let count =
        |source: &LiveSource| Ok(source.state.files.saturating_sub(source.table.expired(tx.now, tx)?.len() as u64));
    sources::all(tx)?.iter().map(count).sum()
}
