//! The live files, and the operations on one of them. Each is a release like any other.

use super::bodies::New;
use super::budget::Urgency;
use super::flush::Done;
use super::history::{Edit, Kind};
use super::tx::Tx;
use super::{Said, Writer};
use crate::db::args;
use crate::error::{Code, Problem, Result};
use crate::format::envelope;
use crate::format::index::{File, SITE};
use crate::format::keys::{self, Digest};
use crate::json;
use crate::limits::{FILES, INDEX_BYTES};
use crate::ports::{Blob, Platform};
use crate::web::path;
use crate::wire::{Condition, Upload};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// The source of a new file that was put singly.
const API: &str = "api";
const PAGE: usize = 1_000;
/// What the index may spend on entries. The rest is for settings, rules and purge marks.
const ENTRY_BYTES: u64 = INDEX_BYTES - (4 << 20);

// Fields of an entry, in SQL.
const DROPPED: &str = "json_extract(entry, '$.dropped')";
pub const EXPIRES: &str = "json_extract(entry, '$.expires')";

/// An entry for the index. Its release fills in the rest.
pub fn entry(version: u64, sha256: Digest, size: u64, headers: String, source: &str, expires: Option<u64>) -> File {
    let source = (source != SITE).then(|| source.into());
    File { version, sha256, size, since: 0, headers, source, expires, dropped: false, previous: Vec::new() }
}

impl<P: Platform> Writer<P> {
    pub(super) async fn put_file(&self, path: &str, upload: Upload, bytes: P::Blob) -> Result<Said<P>> {
        path::check_file(path).map_err(Problem::invalid)?;
        let new = New::file(path, &upload.headers, bytes, 2).await?;
        let (sha256, size, stamp) = (new.sha256, new.bytes.size(), new.stamp.clone());
        self.transact(|tx| tx.live_file_if(path, &upload.condition))?;
        let version = self.store_file(new).await?;
        let commit = |tx: &Tx| {
            let before = tx.live_file_if(path, &upload.condition)?;
            let source = before.as_ref().map_or(API, File::source);
            let after = Some(entry(version, sha256, size, stamp.clone(), source, upload.expires));
            let release = tx.commit(source, Kind::Put, vec![Edit { path: path.into(), after }], Urgency::Ordinary)?;
            let status = if before.is_some() { 200 } else { 201 };
            Ok((status, json!({ "release": release.release, "version": format!("v{version}") })))
        };
        self.change(keys::INDEX, &commit).await
    }
}

impl Tx<'_> {
    /// Every entry, the dropped and the expired included.
    pub fn files(&self) -> Result<BTreeMap<String, File>> {
        let (mut files, mut after) = (BTreeMap::new(), String::new());
        // A page at a time, since rows cost several times the memory of the entries in them.
        while let page @ [.., (last, _)] = self.files_after(&after)?.as_slice() {
            after.clone_from(last);
            files.extend(page.iter().cloned());
        }
        Ok(files)
    }

    fn files_after(&self, after: &str) -> Result<Vec<(String, File)>> {
        let rows =
            self.db.rows("SELECT path, entry FROM files WHERE path > ? ORDER BY path LIMIT ?", args![after, PAGE])?;
        rows.iter().map(|row| Ok((row.text(0).into(), row.json(1)?))).collect()
    }

    pub fn file(&self, path: &str) -> Result<Option<File>> {
        self.db.row("SELECT entry FROM files WHERE path = ?", args![path])?.map(|row| row.json(0)).transpose()
    }

    pub fn set_file(&self, path: &str, file: Option<&File>) -> Result<()> {
        match file {
            Some(file) => self.db.run("INSERT OR REPLACE INTO files VALUES (?, ?)", args![path, json::write(file)]),
            None => self.db.run("DELETE FROM files WHERE path = ?", args![path]),
        }
    }

    /// The number of live files, their bytes in the index, and the bytes of dropped assets.
    pub fn size(&self) -> Result<[u64; 3]> {
        let sql = format!(
            "SELECT sum(live), sum(live * bytes), sum((NOT live) * bytes) FROM (
               SELECT {DROPPED} IS NULL AS live, length(CAST(path AS BLOB)) + length(entry) AS bytes
               FROM files WHERE coalesce({EXPIRES} > ?, 1))"
        );
        Ok(self.db.row(&sql, args![self.seconds()])?.map_or([0; 3], |row| [0, 1, 2].map(|column| row.int(column))))
    }

    pub fn check_size(&self) -> Result<()> {
        let [count, bytes, mut dropped] = self.size()?;
        if count > FILES as u64 || bytes > ENTRY_BYTES {
            return Err(Code::TooLarge.because(format!(
                "The site would have {count} files, in an index of {bytes} bytes. The limits are {FILES} and \
                 {ENTRY_BYTES}. Remove some files."
            )));
        }
        // Dropped assets give way, oldest first, rather than stand in the way of a release.
        while bytes + dropped > ENTRY_BYTES {
            let oldest = format!("SELECT min({EXPIRES}) FROM files WHERE {DROPPED}");
            self.db.run(&format!("DELETE FROM files WHERE {DROPPED} AND {EXPIRES} = ({oldest})"), &[])?;
            [_, _, dropped] = self.size()?;
        }
        Ok(())
    }

    fn live_file_if(&self, path: &str, condition: &Condition) -> Result<Option<File>> {
        let file = self.file(path)?.filter(|file| file.is_live(self.now));
        condition.check(file.as_ref().map(|file| envelope::etag(file.version, Some(file.sha256))).as_deref())?;
        Ok(file)
    }

    fn served_file(&self, path: &str) -> Result<File> {
        let missing = || Code::NotFound.because(format!("There is no file {path:.200?}. GET files lists them."));
        self.file(path)?.filter(|file| file.is_served(self.now)).ok_or_else(missing)
    }

    pub fn file_key(&self, path: &str) -> Result<String> {
        Ok(self.served_file(path)?.key(path))
    }

    pub fn delete_file(&self, path: &str, condition: &Condition) -> Result<Done> {
        let file = self.served_file(path)?;
        condition.check(Some(&envelope::etag(file.version, Some(file.sha256))))?;
        let edit = Edit { path: path.into(), after: None };
        Ok((
            200,
            json!({ "release": self.commit(file.source(), Kind::Delete, vec![edit], Urgency::Ordinary)?.release }),
        ))
    }

    pub fn list_files(&self, prefix: &str, cursor: &str) -> Result<Value> {
        // The prefix may itself be a file, and so the first of the list.
        let own = self.file(prefix)?.filter(|_| cursor < prefix).map(|file| (prefix.to_owned(), file));
        let mut page: Vec<_> = own.into_iter().chain(self.files_after(cursor.max(prefix))?).take(PAGE).collect();
        page.retain(|(path, _)| path.starts_with(prefix));
        let cursor = page.last().filter(|_| page.len() == PAGE).map(|(path, _)| path);
        let files = page.iter().filter(|(_, file)| file.is_live(self.now)).map(|(path, file)| {
            json!({ "path": path, "version": format!("v{}", file.version), "size": file.size, "sha256": file.sha256,
                    "source": file.source(), "expires": file.expires })
        });
        Ok(json!({ "release": self.release()?, "files": files.collect::<Vec<_>>(), "cursor": cursor }))
    }
}
