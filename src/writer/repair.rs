//! Repair, the one use of `list()`: compares the namespace with the Writer's records.

use super::bodies::{DOOMED, Detail, LOST, Located, STORED};
use super::budget::Urgency;
use super::sweep::GRACE;
use super::tx::{FLOOR, REVISION, Tx};
use super::{Said, Writer, document};
use crate::db::args;
use crate::error::Result;
use crate::format::keys;
use crate::limits::{KV_TIMEOUT, SHORT_CACHE_TTL_S, WINDOW};
use crate::ports::{Millis, Platform, within};
use crate::usage::{LISTS, PUBLISHING};
use kv_patterns::metadata::Fields;
use serde_json::json;
use std::collections::BTreeSet;

/// Past this many keys that it lacks, the listing is believed about those that have had time to reach it.
const MOST_READS: usize = 200;

impl<P: Platform> Writer<P> {
    pub(super) async fn repair(&self, apply: bool) -> Result<Said<P>> {
        let (began, mut listed, mut cursor) = (self.platform.now(), BTreeSet::new(), None);
        loop {
            self.db.tally(self.platform.now(), LISTS, 1)?;
            let page = within(&self.platform, KV_TIMEOUT, self.platform.kv_list(cursor.as_deref())).await?;
            listed.extend(
                page.keys.into_iter().filter(|key| !key.starts_with("cache:") && keys::session_id(key).is_none()),
            );
            cursor = page.cursor;
            if cursor.is_none() {
                break;
            }
        }
        // A listing lags like any read, so a key that it lacks is asked for by name.
        let mut missing = Vec::new();
        let unlisted = |before| self.transact(|tx| tx.unlisted(&listed, before));
        let settled: BTreeSet<_> = unlisted(began.saturating_sub(WINDOW))?.into_iter().collect();
        for (n, body) in unlisted(began)?.into_iter().enumerate() {
            let gone = if n < MOST_READS {
                self.read(&body.2, SHORT_CACHE_TTL_S).await?.is_none()
            } else {
                settled.contains(&body)
            };
            missing.extend(gone.then_some(body));
        }
        let index = self.read(keys::INDEX, SHORT_CACHE_TTL_S).await?;
        let in_kv = index.and_then(|stored| Fields::parse(stored.metadata.as_deref()).get("revision")).unwrap_or(0);

        let (report, awaited) = self.transact(|tx| {
            let orphaned = tx.orphans(listed)?;
            let index_stale = in_kv != tx.progress(keys::INDEX)?.revision;
            if apply {
                tx.mend(&missing, &orphaned, index_stale.then_some(in_kv))?;
            }
            let missing: Vec<_> = missing.iter().map(|(path, _, key)| json!({ "path": path, "key": key })).collect();
            let report =
                json!({ "missing": missing, "orphaned": orphaned, "index_stale": index_stale, "applied": apply });
            Ok((report, tx.changed.take()))
        })?;
        Ok(document(if self.settle(&awaited).await { 200 } else { 202 }, &report.to_string()))
    }
}

impl Tx<'_> {
    fn unlisted(&self, listed: &BTreeSet<String>, before: Millis) -> Result<Vec<Located>> {
        let mut bodies =
            self.located("state IN (?, ?) AND touched <= ? ORDER BY touched DESC", args![STORED, LOST, before])?;
        bodies.retain(|(.., key)| !listed.contains(key));
        Ok(bodies)
    }

    /// Keys of files that are on no record. Any other key may be somebody else's.
    fn orphans(&self, mut listed: BTreeSet<String>) -> Result<Vec<String>> {
        for (.., key) in self.located("1", &[])? {
            listed.remove(&key);
        }
        for (path, file) in self.files()?.iter().filter(|(_, file)| self.now < file.since * 1000 + WINDOW) {
            for old in &file.previous {
                listed.remove(&keys::file(path, &old.id));
            }
        }
        Ok(listed.into_iter().filter(|key| key.starts_with(keys::FILE_PREFIX)).collect())
    }

    /// `in_kv` is the revision of KV's index, if that is not the Writer's.
    fn mend(&self, missing: &[Located], orphaned: &[String], in_kv: Option<u64>) -> Result<()> {
        for (name, version, _) in missing {
            let sql = "UPDATE bodies SET state = ? WHERE name = ? AND version = ? AND state = ?";
            self.db.run(sql, args![LOST, &**name, *version, STORED])?;
        }
        let mut floor: u64 = self.db.document(FLOOR)?;
        for key in orphaned {
            self.record_body(key, 0, None, "", &Detail::default(), DOOMED)?;
            self.db.run("UPDATE bodies SET touched = ? WHERE name = ?", args![self.now + GRACE, &**key])?;
            floor = floor.max(key.rsplit('-').nth(1).and_then(keys::version_number).unwrap_or(0));
        }
        self.db.save(FLOOR, &floor)?;
        if let Some(revision) = in_kv {
            self.afford(1, Urgency::Urgent)?;
            // Isolates would take no notice of a revision below the one that they have.
            self.db.save(REVISION, &revision.max(self.db.document(REVISION)?))?;
            self.touch(keys::INDEX, PUBLISHING)?;
        }
        self.sweep_soon()
    }
}
