//! Comparing two tables. Segments that they share are not read, so the cost follows the differences.

use super::{Record, SegmentRef, Segments, Sorted, Table};
use crate::format::file::File;
use std::{cmp::Ordering, iter};

/// A path whose file is not the same in two tables.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: String,
    pub before: Option<File>,
    pub after: Option<File>,
}

/// A path, with its record in each of two streams that has one.
type Joined = (String, Option<Option<File>>, Option<Option<File>>);

/// The differences from `first` on, in path order.
pub fn diff<'a>(old: &'a Table, new: &'a Table, first: &str, segments: &'a dyn Segments) -> Sorted<'a, Difference> {
    let not_in = |other: &'a Table| {
        move |segment: &SegmentRef| {
            let same_range = other.segments.binary_search_by(|other| other.first.cmp(&segment.first));
            same_range.ok().and_then(|position| other.segments.get(position)) != Some(segment)
        }
    };
    let candidates = join(old.records(first, segments, not_in(new)), new.records(first, segments, not_in(old)));
    let compare = move |(path, before, after): Joined| {
        // A path that one stream lacks may be in a shared segment.
        let before = before.map_or_else(|| old.get(&path, segments), Ok)?;
        let after = after.map_or_else(|| new.get(&path, segments), Ok)?;
        Ok((before != after).then_some(Difference { path, before, after }))
    };
    Box::new(candidates.filter_map(move |joined| joined.and_then(compare).transpose()))
}

/// A merge join of two streams of records.
pub(super) fn join<'a>(left: Sorted<'a, Record>, right: Sorted<'a, Record>) -> Sorted<'a, Joined> {
    let (mut left, mut right) = (left.peekable(), right.peekable());
    Box::new(iter::from_fn(move || {
        let order = match (left.peek(), right.peek()) {
            (Some(Ok((left, _))), Some(Ok((right, _)))) => left.cmp(right),
            (Some(Err(_)), _) | (_, None) => Ordering::Less,
            _ => Ordering::Greater,
        };
        Some(match order {
            Ordering::Less => left.next()?.map(|(path, file)| (path, Some(file), None)),
            Ordering::Greater => right.next()?.map(|(path, file)| (path, None, Some(file))),
            Ordering::Equal => {
                let other = right.next()?.ok().map(|(_, file)| file);
                left.next()?.map(|(path, file)| (path, Some(file), other))
            }
        })
    }))
}
