//! A sorted run of a table's records, in a binary form that is searched in place. Numbers are little-endian.
//!
//! ```text
//! segment  "NSG2", records u32, packs u32, each pack, each record's offset u32, each record
//! pack     digest [16], written u48, size u32
//! record   path length u16, path, flags u8, and unless it is a tombstone:
//!          sha256 [32], size u32, version u48, since u40, location [10], expires u40?, headers [8]?
//! location pack number u16, offset u32, length u32; or a blob's or a manifest's time, or a format-1 key's number, as u48
//! ```
//!
//! A location always takes ten bytes, so that a draft's segments can be counted before its files are uploaded.

use crate::error::Fault;
use crate::format::file::{File, HeadersDigest, Location, Pack};
use crate::format::keys::Digest;
use crate::units::{Seconds, Version};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use std::{collections::BTreeMap, rc::Rc};

const MAGIC: &[u8] = b"NSG2";
const HEADER_BYTES: usize = 12;
const PACK_BYTES: usize = 26;

// The two lowest bits of a record's flags.
const TOMBSTONE: u8 = 0;
const PACKED: u8 = 1;
const BLOB: u8 = 2;
const LEGACY: u8 = 3;
const KIND: u8 = 3;
// The other bits.
const GZIP: u8 = 4;
const EXPIRES: u8 = 8;
const HEADERS: u8 = 16;
/// With `BLOB`: the key is a manifest of chunks.
const CHUNKED: u8 = 32;

/// A path and its file. With no file it is a tombstone, which hides the path in the segments beneath.
pub type Record = (String, Option<File>);

