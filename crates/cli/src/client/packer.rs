//! Decides how files go to KV: small ones compressed and packed together in path order, so that one write stores many
//! and one read fetches a page with its neighbours, and the others singly or in chunks.
//!
//! Every pack is built before the first is sent, because their number is the cost that a publish must fit. They wait
//! in a temporary file, so memory holds only the files that are being compressed.

use super::chunks;
use super::transfer;
use super::upload::Upload;
use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use newsstand_http::headers::Headers;
use newsstand_model::api::drafts::PackedFile;
use newsstand_model::format::file::{HeadersDigest, Pack};
use newsstand_model::format::rules::RulesFile;
use newsstand_model::format::stored_headers;
use newsstand_model::limits::{PACK_LIST_BYTES, UNPACKED_BYTES};
use rayon::prelude::*;
use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

/// With the index and one segment, a pack of this size keeps a cold page under 1 MB.
const PACK_BYTES: usize = 640 << 10;
/// A site of this many files is listed in the index itself. Its pages need no segment, so its packs can be larger.
const SMALL_SITE_FILES: usize = 500;
const SMALL_SITE_PACK_BYTES: usize = 768 << 10;
/// A new isolate reads and hashes a whole pack to serve one file. Past this many, a larger pack saves few writes.
const PACK_FILES: usize = 512;
/// A file that takes more than this in a pack saves few writes there. Alone, it is free to move to another path.
const STORED_BYTES: usize = 256 << 10;
/// Files that are compressed at a time.
const BATCH: usize = 64;

/// One request, and one KV write.
pub struct Parcel<'a> {
    pub contents: Contents<'a>,
    /// The files that it stores. A single file stands for all that have its bytes and headers.
    pub files: usize,
    pub bytes: u64,
}

