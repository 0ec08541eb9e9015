//! Looks paths up in the index's tables. A lookup is pure: where it needs a segment that the isolate does not hold, it
//! says so. The caller then reads every such segment in one join, and tries again.

use super::Site;
use crate::isolate::bodies::Wanted;
use crate::isolate::context::Context;
use futures::future::join_all;
use kv_patterns::ByteLru;
use newsstand_http::media;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::file::File;
use newsstand_model::format::guard::{Protection, UnicodeForms};
use newsstand_model::format::index::{Fallback, Index, Layer};
use newsstand_model::format::rules::RulesFile;
use newsstand_model::format::table::{Segment, SegmentRef, Segments, lookup};
use newsstand_model::limits::SHORT_CACHE_TTL_S;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::{Millis, Seconds};
use std::cell::{Cell, RefCell};

/// The segments that one request has read or failed to. It holds them, so that no eviction can make it read one twice.
#[derive(Default)]
pub struct ReadSegments(Vec<(String, Option<Segment>)>);

/// How far a lookup's "no such file" can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Certainty {
    #[default]
    Live,
    /// A segment could not be read, and an earlier table answered.
    Earlier,
    /// No table could answer.
    Unknown,
}

/// A file, and where in the index it was found.
#[derive(Clone, Copy)]
pub struct Listed {
    pub file: File,
    pub modified: Seconds,
    /// The position of its layer. `None` for a dropped asset.
    pub layer: Option<usize>,
    /// Whether it is from an earlier table, because the live one's segment could not be read.
    pub is_fallback: bool,
}

/// The files of an index, as far as the segments at hand show them.
pub struct Files<'a> {
    index: &'a Index,
    now: Millis,
    unicode_forms: UnicodeForms,
    held: &'a RefCell<ByteLru<Segment>>,
    read: &'a ReadSegments,
    needed: RefCell<Vec<String>>,
    certainty: Cell<Certainty>,
}

impl Segments for Files<'_> {
    /// A segment that has not been tried yet is noted, and looks empty, so that one pass finds all that it needs.
    fn load(&self, SegmentRef { key, .. }: &SegmentRef) -> Result<Segment> {
        if let Some((_, read)) = self.read.0.iter().find(|(read, _)| read == key) {
            return read.clone().ok_or_else(|| Code::Unavailable.because(""));
        }
        let held = self.held.borrow_mut().get(key).cloned();
        let mut needed = self.needed.borrow_mut();
        if held.is_none() && !needed.contains(key) {
            needed.push(key.clone());
        }
        Ok(held.unwrap_or_default())
    }
}

impl Files<'_> {
    /// The file that visitors get at exactly this path.
    pub fn find(&self, path: &str) -> Option<Listed> {
        let mut hidden_source = None;
        let mut was_served = false;
        for (position, layer) in self.index.layers.iter().enumerate() {
            if hidden_source == Some(&layer.source) {
                continue;
            }
            match self.in_layer(position, layer, path) {
                Some(listed) if listed.file.is_served(self.now) => return Some(listed),
                Some(expired) if layer.hides_earlier(path, &expired.file) => {
                    hidden_source = Some(&layer.source);
                    was_served |= expired.file.expires > Some(layer.modified);
                }
                _ => {}
            }
        }
        // A file that was ever live has ended the day of any asset that was dropped from its path.
        if was_served { None } else { self.dropped(path) }
    }

    /// The file may have expired.
    fn in_layer(&self, position: usize, layer: &Layer, path: &str) -> Option<Listed> {
        if RulesFile::at(path, layer.table.prefix.as_deref()).is_some()
            || layer.assets_until.is_some_and(|until| until.has_come(self.now) || !media::is_asset(path))
        {
            return None;
        }
        let live = layer.table.get(path, self);
        let is_fallback = live.is_err();
        let file = live.unwrap_or_else(|_| {
            let earlier = layer.fallbacks.iter().find_map(|fallback| self.in_fallback(layer, fallback, path).ok());
            self.lower_certainty(if earlier.is_some() { Certainty::Earlier } else { Certainty::Unknown });
            earlier.flatten()
        })?;
        Some(Listed { file, modified: file.since.max(layer.modified), layer: Some(position), is_fallback })
    }

    /// A path's file in an earlier table. It is an error if today's routes would give the file less protection than
    /// it had.
    pub fn in_fallback(&self, layer: &Layer, fallback: &Fallback, path: &str) -> Result<Option<File>> {
        let file = lookup(&fallback.inline, fallback.segments.as_ref().unwrap_or(&layer.table.segments), path, self)?;
        let is_withheld =
            || fallback.guard.is_broken_by(&Protection::of(&self.index.settings), path, self.unicode_forms);
        match file.filter(|file| file.is_served(self.now)) {
            Some(_) if is_withheld() => Err(Code::Unavailable.because("")),
            file => Ok(file),
        }
    }

    /// An asset that a release removed, if it is still served.
    fn dropped(&self, path: &str) -> Option<Listed> {
        if self.index.dropped.is_empty() || !media::is_asset(path) {
            return None;
        }
        let file =
            self.index.dropped.get(path, self).inspect_err(|_| self.lower_certainty(Certainty::Unknown)).ok()??;
        file.is_served(self.now).then_some(Listed { file, modified: file.since, layer: None, is_fallback: false })
    }

    fn lower_certainty(&self, to: Certainty) {
        self.certainty.update(|was| if to > was { to } else { was });
    }

    pub fn certainty(&self) -> Certainty {
        self.certainty.get()
    }
}

impl<P: Platform> Site<P> {
    /// Runs `decide` over an index's files, and again after reading whatever segments it needed.
    pub async fn with_files<T>(
        &self,
        cx: &Context<P>,
        index: &Index,
        read: &mut ReadSegments,
        decide: impl Fn(&Files) -> T,
    ) -> T {
        loop {
            let held = &self.segments;
            let needed = RefCell::default();
            let certainty = Cell::default();
            let files = Files { index, now: cx.began, unicode_forms: P::unicode_forms, held, read, needed, certainty };
            let decided = decide(&files);
            let needed = files.needed.take();
            if needed.is_empty() {
                return decided;
            }
            Box::pin(self.read_segments(cx, needed, read)).await;
        }
    }

    async fn read_segments(&self, cx: &Context<P>, keys: Vec<String>, read: &mut ReadSegments) {
        let read_one = async |key: String| {
            // A segment's key can be named long before it is put, so its age is unknown and a miss must not last.
            let wanted = Wanted { key, size: None, sha256: None, cache_ttl_s: SHORT_CACHE_TTL_S };
            let blob = self.bodies.find(cx, &wanted).await.and_then(|loaded| loaded.blob());
            let held = self.segments.borrow_mut().get(&wanted.key).cloned();
            let segment = held.or_else(|| Segment::parse(blob?.to_vec()).ok());
            if let Some(segment) = &segment {
                self.segments.borrow_mut().put(&wanted.key, segment.clone(), segment.bytes().len() as u64);
            }
            (wanted.key, segment)
        };
        read.0.extend(join_all(keys.into_iter().map(read_one)).await);
    }
}
