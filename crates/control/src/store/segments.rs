//! The `segments` table. The Writer keeps every segment's bytes, so that a commit never waits for KV, and so that it
//! can serve one that is late or write one again that is lost. A segment goes to KV just before the first index that
//! names it.

use crate::store::bodies::{self, BodyRow, BodyState, Description};
use crate::store::db::args;
use crate::store::{Tx, sweeps};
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
        get(self, &segment.key)?.ok_or_else(absent)
    }
}

impl SegmentStore for Tx<'_> {
    fn save(&self, segment: &Segment) -> Result<String> {
        let name = ObjectKind::Segment.name(&Digest::of(segment.bytes()).0);
        let key = keys::body(&name, next_revision(bodies::highest_number(self, &name)?, self.now));
        keep(self, &key, segment, BodyState::Local).map(|()| key)
    }

    fn sizes(&self) -> TableSizes {
        self.store.table_sizes.get()
    }
}

/// The keys of the bodies that a segment's files are in. Files that had expired by `expired_by` are left out.
pub fn refs_of(segment: &Segment, expired_by: Millis) -> Result<BTreeSet<String>> {
    let mut keys = BTreeSet::new();
    let mut packs = BTreeSet::new();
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

pub fn get(tx: &Tx, key: &str) -> Result<Option<Segment>> {
    if let Some(segment) = tx.store.rows.borrow_mut().segments.get(key) {
        return Ok(Some(segment.clone()));
    }
    let Some(data) = tx.db.one::<String>("SELECT data FROM segments WHERE key = ?", args![key])? else {
        return Ok(None);
    };
    let segment = Segment::from_base64(&data)?;
    tx.store.rows.borrow_mut().segments.put(key, segment.clone(), segment.bytes().len() as u64);
    Ok(Some(segment))
}

pub fn exists(tx: &Tx, key: &str) -> Result<bool> {
    Ok(tx.db.one::<u64>("SELECT 1 FROM segments WHERE key = ?", args![key])?.is_some())
}

pub fn keep(tx: &Tx, key: &str, segment: &Segment, state: BodyState) -> Result<()> {
    let (name, number) = keys::split_body(key).ok_or_else(|| Fault(format!("{key} is not a segment's key")))?;
    let size = Some(segment.bytes().len() as u64);
    bodies::record(tx, name, number, &Description { size, ..Description::default() }, state)?;
    let refs = refs_of(segment, 0)?.into_iter().collect::<Vec<_>>().join("\n");
    tx.db.run("INSERT OR REPLACE INTO segments VALUES (?, ?, ?)", args![key, refs, segment.to_base64()])?;
    sweeps::soon(tx)
}

/// The keys that a segment names, one a line.
pub fn stored_refs(tx: &Tx, key: &str) -> Result<String> {
    Ok(tx.db.one("SELECT refs FROM segments WHERE key = ?", args![key])?.unwrap_or_default())
}

pub fn forget(tx: &Tx, key: &str) -> Result<()> {
    tx.store.rows.borrow_mut().segments.take(key);
    tx.db.run("DELETE FROM segments WHERE key = ?", args![key])
}

/// The segments of `table` that KV does not have yet. Those that it shares with `live` need no looking up.
pub fn local(tx: &Tx, table: &Table, live: &Table) -> Result<Vec<BodyRow>> {
    let sent: BTreeSet<_> = live.segments.iter().map(|segment| segment.key.clone()).collect();
    let mut local = Vec::new();
    for segment in table.segments.iter().filter(|segment| !sent.contains(&segment.key)) {
        let body = keys::split_body(&segment.key).map(|(name, number)| bodies::get(tx, name, number)).transpose()?;
        local.extend(body.flatten().filter(|body| body.state == BodyState::Local));
    }
    Ok(local)
}

/// Has the flusher put these segments before it next puts the index.
pub fn queue(tx: &Tx, local: &[BodyRow]) -> Result<()> {
    local
        .iter()
        .try_for_each(|body| bodies::change_state(tx, &body.name, body.number, body.state, BodyState::Queued).map(drop))
}

pub fn queued(tx: &Tx) -> Result<Vec<BodyRow>> {
    bodies::in_state(tx, BodyState::Queued, u32::MAX.into())
}
