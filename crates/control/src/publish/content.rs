//! What an editor says of a file, and the entry that it gets in a table.

use crate::publish::chunking;
use crate::store::{Tx, bodies, draft_files};
use newsstand_http::headers::Headers;
use newsstand_http::path;
use newsstand_model::api::drafts::{DraftFile, DraftFiles};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::{File, HeadersDigest, Location};
use newsstand_model::format::index::is_expiry;
use newsstand_model::format::keys::Digest;
use newsstand_model::format::stored_headers;
use newsstand_model::limits::PART_FILES;
use newsstand_model::units::{Millis, Seconds, Version};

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

pub fn given_headers(file: &DraftFile) -> Headers {
    Headers(file.headers.clone().into_iter().flatten().collect())
}

pub fn content_of(path: &str, file: &DraftFile) -> Result<Content> {
    let headers = stored_headers::of_file(path, &given_headers(file))?.map(|(_, digest)| digest);
    Ok(Content { sha256: file.sha256, size: file.size, headers, expires: file.expires })
}

pub fn check_part(files: &DraftFiles, prefix: Option<&str>, now: Millis) -> Result<()> {
    if files.len() > PART_FILES {
        let count = files.len();
        return Err(Code::TooLarge.because(format!(
            "The request lists {count} files, and the limit is {PART_FILES}. Set more, and send the rest in parts."
        )));
    }
    for (path, file) in files {
        path::check_file(path).map_err(Problem::invalid)?;
        if file.expires.is_some_and(|expires| !is_expiry(expires, now)) {
            return Err(Problem::invalid(format!("The expires of {path:?} must be a future Unix second.")));
        }
        chunking::check_file(path, file, prefix)?;
    }
    Ok(())
}

pub fn draft_file(tx: &Tx, id: &str, path: &str) -> Result<Option<DraftFile>> {
    Ok(draft_files::batch_from(tx, id, path)?.and_then(|batch| batch.get(path).cloned()))
}

/// Whether a file is served, and repair has not found its body lost.
pub fn is_usable(tx: &Tx, path: &str, file: &File) -> Result<bool> {
    let (name, number) = file.body(path);
    Ok(file.is_served(tx.now) && bodies::exists(tx, &name, number)?)
}
