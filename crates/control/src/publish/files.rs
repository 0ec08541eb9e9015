//! The operations on one file, and the list of all of them. Each change is a release like any other.

use crate::publish::commit::{self, NewRelease};
use crate::publish::content::{self, Content};
use crate::publish::upload::{self, NewBody};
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
use newsstand_model::format::index::SITE;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::ReleaseId;
use newsstand_model::wire::{ChangeOptions, Upload};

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
    let (new, headers) = NewBody::blob(path, &upload.headers, bytes).await?;
    let content = Content { sha256: new.sha256, size: new.bytes.size(), headers, expires: upload.expires };
    if upload.options.is_conditional() {
        writer.wait_for_claims(path).await;
    }
    let tx = &writer.view();
    ownership::refuse_foreign_index(tx)?;
    let (source, before) = destination(tx, path, &upload.options)?;
    let unchanged =
        before.filter(|before| content.is_in(before) && content::is_usable(tx, path, before).unwrap_or(false));
    paths::refuse_conflict(tx, path, &paths::other_sources_tables(tx, &source.name)?)?;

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
        let new = NewRelease { urgency, ..NewRelease::new(&source, &table, ReleaseKind::Put, &upload.options.note) };
        let status = if before.is_some() { 200 } else { 201 };
        Ok(Reply::new(status, FilePut { release: commit::commit(tx, &new)?.0, version: after.version }))
    })
    .await
}

/// The source that a put goes to, and the file that it replaces, which must meet the preconditions.
fn destination(tx: &Tx, path: &str, options: &ChangeOptions) -> Result<(LiveSource, Option<File>)> {
    let (source, file) = sources::live_file(tx, path)?.unzip();
    options.check(file.as_ref().map(file_etag).as_deref())?;
    Ok((source.map_or_else(|| sources::get(tx, API), Ok)?, file))
}

fn dropped_file(tx: &Tx, path: &str) -> Result<Option<File>> {
    Ok(tables::dropped(tx)?.get(path, tx)?.filter(|file| file.is_served(tx.now)))
}

pub fn find(tx: &Tx, path: &str, release: Option<ReleaseId>) -> Result<File> {
    let Some(release) = release else {
        let live = sources::live_file(tx, path)?.map(|(_, file)| file);
        return live.map_or_else(|| dropped_file(tx, path)?.ok_or_else(|| no_such_file(path)), Ok);
    };
    let absent = || Code::NotFound.because(format!("There was no file {path:.200?} in release {release}."));
    history::file_at(tx, path, release)?.ok_or_else(absent)
}

/// A takedown may use the reserve of writes. Deleting a dropped asset by name ends its day of grace.
pub fn delete(tx: &Tx, path: &str, options: &ChangeOptions) -> Result<Reply<FileDeleted>> {
    options.check(Some(&file_etag(&find(tx, path, None)?)))?;
    let (source, withdrawn) = match sources::live_file(tx, path)? {
        Some((source, _)) => (source, None),
        None => (sources::get(tx, SITE)?, Some(path)),
    };
    let table = commit::edited(tx, &source, [Ok((path.into(), None))].into_iter())?;
    let new = NewRelease::new(&source, &table, ReleaseKind::Delete, &options.note);
    let new = NewRelease { urgency: Urgency::Urgent, keeps_assets: false, withdrawn, ..new };
    Ok(Reply::ok(FileDeleted { release: commit::commit(tx, &new)?.0 }))
}

pub fn list(tx: &Tx, prefix: &str, after: &str) -> Result<FileList> {
    let mut files = Vec::new();
    for source in sources::all(tx)? {
        let start = files.len();
        for listed in source.table.files(after.max(prefix), tx) {
            let (path, file @ File { version, size, sha256, expires, .. }) = listed?;
            if !path.starts_with(prefix) || files.len() - start > PAGE {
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
    Ok(FileList { release: releases::newest(tx)?, files, cursor })
}

/// How many files are served, dropped assets apart.
pub fn count(tx: &Tx) -> Result<u64> {
    let count =
        |source: &LiveSource| Ok(source.state.files.saturating_sub(source.table.expired(tx.now, tx)?.len() as u64));
    sources::all(tx)?.iter().map(count).sum()
}
