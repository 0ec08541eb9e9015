//! Moves a database of format 1 to format 2. It is one transaction, so a restart at any point only repeats it. No body
//! is uploaded again and KV is not touched: the next change writes the first index of format 2.

use super::adopt::Identity;
use super::drafts::Draft;
use super::records::MutableKey;
use super::sources::Source;
use super::staging::Comparison;
use super::tx::Tx;
use crate::db::{Json, args};
use newsstand_model::api::drafts::NewDraft;
use newsstand_model::error::Result;
use newsstand_model::format::index::SITE;
use newsstand_model::format::index_v1::FileV1;
use newsstand_model::format::table::{Table, TableBuilder};
use newsstand_model::json;
use newsstand_model::limits::KEPT;
use newsstand_model::units::{Millis, ReleaseId, Seconds, Version};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

const PAGE: u64 = 2_000;
/// Format 1 listed this many releases until clean-up next ran, beside those that it promised to keep.
const RECENT_RELEASES: u64 = 200;

impl Tx<'_> {
    /// Does nothing if the Writer has an id, which it gets here.
    pub fn upgrade(&self, id: &str) -> Result<()> {
        if !self.identity()?.id.is_empty() {
            return Ok(());
        }
        let adopted = self.progress(&MutableKey::Index)?.revision;
        self.save_identity(&Identity { id: id.into(), adopted, ..Identity::default() })?;
        let sql = "SELECT max(version) FROM bodies WHERE name >= '/' AND name < '0'";
        self.raise_version_floor(self.db.one(sql, &[])?.flatten().unwrap_or(Version(0)))?;

        let mut live = self.upgrade_files()?;
        for source in self.db.all::<String>("SELECT DISTINCT source FROM releases", &[])? {
            let (table, files) = live.remove(&source).unwrap_or_default();
            self.queue_segments(&self.local_segments(&table, &Table::default())?)?;
            self.upgrade_history(&source, table, files)?;
        }
        self.db.run("DELETE FROM releases WHERE id NOT IN (SELECT release FROM tables)", &[])?;
        self.upgrade_drafts(id)?;
        ["files", "changes", "manifests"].iter().try_for_each(|table| self.db.run(&format!("DROP TABLE {table}"), &[]))
    }

    /// Saves the table of dropped assets, and gives each source's live table with the number of its files.
    fn upgrade_files(&self) -> Result<BTreeMap<String, (Table, u64)>> {
        let (mut sources, mut dropped) = (BTreeMap::new(), TableBuilder::new(self, &Table::default())?);
        self.each_file("SELECT path, entry FROM files WHERE path > ?1 ORDER BY path LIMIT ?2", &mut |path, file| {
            let Some(file) = file else { return Ok(()) };
            if file.dropped {
                return dropped.set(path, Some(file.file()));
            }
            let (builder, count) = match sources.entry(file.source().to_owned()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert((TableBuilder::new(self, &Table::default())?, 0)),
            };
            *count += 1;
            builder.set(path, Some(file.file()))
        })?;
        let dropped = dropped.finish()?;
        self.queue_segments(&self.local_segments(&dropped, &Table::default())?)?;
        self.save_dropped(&dropped)?;
        sources.into_iter().map(|(name, (builder, count))| Ok((name, (builder.finish()?, count)))).collect()
    }

    /// Format 1 recorded what each release replaced. Undoing those, newest first, gives each earlier release's table.
    fn upgrade_history(&self, source: &str, mut table: Table, files: u64) -> Result<()> {
        let sql = "SELECT id, json_extract(summary, '$.date') FROM releases WHERE source = ? ORDER BY id DESC";
        let (releases, newest): (Vec<(ReleaseId, Seconds)>, _) = (self.db.all(sql, args![source])?, self.release()?);
        for (place, &(release, since)) in releases.iter().enumerate() {
            if place as u64 > KEPT && release.0 + RECENT_RELEASES <= newest.0 {
                break;
            }
            let bytes = self.save_table(release, source, &table)?;
            if place == 0 {
                self.save_source(source, &Source { release, since, files, bytes, ..Source::default() })?;
            }
            if place + 1 < releases.len() {
                let mut builder = TableBuilder::new(self, &table)?;
                let sql = format!(
                    "SELECT path, before FROM changes WHERE release = {release} AND path > ?1 ORDER BY path LIMIT ?2"
                );
                self.each_file(&sql, &mut |path, before| builder.set(path, before.map(|before| before.file())))?;
                table = builder.finish()?;
            }
        }
        Ok(())
    }

    /// Runs a query of paths and entries a page at a time.
    fn each_file(&self, sql: &str, visit: &mut dyn FnMut(String, Option<FileV1>) -> Result<()>) -> Result<()> {
        let mut after = String::new();
        loop {
            let rows: Vec<(String, Option<Json<FileV1>>)> = self.db.all(sql, args![after, PAGE])?;
            let Some((last, _)) = rows.last() else { return Ok(()) };
            after.clone_from(last);
            rows.into_iter().try_for_each(|(path, file)| visit(path, file.map(|Json(file)| file)))?;
        }
    }

    fn upgrade_drafts(&self, seed: &str) -> Result<()> {
        let sql = "SELECT opened, id FROM drafts WHERE answer IS NULL ORDER BY opened, id";
        let open: Vec<(Millis, String)> = self.db.all(sql, &[])?;
        self.db.run("DELETE FROM drafts WHERE answer IS NULL", &[])?;
        for (opened, id) in open {
            let parts: Vec<String> =
                self.db.all("SELECT json FROM manifests WHERE draft = ? ORDER BY part", args![id])?;
            let Ok(NewDraft { files, source, merge, .. }) = json::document(parts.concat().as_bytes()) else { continue };
            let (source, merge, link) =
                (source.unwrap_or_else(|| SITE.into()), merge == Some(true), [seed, &id].concat());
            let (count, last) = (files.len() as u64, files.keys().next_back().cloned().unwrap_or_default());
            let draft =
                Draft { source, merge, opened, is_complete: true, files: count, last, link, ..Draft::default() };
            self.save_draft(&id, &draft)?;
            self.save_draft_files(&id, files)?;
            // This holds the draft's uploads. It stops at a conflict, which the draft's commit reports.
            drop(Comparison::new(self, &self.source(&draft.source)?)?.plan(&id, &draft, ""));
        }
        Ok(())
    }
}