/// Clones share the bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    bytes: Rc<Vec<u8>>,
    records: usize,
    packs: usize,
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(taken)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn number(&mut self, bytes: usize) -> Option<u64> {
        Some(self.take(bytes)?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}

fn put_number(out: &mut Vec<u8>, number: u64, bytes: usize) {
    out.extend(number.to_le_bytes().iter().take(bytes));
}

fn damaged() -> Fault {
    Fault("a segment is damaged".into())
}

/// The bytes that a record takes in a segment, its offset included.
pub fn record_bytes(path: &str, file: Option<&File>) -> usize {
    let optional = |file: &File| 5 * usize::from(file.expires.is_some()) + 8 * usize::from(file.headers.is_some());
    4 + 2 + path.len() + 1 + file.map_or(0, |file| 57 + optional(file))
}

impl Segment {
    /// Checks only the header. Each record is checked as it is read.
    pub fn parse(bytes: Vec<u8>) -> Result<Self, Fault> {
        let mut cursor = Cursor(&bytes);
        let counts =
            cursor.take(4).filter(|magic| *magic == MAGIC).and_then(|_| cursor.number(4).zip(cursor.number(4)));
        let fits = |&(records, packs): &(u64, u64)| 4 * records + PACK_BYTES as u64 * packs <= cursor.0.len() as u64;
        let (records, packs) = counts.filter(fits).ok_or_else(damaged)?;
        Ok(Self { bytes: Rc::new(bytes), records: records as usize, packs: packs as usize })
    }

    /// `records` must be in path order.
    pub fn encode(records: &[Record]) -> Self {
        let mut packs = Vec::new();
        let mut numbers = BTreeMap::new();
        let mut offsets = Vec::with_capacity(4 * records.len());
        let mut body = Vec::new();
        for (path, file) in records {
            put_number(&mut offsets, body.len() as u64, 4);
            put_number(&mut body, path.len() as u64, 2);
            body.extend(path.as_bytes());
            let Some(file) = file else {
                body.push(TOMBSTONE);
                continue;
            };
            let (kind, place, length) = match file.location {
                Location::Packed { pack, offset, length, gzip } => {
                    let next = numbers.len() as u64;
                    let number = *numbers.entry(pack).or_insert_with(|| {
                        packs.extend(pack.digest);
                        put_number(&mut packs, pack.written, 6);
                        put_number(&mut packs, pack.size.into(), 4);
                        next
                    });
                    (PACKED | (GZIP * u8::from(gzip)), number | u64::from(offset) << 16, length)
                }
                Location::Blob { written } => (BLOB, written, 0),
                Location::Chunked { written } => (BLOB | CHUNKED, written, 0),
                Location::Legacy { number } => (LEGACY, number, 0),
            };
            body.push(kind | file.expires.map_or(0, |_| EXPIRES) | file.headers.map_or(0, |_| HEADERS));
            body.extend(file.sha256.0);
            let fixed = [(file.size, 4), (file.version.0, 6), (file.since.0, 5), (place, 6), (length.into(), 4)];
            for (number, bytes) in fixed.into_iter().chain(file.expires.map(|expires| (expires.0, 5))) {
                put_number(&mut body, number, bytes);
            }
            body.extend(file.headers.iter().flat_map(|digest| digest.0));
        }
        let counts = [records.len(), numbers.len()].map(|count| (count as u32).to_le_bytes()).concat();
        let bytes = [MAGIC, &counts, &packs, &offsets, &body].concat();
        Self { bytes: Rc::new(bytes), records: records.len(), packs: numbers.len() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn len(&self) -> usize {
        self.records
    }

    pub fn is_empty(&self) -> bool {
        self.records == 0
    }

    /// The record of a path: `Some(None)` if that is a tombstone.
    pub fn get(&self, path: &str) -> Result<Option<Option<File>>, Fault> {
        let position = self.position(path)?;
        if position == self.records {
            return Ok(None);
        }
        let (found, rest) = self.path(position).ok_or_else(damaged)?;
        (found == path.as_bytes()).then(|| self.file(rest).ok_or_else(damaged)).transpose()
    }

    /// The records from `first` on, in path order.
    pub fn records(&self, first: &str) -> impl Iterator<Item = Result<Record, Fault>> + use<> {
        let segment = self.clone();
        let start = self.position(first);
        let record = move |position| {
            let (path, rest) = segment.path(position)?;
            Some((str::from_utf8(path).ok()?.into(), segment.file(rest)?))
        };
        let records =
            (start.clone().unwrap_or(self.records)..self.records).map(move |at| record(at).ok_or_else(damaged));
        start.err().map(Err).into_iter().chain(records)
    }

    /// How many records come before `path`.
    fn position(&self, path: &str) -> Result<usize, Fault> {
        let (mut low, mut high) = (0, self.records);
        while low < high {
            let middle = low.midpoint(high);
            if self.path(middle).ok_or_else(damaged)?.0 < path.as_bytes() { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }

    fn at(&self, offset: usize) -> Option<Cursor<'_>> {
        self.bytes.get(offset..).map(Cursor)
    }

    fn path(&self, position: usize) -> Option<(&[u8], Cursor<'_>)> {
        let offsets = HEADER_BYTES + PACK_BYTES * self.packs;
        let offset = self.at(offsets + 4 * position)?.number(4)? as usize;
        let mut cursor = self.at(offset.checked_add(offsets + 4 * self.records)?)?;
        let length = cursor.number(2)? as usize;
        Some((cursor.take(length)?, cursor))
    }

    fn pack(&self, number: usize) -> Option<Pack> {
        let mut cursor = self.at(HEADER_BYTES + PACK_BYTES * number).filter(|_| number < self.packs)?;
        Some(Pack { digest: cursor.array()?, written: cursor.number(6)?, size: cursor.number(4)? as u32 })
    }

    fn file(&self, mut cursor: Cursor) -> Option<Option<File>> {
        let [flags] = cursor.array()?;
        if flags & KIND == TOMBSTONE {
            return Some(None);
        }
        let (sha256, size) = (Digest(cursor.array()?), cursor.number(4)?);
        let version = Version(cursor.number(6)?);
        let since = Seconds(cursor.number(5)?);
        let place = cursor.number(6)?;
        let length = cursor.number(4)?;
        let location = match flags & KIND {
            PACKED => {
                let pack = self.pack(place as u16 as usize)?;
                let offset = place >> 16;
                let gzip = flags & GZIP != 0;
                let fits = offset + length <= u64::from(pack.size) && (gzip || length == size);
                fits.then_some(Location::Packed { pack, offset: offset as u32, length: length as u32, gzip })?
            }
            BLOB if flags & CHUNKED != 0 => Location::Chunked { written: place },
            BLOB => Location::Blob { written: place },
            _ => Location::Legacy { number: place },
        };
        let expires = if flags & EXPIRES != 0 { Some(Seconds(cursor.number(5)?)) } else { None };
        let headers = if flags & HEADERS != 0 { Some(HeadersDigest(cursor.array()?)) } else { None };
        Some(Some(File { sha256, size, version, since, expires, headers, location }))
    }

    /// The form that JSON and SQL hold.
    pub fn to_base64(&self) -> String {
        BASE64.encode(self.bytes())
    }

    pub fn from_base64(text: &str) -> Result<Self, Fault> {
        if text.is_empty() { Ok(Self::default()) } else { Self::parse(BASE64.decode(text).map_err(|_| damaged())?) }
    }
}

impl Serialize for Segment {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.to_base64())
    }
}

impl<'a> Deserialize<'a> for Segment {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        Self::from_base64(&String::deserialize(input)?).map_err(|Fault(cause)| D::Error::custom(cause))
    }
}
