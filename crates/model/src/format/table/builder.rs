//! Makes a new table from an old one and any number of edits, in bounded memory.
//!
//! Edits go to the inline segment. When that is too large, the edits of the segment that has most are merged into it.
//! No other segment is read or rewritten, so segment boundaries stay where they are.

use super::segment::record_bytes;
use super::{Record, Segment, SegmentRef, Segments, Table};
use crate::error::Result;
use crate::format::file::File;
use crate::units::Millis;
use std::collections::BTreeMap;

/// How many segments' worth of edits are held before any is merged. Merging later would only save a few rewrites.
const WORKING_SEGMENTS: usize = 8;

/// The sizes, in bytes, at which a table changes shape. The simulator uses tiny ones.
#[derive(Clone, Copy, Debug)]
pub struct TableSizes {
    /// A table up to this size is all inline. A larger one keeps a quarter as much inline.
    pub inline: usize,
    /// The most that a segment may hold. In a table that has few, it is as little as a quarter of this.
    pub segment: usize,
}

impl Default for TableSizes {
    fn default() -> Self {
        Self { inline: 128 << 10, segment: 256 << 10 }
    }
}

pub trait SegmentStore: Segments {
    /// Keeps a new segment, and gives its key.
    fn save(&self, segment: &Segment) -> Result<String>;
    fn sizes(&self) -> TableSizes;
}

pub struct TableBuilder<'a> {
    store: &'a dyn SegmentStore,
    segments: Vec<SegmentRef>,
    inline: BTreeMap<String, Option<File>>,
    inline_bytes: usize,
    /// How many bytes more than usual may stay inline.
    allowance: usize,
    prefix: Option<String>,
    shared_assets: Vec<String>,
}

impl<'a> TableBuilder<'a> {
    pub fn new(store: &'a dyn SegmentStore, table: &Table) -> Result<Self> {
        let segments = table.segments.clone();
        let mut builder = Self {
            store,
            segments,
            inline: BTreeMap::new(),
            inline_bytes: 0,
            allowance: 0,
            prefix: table.prefix.clone(),
            shared_assets: table.shared_assets.clone(),
        };
        for record in table.inline.records("") {
            let (path, file) = record?;
            builder.insert(path, file);
        }
        Ok(builder)
    }

    /// Starts from `table` without its expired files.
    pub fn unexpired(store: &'a dyn SegmentStore, table: &Table, now: Millis) -> Result<Self> {
        let mut builder = Self::new(store, table)?;
        table.expired(now, store)?.into_iter().try_for_each(|path| builder.set(path, None))?;
        Ok(builder)
    }

    /// Lets more edits stay inline than usual, for a table that must not depend on a new segment's arrival. The next
    /// table that is made from it merges them.
    pub fn prefer_inline(&mut self) {
        self.allowance = TableSizes::default().inline;
    }

