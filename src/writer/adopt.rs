//! Starting up. A Writer with no history takes over what is in KV, so losing the object, or moving a
//! namespace to a new Worker, loses the history and nothing that is live. It writes nothing until it has.

use super::Writer;
use super::bodies::{Detail, STORED};
use super::history::{Kind, RELEASE, Summary};
use super::schema::MIGRATIONS;
use super::tx::{FLOOR, PURGES, SETTINGS, Tx};
use super::versioned::Name;
use crate::error::{Code, Result};
use crate::format::index::{HEADERS_FILE, Index, REDIRECTS_FILE};
use crate::format::{check_metadata, keys};
use crate::json;
use crate::limits::{INDEX_BYTES, SHORT_CACHE_TTL_S};
use crate::ports::{Blob, Platform, whole};
use futures::future::{join, join_all};
use kv_patterns::{metadata::Fields, module_cache::Record};
use std::collections::BTreeMap;

/// Has the names whose pointers are still to be read, once the index is adopted.
const UNREAD: &str = "unread";

impl<P: Platform> Writer<P> {
    pub(super) async fn open(&self) -> Result<()> {
        if self.opened.get() {
            return Ok(());
        }
        self.db.migrate(MIGRATIONS)?;
        if self.db.text(UNREAD)?.is_none() {
            let (index, config) = join(self.existing(keys::INDEX), self.existing(keys::CONFIG)).await;
            let (index, config) = (index?, config?);
            // Another request may have got here first.
            self.transact(|tx| if tx.db.text(UNREAD)?.is_none() { tx.adopt(index, config) } else { Ok(()) })?;
        }
        let unread: Vec<String> = self.db.document(UNREAD)?;
        if !unread.is_empty() {
            join_all(unread.iter().map(|name| self.notice(name)))
                .await
                .into_iter()
                .try_for_each(|read| read.map(drop))?;
            self.db.save_text(UNREAD, "[]")?;
        }
        // The alarm that is set may be a later one than this instance would otherwise ask for.
        self.transact(|tx| tx.next_due().map(|due| tx.wake_at(due)))?;
        self.opened.set(true);
        Ok(())
    }

    /// A key's revision and value.
    async fn existing(&self, key: &str) -> Result<Option<(u64, Vec<u8>)>> {
        let Some(stored) = self.read(key, SHORT_CACHE_TTL_S).await? else { return Ok(None) };
        check_metadata(stored.metadata.as_deref())?;
        Ok(Some((
            Fields::parse(stored.metadata.as_deref()).get("revision").unwrap_or(0),
            whole(stored.value, INDEX_BYTES).await?.to_vec(),
        )))
    }
}

impl Tx<'_> {
    fn adopt(&self, index: Option<(u64, Vec<u8>)>, config: Option<(u64, Vec<u8>)>) -> Result<()> {
        if let Some((revision, text)) =
            config.as_ref().and_then(|(revision, value)| Some((*revision, json::text(value).ok()?)))
        {
            self.save_config(revision, text)?;
            self.inherit(keys::CONFIG, revision)?;
        }
        let Some((_, value)) = index else { return self.db.save_text(UNREAD, "[]") };
        let index = Index::parse(&value, None).map_err(|cause| {
            Code::Unconfigured.because(format!(
                "KV has an `index` that this build cannot read ({cause}). Deploy a newer build, or use another namespace."
            ))
        })?;
        self.inherit(keys::INDEX, index.revision)?;
        self.db.save(SETTINGS, &index.settings)?;
        self.db.save(PURGES, &index.purges)?;
        self.db.save(UNREAD, &index.versioned.keys().collect::<Vec<_>>())?;
        for (name, listed) in &index.versioned {
            self.save_name(name, &Name { cleared: listed.cleared.clone(), ..Name::default() })?;
        }

        // Each source gets a release, so that the first publish can be rolled back.
        let mut releases = BTreeMap::new();
        for (path, file) in &index.files {
            let detail = match path.as_str() {
                HEADERS_FILE => Detail { headers: index.headers.clone(), ..Detail::default() },
                REDIRECTS_FILE => Detail { redirects: index.redirects.clone(), ..Detail::default() },
                _ => Detail::default(),
            };
            self.record_body(path, file.version, Some((file.sha256, file.size)), &file.headers, &detail, STORED)?;
            self.set_file(path, Some(file))?;
            let next = index.release + 1 + releases.len() as u64;
            let summary = || Summary::new(next, file.source(), self.seconds(), Kind::Adopt);
            if file.is_live(self.now) {
                releases.entry(file.source()).or_insert_with(summary).count(path, false, true);
            }
        }
        releases.values().try_for_each(|summary| self.record_release(summary))?;
        self.db.save(RELEASE, &(index.release + releases.len() as u64))?;
        // The old Writer's versions that are not live are unknown, and a release made at most one of each file.
        self.db.save(FLOOR, &index.files.values().map(|file| file.version).max().unwrap_or(0).max(index.release))
    }
}
