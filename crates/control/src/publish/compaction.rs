//! Freeing packs that are mostly dead. The Writer finds them, and the next publish uploads their live files again.

use crate::store::sources::{LiveSource, Source};
use crate::store::{Tx, packs};
use newsstand_model::error::Result;
use newsstand_model::format::file::{File, Location, Pack};
use newsstand_model::format::table::{Table, TableBuilder};
use std::collections::BTreeSet;

/// A pack is sparse when its live files fill less than one in this many of its bytes.
const SPARSE: u64 = 4;
/// A source's row lists at most this many packs of each kind.
const MOST_PACKS: usize = 1_000;
/// A merge moves the files of this many packs, so that its cost does not follow the size of the site.
const MERGE_PACKS: usize = 20;

pub fn note_thinned(state: &mut Source, thinned: &BTreeSet<Pack>) {
    let room = MOST_PACKS.saturating_sub(state.thinned_packs.len());
    state.thinned_packs.extend(thinned.iter().take(room).map(Pack::key));
}

/// Looks again at each pack that `table` has stopped using part of.
pub fn find_sparse(tx: &Tx, state: &mut Source, table: &Table) -> Result<()> {
    let mut sparse: BTreeSet<_> = state.sparse_packs.drain(..).collect();
    for key in std::mem::take(&mut state.thinned_packs) {
        let mut used = 0;
        let mut size = 0;
        for (_, file) in live_files(tx, table, &key)? {
            if let Location::Packed { pack, length, .. } = file.location {
                used += u64::from(length);
                size = u64::from(pack.size);
            }
        }
        if used * SPARSE < size {
            sparse.insert(key);
        } else {
            sparse.remove(&key);
        }
    }
    state.sparse_packs = sparse.into_iter().take(MOST_PACKS).collect();
    Ok(())
}

/// The files of a table that are in one pack.
fn live_files(tx: &Tx, table: &Table, key: &str) -> Result<Vec<(String, File)>> {
    let mut live = Vec::new();
    for record in packs::files(tx, key)?.records("") {
        let (path, packed) = record?;
        let is_packed_here =
            |file: &File| file.is_served(tx.now) && file.pack() == packed.and_then(|packed| packed.pack());
        if let Some(file) = table.get(&path, tx)?.filter(is_packed_here) {
            live.push((path, file));
        }
    }
    Ok(live)
}

/// The files that a merge may move although it does not list them: those of `table` in the source's first sparse packs.
pub fn strays(tx: &Tx, source: &LiveSource, table: &Table) -> Result<Vec<(String, File)>> {
    let mut strays = Vec::new();
    for key in source.state.sparse_packs.iter().take(MERGE_PACKS) {
        strays.extend(live_files(tx, table, key)?);
    }
    Ok(strays)
}

/// The table, with each stray that has been uploaded again in its new pack.
pub fn with_strays_moved(tx: &Tx, source: &LiveSource, table: Table) -> Result<Table> {
    let mut strays = strays(tx, source, &table)?;
    let Some(oldest) = strays.iter().map(|(_, file)| file.written()).min() else { return Ok(table) };
    let mut builder = TableBuilder::new(tx, &table)?;
    for (key, first, last) in packs::ranges(tx)?.into_iter().filter(|(key, ..)| packs::written(key) > oldest) {
        let mut within = strays.iter_mut().filter(|(path, _)| first <= *path && *path <= last).peekable();
        if within.peek().is_none() {
            continue;
        }
        let packed = packs::files(tx, &key)?;
        for (path, file) in within {
            if let Some(newer) = packed
                .get(path)?
                .flatten()
                .filter(|newer| newer.sha256 == file.sha256 && newer.written() > file.written())
            {
                file.location = newer.location;
                builder.set(path.clone(), Some(*file))?;
            }
        }
    }
    builder.finish()
}
