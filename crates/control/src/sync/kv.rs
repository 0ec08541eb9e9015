//! The Writer's reads of KV. Each is counted, and has a time limit.

use crate::store::counts;
use crate::writer::Writer;
use kv_patterns::metadata::Fields;
use kv_patterns::module_cache::Record;
use newsstand_model::error::Result;
use newsstand_model::format::{check_metadata, keys};
use newsstand_model::limits::{KV_TIMEOUT, SHORT_CACHE_TTL_S};
use newsstand_model::ports::{Blob, Platform, Stored, Stream, within};
use newsstand_model::units::Revision;
use newsstand_model::usage::{LISTS, READS};

pub async fn list_keys<P: Platform>(writer: &Writer<P>, prefix: &str) -> Result<Vec<String>> {
    let mut listed = Vec::new();
    let mut cursor = None;
    loop {
        counts::add(&writer.view(), writer.platform.now(), LISTS, 1)?;
        let page = within(&writer.platform, KV_TIMEOUT, writer.platform.kv_list(prefix, cursor.as_deref())).await?;
        let is_wanted =
            |key: &String| !prefix.is_empty() || !(key.starts_with("cache:") || key.starts_with(keys::SESSION_PREFIX));
        listed.extend(page.keys.into_iter().filter(is_wanted));
        cursor = page.cursor;
        if cursor.is_none() {
            return Ok(listed);
        }
    }
}

pub async fn read<P: Platform>(writer: &Writer<P>, key: &str) -> Result<Option<Stored<P::Stream>>> {
    counts::add(&writer.view(), writer.platform.now(), READS, 1)?;
    let stored = within(&writer.platform, KV_TIMEOUT, writer.platform.kv_get(key, SHORT_CACHE_TTL_S)).await?;
    stored.iter().try_for_each(|stored| check_metadata(stored.metadata.as_deref()))?;
    Ok(stored)
}

/// The revision and the value of a key that changes. The revision is zero if it was written by hand.
pub async fn read_record<P: Platform>(writer: &Writer<P>, key: &str) -> Result<Option<(Revision, Vec<u8>)>> {
    let Some(Stored { metadata, value }) = read(writer, key).await? else { return Ok(None) };
    let revision = Fields::parse(metadata.as_deref()).get("revision").map(Revision).unwrap_or_default();
    Ok(Some((revision, within(&writer.platform, KV_TIMEOUT, value.collect()).await?.to_vec())))
}
