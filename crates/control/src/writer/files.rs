//! The operations on one file, and the list of all of them. Each change is a release like any other.

use super::Writer;
use super::budget::Urgency;
use super::claims::Claim;
use super::commit::NewRelease;
use super::records::MutableKey;
use super::reply::Reply;
use super::sources::LiveSource;
use super::tx::Tx;
use super::upload::NewBody;
use newsstand_http::path;
use newsstand_model::api::files::{FileDeleted, FileList, FilePut, ListedFile};
use newsstand_model::api::releases::ReleaseKind;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::envelope;
use newsstand_model::format::file::{File, HeadersDigest, Location};
use newsstand_model::format::index::SITE;
use newsstand_model::format::keys::Digest;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::{ReleaseId, Seconds, Version};
use newsstand_model::wire::{ChangeOptions, Upload};

/// The source of a new file that was put singly.
const API: &str = "api";
const PAGE: usize = 1_000;

/// What an editor gives of a file.
#[derive(Clone, Copy)]
pub struct Content {
    pub sha256: Digest,
    pub size: u64,
    pub headers: Option<HeadersDigest>,
    pub expires: Option<Seconds>,
}

impl Content {
    pub fn is_in(&self, file: &File) -> bool {
        (self.sha256, self.headers) == (file.sha256, file.headers)
    }

    /// The entry of a new version, which replaces `before`. `floor` is the highest version of any file that is no
    /// longer live, so that a path never repeats a number.
    pub fn next_entry(self, before: Option<&File>, floor: Version, since: Seconds, location: Location) -> File {
        let Self { sha256, size, headers, expires } = self;
        let version = before.map_or(floor, |before| before.version.max(floor)).next();
        File { sha256, size, version, since, expires, headers, location }
    }
}

fn etag(file: &File) -> String {
    envelope::etag(file.version, Some(file.sha256))
}

fn no_such_file(path: &str) -> Problem {
    Code::NotFound.because(format!("There is no file {path:.200?}. GET files lists them."))
}

impl<P: Platform> Writer<P> {
    pub(super) async fn put_file(&self, path: &str, upload: &Upload, bytes: P::Blob) -> Result<Reply<FilePut>> {
        path::check_file(path).map_err(Problem::invalid)?;
        let (new, headers) = NewBody::blob(path, &upload.headers, bytes).await?;
        let content = Content { sha256: new.sha256, size: new.bytes.size(), headers, expires: upload.expires };
        if upload.options.is_conditional() {
            self.wait_for_claims(path).await;
        }
        let tx = self.view();
        tx.refuse_foreign_index()?;
        let (source, before) = tx.destination(path, &upload.options)?;
        let unchanged = before.filter(|before| content.is_in(before) && tx.is_usable(path, before).unwrap_or(false));
        tx.refuse_conflict(path, &tx.other_sources_tables(&source.name)?)?;

        let (location, urgency) = match unchanged {
            Some(file) => (file.location, Urgency::Ordinary),
            None => {
                tx.afford(2, Urgency::Ordinary)?;
                let _claim =
                    self.memory.claims.add(Claim { subject: path.into(), writes: 1, adds_name: false }, tx.now);
                (Location::Blob { written: self.store_object(new).await? }, Urgency::Prepaid)
            }
        };
        self.change(&MutableKey::Index, |tx| {
            let (source, before) = tx.destination(path, &upload.options)?;
            let after = match before.filter(|before| content.is_in(before)) {
                Some(before) if tx.is_usable(path, &before)? => File { expires: content.expires, ..before },
                _ => content.next_entry(
                    source.table.get(path, tx)?.as_ref(),
                    tx.version_floor()?,
                    tx.seconds(),
                    location,
                ),
            };
            let table = tx.edited(&source, [Ok((path.into(), Some(after)))].into_iter())?;
            let new =
                NewRelease { urgency, ..NewRelease::new(&source, &table, ReleaseKind::Put, &upload.options.note) };
            let status = if before.is_some() { 200 } else { 201 };
            Ok(Reply::new(status, FilePut { release: tx.commit(&new)?.0, version: after.version }))
        })
        .await
    }
}

impl Tx<'_> {
    /// The source that a put goes to, and the file that it replaces, which must meet the preconditions.
    fn destination(&self, path: &str, options: &ChangeOptions) -> Result<(LiveSource, Option<File>)> {
        let (source, file) = self.live_file(path)?.unzip();
        options.check(file.as_ref().map(etag).as_deref())?;
        Ok((source.map_or_else(|| self.source(API), Ok)?, file))
    }

    /// Whether a file is served, and repair has not found its body lost.
    pub fn is_usable(&self, path: &str, file: &File) -> Result<bool> {
        let (name, number) = file.body(path);
        Ok(file.is_served(self.now) && self.has_body(&name, number)?)
    }

    fn dropped_file(&self, path: &str) -> Result<Option<File>> {
        Ok(self.dropped()?.get(path, self)?.filter(|file| file.is_served(self.now)))
    }

    pub fn find_file(&self, path: &str, release: Option<ReleaseId>) -> Result<File> {
        let Some(release) = release else {
            let live = self.live_file(path)?.map(|(_, file)| file);
            return live.map_or_else(|| self.dropped_file(path)?.ok_or_else(|| no_such_file(path)), Ok);
        };
        let absent = || Code::NotFound.because(format!("There was no file {path:.200?} in release {release}."));
        self.file_at(path, release)?.ok_or_else(absent)
    }

    /// A takedown may use the reserve of writes. Deleting a dropped asset by name ends its day of grace.
    pub fn delete_file(&self, path: &str, options: &ChangeOptions) -> Result<Reply<FileDeleted>> {
        options.check(Some(&etag(&self.find_file(path, None)?)))?;
        let (source, withdrawn) = match self.live_file(path)? {
            Some((source, _)) => (source, None),
            None => (self.source(SITE)?, Some(path)),
        };
        let table = self.edited(&source, [Ok((path.into(), None))].into_iter())?;
        let new = NewRelease::new(&source, &table, ReleaseKind::Delete, &options.note);
        let new = NewRelease { urgency: Urgency::Urgent, keeps_assets: false, withdrawn, ..new };
        Ok(Reply::ok(FileDeleted { release: self.commit(&new)?.0 }))
    }

    pub fn list_files(&self, prefix: &str, after: &str) -> Result<FileList> {
        let mut files = Vec::new();
        for source in self.sources()? {
            let start = files.len();
            for listed in source.table.files(after.max(prefix), self) {
                let (path, file @ File { version, size, sha256, expires, .. }) = listed?;
                if !path.starts_with(prefix) || files.len() - start > PAGE {
                    break;
                }
                if path != after && file.is_served(self.now) {
                    files.push(ListedFile { path, version, size, sha256, source: source.name.clone(), expires });
                }
            }
            files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
            files.truncate(PAGE + 1);
        }
        let has_more = files.len() > PAGE;
        files.truncate(PAGE);
        let cursor = files.last().filter(|_| has_more).map(|file| file.path.clone());
        Ok(FileList { release: self.release()?, files, cursor })
    }

    /// How many files are served, dropped assets apart.
    pub fn file_count(&self) -> Result<u64> {
        let count = |source: &LiveSource| {
            Ok(source.state.files.saturating_sub(source.table.expired(self.now, self)?.len() as u64))
        };
        self.sources()?.iter().map(count).sum()
    }
}
