//! Moves a database of format 1 to format 2. It is one transaction, so a restart at any point only repeats it. No body
//! is uploaded again and KV is not touched: the next change writes the first index of the new format.

use crate::publish::staging::Comparison;
use crate::store::drafts::{self, Draft};
use crate::store::identity::{self, Identity};
use crate::store::mutable_key::MutableKey;
use crate::store::sources::{self, Source};
use crate::store::{Tx, draft_files, format_1, outbox, releases, segments, tables};
use newsstand_model::api::drafts::NewDraft;
use newsstand_model::error::Result;
use newsstand_model::format::index::SITE;
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::json;
use newsstand_model::limits::KEPT;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// Format 1 listed this many releases until clean-up next ran, beside those that it promised to keep.
const RECENT_RELEASES: u64 = 200;

/// Does nothing if the Writer has an id, which it gets here.
pub fn upgrade(tx: &Tx, id: &str) -> Result<()> {
    if !identity::get(tx)?.id.is_empty() {
        return Ok(());
    }
    let adopted = outbox::get(tx, &MutableKey::Index)?.revision;
    identity::save(tx, &Identity { id: id.into(), adopted, ..Identity::default() })?;
    tables::raise_version_floor(tx, format_1::highest_version(tx)?)?;

    let mut live = upgrade_files(tx)?;
    for source in format_1::sources(tx)? {
        let (table, files) = live.remove(&source).unwrap_or_default();
        segments::queue(tx, &segments::local(tx, &table, &Table::default())?)?;
        upgrade_history(tx, &source, table, files)?;
    }
    upgrade_drafts(tx, id)?;
    format_1::drop_tables(tx)
}

/// Saves the table of dropped assets, and gives each source's live table with the number of its files.
fn upgrade_files(tx: &Tx) -> Result<BTreeMap<String, (Table, u64)>> {
    let mut sources = BTreeMap::new();
    let mut dropped = TableBuilder::new(tx, &Table::default())?;
    format_1::visit_files(tx, &mut |path, file| {
        let Some(file) = file else { return Ok(()) };
        if file.dropped {
            return dropped.set(path, Some(file.file()));
        }
        let (builder, count) = match sources.entry(file.source().to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert((TableBuilder::new(tx, &Table::default())?, 0)),
        };
        *count += 1;
        builder.set(path, Some(file.file()))
    })?;
    let dropped = dropped.finish()?;
    segments::queue(tx, &segments::local(tx, &dropped, &Table::default())?)?;
    tables::save_dropped(tx, &dropped)?;
    sources.into_iter().map(|(name, (builder, count))| Ok((name, (builder.finish()?, count)))).collect()
}

/// Format 1 recorded what each release replaced. Undoing those, newest first, gives each earlier release's table.
fn upgrade_history(tx: &Tx, source: &str, mut table: Table, files: u64) -> Result<()> {
    let releases = format_1::releases(tx, source)?;
    let newest = releases::newest(tx)?;
    for (place, &(release, since)) in releases.iter().enumerate() {
        if place as u64 > KEPT && release.0 + RECENT_RELEASES <= newest.0 {
            break;
        }
        let bytes = tables::save(tx, release, source, &table)?;
        if place == 0 {
            sources::save(tx, source, &Source { release, since, files, bytes, ..Source::default() })?;
        }
        if place + 1 < releases.len() {
            let mut builder = TableBuilder::new(tx, &table)?;
            format_1::visit_replaced(tx, release, &mut |path, before| {
                builder.set(path, before.map(|before| before.file()))
            })?;
            table = builder.finish()?;
        }
    }
    Ok(())
}

fn upgrade_drafts(tx: &Tx, seed: &str) -> Result<()> {
    for (opened, id) in format_1::take_open_drafts(tx)? {
        let manifest = format_1::manifest(tx, &id)?;
        let Ok(NewDraft { files, source, merge, .. }) = json::document(manifest.as_bytes()) else { continue };
        let source = source.unwrap_or_else(|| SITE.into());
        let merge = merge == Some(true);
        let link = [seed, &id].concat();
        let count = files.len() as u64;
        let last = files.keys().next_back().cloned().unwrap_or_default();
        let draft = Draft { source, merge, opened, is_complete: true, files: count, last, link, ..Draft::default() };
        drafts::save(tx, &id, &draft)?;
        draft_files::save(tx, &id, files)?;
        // This holds the draft's uploads. It stops at a conflict, which the draft's commit reports.
        drop(Comparison::new(tx, &sources::get(tx, &draft.source)?, &draft)?.plan(&id, ""));
    }
    Ok(())
}