pub enum Contents<'a> {
    Single(&'a Upload),
    /// A pack as it is uploaded, at this offset in the temporary file.
    Pack(u64),
    /// One chunk of a file, by its number.
    Chunk(&'a Upload, usize),
    /// The request that makes a file of its chunks.
    Assembly(&'a Upload),
}

pub struct Parcels<'a> {
    pub list: Vec<Parcel<'a>>,
    spool: Option<Mutex<File>>,
}

/// A file as it is stored in a pack.
struct Member {
    bytes: Vec<u8>,
    gzip: bool,
}

#[derive(Default)]
struct OpenPack {
    listed: Vec<PackedFile>,
    list_bytes: u64,
    bytes: Vec<u8>,
    unpacked: u64,
}

impl<'a> Parcels<'a> {
    /// Each file by itself, as a Worker of format 1 takes them.
    pub fn singly(files: &[&'a Upload]) -> Self {
        Self { list: files.iter().copied().map(Parcel::single).collect(), spool: None }
    }

    /// `files` must be in path order. They are some of a site's `site_files`.
    pub fn pack(files: &[&'a Upload], site_files: usize) -> Result<Self> {
        let limit = if site_files <= SMALL_SITE_FILES { SMALL_SITE_PACK_BYTES } else { PACK_BYTES };
        let mut spool = tempfile::tempfile().context("Cannot make a temporary file for the packs")?;
        let mut list: Vec<Parcel> = Vec::new();
        let mut pack = OpenPack::default();
        let mut singles = HashMap::new();
        let progress = transfer::progress("Packing", files.len(), "files")?;
        for batch in files.chunks(BATCH) {
            let members = batch.par_iter().map(|file| member(file)).collect::<Result<Vec<_>>>()?;
            for (&upload, member) in batch.iter().zip(members) {
                let path = &*upload.path;
                if let Some(member) = member {
                    if !pack.has_room(path, upload, &member, limit) {
                        list.push(std::mem::take(&mut pack).close(&mut spool)?);
                    }
                    pack.add(path, upload, member);
                    continue;
                }
                let rules_path = RulesFile::at(path, folder_of(path)).map(|_| path);
                let blob = (upload.sha256.0, own_headers(upload)?.map(|digest| digest.0), rules_path);
                let place = *singles.entry(blob).or_insert(list.len());
                match list.get_mut(place) {
                    Some(twin) => twin.files += 1,
                    None => list.push(Parcel::single(upload)),
                }
            }
            progress.inc(batch.len() as u64);
        }
        if !pack.listed.is_empty() {
            list.push(pack.close(&mut spool)?);
        }
        Ok(Self { list, spool: Some(Mutex::new(spool)) })
    }

    /// The body of a pack's upload.
    pub fn read(&self, offset: u64, length: u64) -> Result<Vec<u8>> {
        let spool = self.spool.as_ref().context("No packs were built.")?;
        let mut spool = spool.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = vec![0; length as usize];
        spool.seek(SeekFrom::Start(offset))?;
        spool.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl<'a> Parcel<'a> {
    pub fn chunk(file: &'a Upload, number: usize) -> Self {
        Self { contents: Contents::Chunk(file, number), files: 0, bytes: chunks::size(file, number) }
    }

    fn single(file: &'a Upload) -> Self {
        if chunks::is_chunked(file) {
            return Self { contents: Contents::Assembly(file), files: 1, bytes: 0 };
        }
        Self { contents: Contents::Single(file), files: 1, bytes: file.size }
    }
}

/// The digest of a file's stored headers, unless they are only those that its path implies.
fn own_headers(upload: &Upload) -> Result<Option<HeadersDigest>> {
    let path = &*upload.path;
    let given = Headers(upload.details.headers.clone().into_iter().collect());
    let own = stored_headers::of_file(path, &given).map_err(|problem| anyhow::anyhow!("{path}: {}", problem.detail))?;
    Ok(own.map(|(_, digest)| digest))
}

/// A merge may not know its source's prefix, so a file is judged as if its own folder were that prefix.
fn folder_of(path: &str) -> Option<&str> {
    path.rsplit_once('/').map(|(folder, _)| folder)
}

/// `None` if the file goes singly.
fn member(upload: &Upload) -> Result<Option<Member>> {
    let path = &*upload.path;
    if !Pack::may_hold(path, upload.size, own_headers(upload)?, folder_of(path)) {
        return Ok(None);
    }
    let file = upload.file();
    let plain = fs::read(&file).with_context(|| format!("Cannot read {}", file.display()))?;
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&plain)?;
    let zipped = encoder.finish()?;
    // A smaller saving is not worth decompressing for.
    let gzip = zipped.len() * 10 < plain.len() * 9;
    Ok(Some(Member { bytes: if gzip { zipped } else { plain }, gzip }).filter(|it| it.bytes.len() <= STORED_BYTES))
}

/// The most that a file adds to a pack's list, if every byte of its path needs escaping.
fn list_bytes(path: &str) -> u64 {
    2 * path.len() as u64 + 50
}

impl OpenPack {
    fn has_room(&self, path: &str, upload: &Upload, member: &Member, limit: usize) -> bool {
        self.listed.len() < PACK_FILES
            && self.bytes.len() + member.bytes.len() <= limit
            && self.list_bytes + list_bytes(path) < PACK_LIST_BYTES
            && self.unpacked + upload.size <= UNPACKED_BYTES
    }

    fn add(&mut self, path: &str, upload: &Upload, Member { bytes, gzip }: Member) {
        self.listed.push(PackedFile { path: path.into(), length: bytes.len() as u32, gzip });
        self.list_bytes += list_bytes(path);
        self.unpacked += upload.size;
        self.bytes.extend(bytes);
    }

    fn close<'a>(self, spool: &mut File) -> Result<Parcel<'a>> {
        let body = [serde_json::to_vec(&self.listed)?, b"\n".into(), self.bytes].concat();
        let offset = spool.stream_position()?;
        spool.write_all(&body).context("Cannot write the packs to a temporary file")?;
        Ok(Parcel { contents: Contents::Pack(offset), files: self.listed.len(), bytes: body.len() as u64 })
    }
}