    /// Adds, replaces or removes a file. Edits in path order cause the fewest rewrites.
    pub fn set(&mut self, path: String, file: Option<File>) -> Result<()> {
        self.insert(path, file);
        let most = self.allowance + WORKING_SEGMENTS * self.store.sizes().segment;
        if self.inline_bytes > most { self.merge_largest() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Table> {
        let limit = self.store.sizes().inline;
        self.merge_down_to(limit)?;
        // At 512 bytes a file, which few paths need, a table that has shrunk this far fits inline again.
        let files: u64 = self.segments.iter().map(|segment| segment.files).sum();
        if !self.segments.is_empty() && files <= limit as u64 / 512 {
            let table = self.table();
            self = Self { segments: Vec::new(), inline: BTreeMap::new(), inline_bytes: 0, ..self };
            for file in table.files("", self.store) {
                let (path, file) = file?;
                self.insert(path, Some(file));
            }
            self.merge_down_to(limit)?;
        }
        Ok(self.table())
    }

    fn table(&self) -> Table {
        let records: Vec<Record> = self.inline.iter().map(|(path, file)| (path.clone(), *file)).collect();
        let inline = if records.is_empty() { Segment::default() } else { Segment::encode(&records) };
        Table {
            segments: self.segments.clone(),
            inline,
            prefix: self.prefix.clone(),
            shared_assets: self.shared_assets.clone(),
        }
    }

    fn insert(&mut self, path: String, file: Option<File>) {
        self.inline_bytes -= self.inline.remove(&path).map_or(0, |old| record_bytes(&path, old.as_ref()));
        let covering = self.segments.get(self.owner(&path));
        if file.is_some() || covering.is_some_and(|segment| segment.first <= path && path <= segment.last) {
            self.inline_bytes += record_bytes(&path, file.as_ref());
            self.inline.insert(path, file);
        }
    }

    /// The position of the segment that an edit of this path is merged into.
    fn owner(&self, path: &str) -> usize {
        self.segments.partition_point(|segment| *segment.first <= *path).saturating_sub(1)
    }

    fn merge_down_to(&mut self, limit: usize) -> Result<()> {
        while self.inline_bytes > self.allowance + if self.segments.is_empty() { limit } else { limit / 4 } {
            self.merge_largest()?;
        }
        Ok(())
    }

    fn merge_largest(&mut self) -> Result<()> {
        let mut edited = BTreeMap::<usize, usize>::new();
        for (path, file) in &self.inline {
            *edited.entry(self.owner(path)).or_default() += record_bytes(path, file.as_ref());
        }
        let Some((position, bytes)) = edited.into_iter().max_by_key(|&(_, bytes)| bytes) else { return Ok(()) };
        let start = |position| self.segments.get(position).map(|segment: &SegmentRef| segment.first.as_str());
        let mut edits = self.inline.split_off(start(position).filter(|_| position > 0).unwrap_or(""));
        if let Some(next) = start(position + 1) {
            self.inline.append(&mut edits.split_off(next));
        }
        self.inline_bytes -= bytes;

        let replaced = position..self.segments.len().min(position + 1);
        if let Some(segment) = self.segments.get(position) {
            for record in self.store.load(segment)?.records("") {
                let (path, file) = record?;
                edits.entry(path).or_insert(file);
            }
        }
        let parts = self.split(edits.into_iter().filter(|(_, file)| file.is_some()).collect())?;
        self.segments.splice(replaced, parts);
        Ok(())
    }

    /// The size past which a segment is split. A new isolate reads the list of segments and then one of them, so they
    /// are small while that list is short. A byte of the list is parsed, and costs about as much as eight of a segment.
    fn segment_limit(&self) -> usize {
        let most = self.store.sizes().segment;
        let list: usize = self.segments.iter().map(|it| it.key.len() + it.first.len() + it.last.len()).sum();
        (8 * list).clamp(most / 4, most)
    }

    /// Saves records as one segment if they fit, and otherwise as several that are at most three quarters full.
    fn split(&self, records: Vec<Record>) -> Result<Vec<SegmentRef>> {
        let size = |(path, file): &Record| record_bytes(path, file.as_ref());
        let total = records.iter().map(size).sum::<usize>();
        let limit = self.segment_limit();
        let share = if total <= limit { total } else { total.div_ceil(total.div_ceil(limit * 3 / 4)) };
        let mut bytes = 0;
        let is_last = |record: &Record| {
            bytes = if bytes >= share { size(record) } else { bytes + size(record) };
            bytes >= share
        };
        let save = |part: &[Record]| {
            let path = |record: Option<&Record>| record.map(|(path, _)| path.clone()).unwrap_or_default();
            Ok(SegmentRef {
                key: self.store.save(&Segment::encode(part))?,
                first: path(part.first()),
                last: path(part.last()),
                files: part.len() as u64,
                expires: part.iter().filter_map(|(_, file)| file.as_ref()?.expires).min(),
            })
        };
        records.split_inclusive(is_last).map(save).collect()
    }
}
