//! A table: the files of one source at one release, in path order.
//!
//! Its records are in immutable segments, each under a key of its own, and in one inline segment that lies over them.
//! A small table is all inline. In a large one the inline segment holds the latest changes, so that a small change
//! writes no segment, and tables share every segment that they have in common.

mod builder;
mod diff;
mod segment;
#[cfg(test)]
mod tests;

pub use builder::{SegmentStore, TableBuilder, TableSizes};
pub use diff::{Difference, diff};
pub use segment::{Record, Segment};

use super::{file::File, is_default};
use crate::error::Result;
use crate::units::{Millis, Seconds};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// In path order. Their ranges do not overlap.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<SegmentRef>,
    #[serde(default, skip_serializing_if = "Segment::is_empty")]
    pub inline: Segment,
    /// The folder whose `_redirects` and `_headers` are this source's own rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    /// The paths of the scripts and styles that most of its pages load. They only say what to read ahead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shared_assets: Vec<String>,
}

/// A segment's key, and what can be known without reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SegmentRef {
    pub key: String,
    pub first: String,
    pub last: String,
    pub files: u64,
    /// The soonest expiry of its files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Seconds>,
}

/// Gives a segment's contents.
pub trait Segments {
    fn load(&self, segment: &SegmentRef) -> Result<Segment>;
}

/// A stream of records, or of what is made from them, in path order.
pub type Sorted<'a, T> = Box<dyn Iterator<Item = Result<T>> + 'a>;

/// Looks a path up in an inline segment, and then in the one segment beneath it that could have it.
pub fn lookup(inline: &Segment, beneath: &[SegmentRef], path: &str, segments: &dyn Segments) -> Result<Option<File>> {
    if let Some(record) = inline.get(path)? {
        return Ok(record);
    }
    match covering(beneath, path) {
        Some(segment) => Ok(segments.load(segment)?.get(path)?.flatten()),
        None => Ok(None),
    }
}

/// The segment whose range of paths includes this one.
pub fn covering<'a>(segments: &'a [SegmentRef], path: &str) -> Option<&'a SegmentRef> {
    segments.get(segments.partition_point(|segment| *segment.last < *path)).filter(|segment| *segment.first <= *path)
}

impl Table {
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty() && self.inline.is_empty()
    }

    /// The file at a path, even if it has expired.
    pub fn get(&self, path: &str, segments: &dyn Segments) -> Result<Option<File>> {
        lookup(&self.inline, &self.segments, path, segments)
    }

    /// The files from `first` on, the expired ones included. It holds one segment at a time.
    pub fn files<'a>(&'a self, first: &str, segments: &'a dyn Segments) -> Sorted<'a, (String, File)> {
        let records = self.records(first, segments, |_| true);
        Box::new(records.filter_map(|record| record.map(|(path, file)| Some((path, file?))).transpose()))
    }

    /// The paths of the files that have expired. It reads only the segments that have some.
    pub fn expired(&self, now: Millis, segments: &dyn Segments) -> Result<Vec<String>> {
        let mut expired = Vec::new();
        for record in self.records("", segments, move |segment| segment.expires.is_some_and(|at| at.has_come(now))) {
            let (path, file) = record?;
            expired.extend(file.filter(|file| !file.is_served(now)).map(|_| path));
        }
        Ok(expired)
    }

    /// The inline records, laid over those of the `wanted` segments.
    fn records<'a>(
        &'a self,
        first: &str,
        segments: &'a dyn Segments,
        wanted: impl Fn(&SegmentRef) -> bool + 'a,
    ) -> Sorted<'a, Record> {
        let read =
            |segment: &Segment, first: &str| -> Sorted<Record> { Box::new(segment.records(first).map(|r| Ok(r?))) };
        let skipped = self.segments.partition_point(|segment| *segment.last < *first);
        let from = first.to_owned();
        let beneath = self.segments.iter().skip(skipped).filter(move |segment| wanted(segment));
        let beneath = beneath.flat_map(move |segment| match segments.load(segment) {
            Ok(segment) => read(&segment, &from),
            Err(problem) => Box::new([Err(problem)].into_iter()),
        });
        let joined = diff::join(read(&self.inline, first), Box::new(beneath));
        Box::new(joined.map(|joined| joined.map(|(path, over, under)| (path, over.or(under).flatten()))))
    }
}
