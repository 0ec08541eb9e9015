//! The rows of `bodies` that are manifests. Each lists its chunks' keys in its detail.
//!
//! A manifest may be named only while all its chunks may: when one of them is doomed or lost, so is the manifest.

use crate::store::Tx;
use crate::store::bodies::{self, BodyRow, BodyState};
use newsstand_model::error::Result;
use newsstand_model::format::keys::{self, ObjectKind};
use std::collections::BTreeSet;

/// The keys of the chunks that a body names. Only a manifest has any.
pub fn chunk_keys(tx: &Tx, key: &str) -> Result<Vec<String>> {
    match keys::split_body(key).filter(|_| ObjectKind::of(key) == Some(ObjectKind::Manifest)) {
        Some((name, number)) => Ok(bodies::detail(tx, name, number)?.chunks),
        None => Ok(Vec::new()),
    }
}

/// The manifests that are stored or being stored, and that name any of these bodies.
pub fn naming<'a>(tx: &Tx, named: impl IntoIterator<Item = &'a BodyRow>) -> Result<Vec<BodyRow>> {
    let is_chunk = |key: &&String| ObjectKind::of(key) == Some(ObjectKind::Chunk);
    let chunks: BTreeSet<_> = named.into_iter().map(|body| &body.key).filter(is_chunk).collect();
    let mut found = Vec::new();
    if chunks.is_empty() {
        return Ok(found);
    }
    for manifest in bodies::of_kind(tx, ObjectKind::Manifest)? {
        if matches!(manifest.state, BodyState::Stored | BodyState::Intended)
            && chunk_keys(tx, &manifest.key)?.iter().any(|key| chunks.contains(key))
        {
            found.push(manifest);
        }
    }
    Ok(found)
}
