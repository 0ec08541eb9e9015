//! The `draft_files` and `draft_refs` tables. A draft's list is stored in chunks of JSON rather than as a row for each
//! file, so that a draft of an unchanged site costs a few row writes, and no step holds more than a chunk.

use super::files::Content;
use super::tx::Tx;
use crate::db::args;
use newsstand_http::headers::Headers;
use newsstand_http::path;
use newsstand_model::api::drafts::{DraftFile, DraftFiles};
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::file::HeadersDigest;
use newsstand_model::format::index::is_expiry;
use newsstand_model::format::stored_headers;
use newsstand_model::json;
use newsstand_model::limits::{FILE_BYTES, PART_FILES};
use newsstand_model::units::Millis;
use std::rc::Rc;

/// A chunk ends once its JSON is about this long.
const CHUNK_BYTES: usize = 400 << 10;

pub type Chunk = DraftFiles;

pub fn given_headers(file: &DraftFile) -> Headers {
    Headers(file.headers.clone().into_iter().flatten().collect())
}

pub fn content(path: &str, file: &DraftFile) -> Result<Content> {
    let headers = stored_headers::of_file(path, &given_headers(file))?.map(|(_, digest)| digest);
    Ok(Content { sha256: file.sha256, size: file.size, headers, expires: file.expires })
}

pub fn check(files: &DraftFiles, now: Millis) -> Result<()> {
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
        if file.size > FILE_BYTES {
            return Err(Code::TooLarge.because(format!("{path:?} is over KV's limit of 25 MiB. Leave it out.")));
        }
    }
    Ok(())
}

impl Tx<'_> {
    /// Adds files to a draft's list. They must come after those that it has.
    pub fn save_draft_files(&self, id: &str, files: DraftFiles) -> Result<()> {
        let (mut chunk, mut bytes, mut files) = (Chunk::new(), 0, files.into_iter().peekable());
        while let Some((path, file)) = files.next() {
            bytes += path.len() + 100 + given_headers(&file).bytes();
            chunk.insert(path.clone(), file);
            if bytes >= CHUNK_BYTES || files.peek().is_none() {
                self.db.run("INSERT INTO draft_files VALUES (?, ?, ?)", args![id, path, json::write(&chunk)])?;
                (chunk, bytes) = (Chunk::new(), 0);
            }
        }
        Ok(())
    }

    /// The first chunk that ends at `path` or later. A cached one is never stale, because chunks do not change.
    pub fn chunk_from(&self, id: &str, path: &str) -> Result<Option<Rc<Chunk>>> {
        let covers = |chunk: &&mut Rc<Chunk>| chunk.contains_key(path);
        if let Some(chunk) = self.memory.chunks.borrow_mut().get(id).filter(covers) {
            return Ok(Some(chunk.clone()));
        }
        let sql = "SELECT last FROM draft_files WHERE draft = ? AND last >= ? ORDER BY last LIMIT 1";
        let Some(last) = self.db.one::<String>(sql, args![id, path])? else { return Ok(None) };
        let (key, mut chunks) = ([id, &last].concat(), self.memory.chunks.borrow_mut());
        let chunk = match chunks.get(&key) {
            Some(chunk) => chunk.clone(),
            None => {
                let text = self.db.one("SELECT json FROM draft_files WHERE draft = ? AND last = ?", args![id, last])?;
                Rc::new(json::read::<Chunk>(text.unwrap_or_else(String::new))?)
            }
        };
        chunks.put(&key, chunk.clone(), 2 * CHUNK_BYTES as u64);
        // The chunk that was used last is tried first, since a pack's files are neighbours.
        chunks.put(id, chunk.clone(), 0);
        Ok(Some(chunk))
    }

    /// The path at which the last chunk before `path` ends, or the very last chunk if no path is given.
    pub fn path_before(&self, id: &str, path: Option<&str>) -> Result<String> {
        let sql = "SELECT max(last) FROM draft_files WHERE draft = ?1 AND (?2 IS NULL OR last < ?2)";
        Ok(self.db.one(sql, args![id, path])?.flatten().unwrap_or_default())
    }

    /// A file of a draft, and the digest of its headers.
    pub fn draft_file(&self, id: &str, path: &str) -> Result<Option<(DraftFile, Option<HeadersDigest>)>> {
        let file = self.chunk_from(id, path)?.and_then(|chunk| chunk.get(path).cloned());
        file.map(|file| content(path, &file).map(|content| (file, content.headers))).transpose()
    }

    /// Keeps clean-up away from these keys while the draft is open.
    pub fn hold_for_draft(&self, id: &str, keys: &[String]) -> Result<()> {
        keys.chunks(2000)
            .try_for_each(|keys| self.db.run("INSERT INTO draft_refs VALUES (?, ?)", args![id, keys.join("\n")]))
    }

    /// Visits every key that an open draft relies on.
    pub fn visit_draft_refs(&self, visit: &mut dyn FnMut(&str)) -> Result<()> {
        let mut after = 0;
        loop {
            let sql = "SELECT rowid, refs FROM draft_refs WHERE rowid > ? ORDER BY rowid LIMIT 16";
            let rows: Vec<(u64, String)> = self.db.all(sql, args![after])?;
            let Some((last, _)) = rows.last() else { return Ok(()) };
            after = *last;
            rows.iter().flat_map(|(_, refs)| refs.lines()).for_each(&mut *visit);
        }
    }

    pub fn forget_draft_files(&self, id: &str) -> Result<()> {
        self.db.run("DELETE FROM draft_files WHERE draft = ?", args![id])?;
        self.db.run("DELETE FROM draft_refs WHERE draft = ?", args![id])
    }
}
