//! The `segments` table. The Writer keeps every segment's bytes, so that a commit never waits for KV, and so that it
//! can serve one that is late or write one again that is lost. A segment goes to KV just before the first index that
//! names it.

use super::bodies::{BodyRow, BodyState, Description};
use super::tx::Tx;
use crate::db::args;
use kv_patterns::index_key::next_revision;
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::file::Location;
use newsstand_model::format::keys::{self, Digest, ObjectKind};
use newsstand_model::format::table::{Segment, SegmentRef, SegmentStore, Segments, Table, TableSizes};
use newsstand_model::units::Millis;
use std::collections::BTreeSet;

impl Segments for Tx<'_> {
    fn load(&self, segment: &SegmentRef) -> Result<Segment> {
        let absent = || Fault(format!("the Writer has no {}", segment.key)).into();
        self.segment(&segment.key)?.ok_or_else(absent)
    }
}

impl SegmentStore for Tx<'_> {
    fn save(&self, segment: &Segment) -> Result<String> {
        let name = ObjectKind::Segment.name(&Digest::of(segment.bytes()).0);
        let key = keys::body(&name, next_revision(self.highest_number(&name)?, self.now));
        self.keep_segment(&key, segment, BodyState::Local).map(|()| key)
    }

    fn sizes(&self) -> TableSizes {
        self.memory.sizes
    }
}

/// The keys of the bodies that a segment's files are in. Files that had expired by `expired_by` are left out.
pub fn refs(segment: &Segment, expired_by: Millis) -> Result<BTreeSet<String>> {
    let (mut keys, mut packs) = (BTreeSet::new(), BTreeSet::new());
    for record in segment.records("") {
        let (path, Some(file)) = record? else { continue };
        let is_repeat = || matches!(file.location, Location::Packed { pack, .. } if packs.contains(&pack));
        if file.is_served(expired_by) && !is_repeat() {
            keys.insert(file.key(&path));
            packs.extend(if let Location::Packed { pack, .. } = file.location { Some(pack) } else { None });
        }
    }
    Ok(keys)
}

impl Tx<'_> {
    pub fn segment(&self, key: &str) -> Result<Option<Segment>> {
        if let Some(segment) = self.memory.segments.borrow_mut().get(key) {
            return Ok(Some(segment.clone()));
        }
        let Some(data) = self.db.one::<String>("SELECT data FROM segments WHERE key = ?", args![key])? else {
            return Ok(None);
        };
        let segment = Segment::from_base64(&data)?;
        self.memory.segments.borrow_mut().put(key, segment.clone(), segment.bytes().len() as u64);
        Ok(Some(segment))
    }

    pub fn has_segment(&self, key: &str) -> Result<bool> {
        Ok(self.db.one::<u64>("SELECT 1 FROM segments WHERE key = ?", args![key])?.is_some())
    }

    pub fn keep_segment(&self, key: &str, segment: &Segment, state: BodyState) -> Result<()> {
        let (name, number) = keys::split_body(key).ok_or_else(|| Fault(format!("{key} is not a segment's key")))?;
        let size = Some(segment.bytes().len() as u64);
        self.record_body(name, number, &Description { size, ..Description::default() }, state)?;
        let refs = refs(segment, 0)?.into_iter().collect::<Vec<_>>().join("\n");
        self.db.run("INSERT OR REPLACE INTO segments VALUES (?, ?, ?)", args![key, refs, segment.to_base64()])?;
        self.sweep_soon()
    }

    /// The keys that a segment names, one a line.
    pub fn segment_refs(&self, key: &str) -> Result<String> {
        Ok(self.db.one("SELECT refs FROM segments WHERE key = ?", args![key])?.unwrap_or_default())
    }

    pub fn forget_segment(&self, key: &str) -> Result<()> {
        self.db.run("DELETE FROM segments WHERE key = ?", args![key])
    }

    /// The segments of `table` that KV does not have yet. Those that it shares with `live` need no looking up.
    pub fn local_segments(&self, table: &Table, live: &Table) -> Result<Vec<BodyRow>> {
        let sent: BTreeSet<_> = live.segments.iter().map(|segment| segment.key.clone()).collect();
        let mut local = Vec::new();
        for segment in table.segments.iter().filter(|segment| !sent.contains(&segment.key)) {
            let body = keys::split_body(&segment.key).map(|(name, number)| self.body(name, number)).transpose()?;
            local.extend(body.flatten().filter(|body| body.state == BodyState::Local));
        }
        Ok(local)
    }

    /// Has the flusher put these segments before it next puts the index.
    pub fn queue_segments(&self, local: &[BodyRow]) -> Result<()> {
        local
            .iter()
            .try_for_each(|body| self.change_state(&body.name, body.number, body.state, BodyState::Queued).map(drop))
    }

    pub fn queued_segments(&self) -> Result<Vec<BodyRow>> {
        self.bodies_in(BodyState::Queued, u32::MAX.into())
    }
}
