//! The Writer's calls to KV. An object has six connections, and a call that waited for one would spend its time limit
//! on that. So each call takes a [`Connection`] first, and its time begins then.

use crate::store::claims::Claim;
use crate::store::counts;
use crate::writer::Writer;
use kv_patterns::metadata::Fields;
use newsstand_model::error::Fault;
use newsstand_model::error::Result;
use newsstand_model::format::{check_metadata, keys};
use newsstand_model::limits::MINUTE;
use newsstand_model::limits::{KV_TIMEOUT, SHORT_CACHE_TTL_S};
use newsstand_model::ports::{Blob, Platform, Stored, Stream, within};
use newsstand_model::units::Revision;
use newsstand_model::units::{Millis, Seconds};
use newsstand_model::usage::{LISTS, READS};
use std::rc::Rc;

const CONNECTIONS: u64 = 6;
/// Writes that hang must not hold up a read, which a visitor may be waiting for.
const WRITE_CONNECTIONS: u64 = 5;
/// Uploads and deletes come in crowds and may be slow. They leave two connections to the rest.
const BULK_CONNECTIONS: u64 = 4;
const UPLOAD_TIMEOUT: Millis = 2 * MINUTE;
const POLL: Millis = 10;
const SUBJECT: &str = "a connection";

#[derive(Clone, Copy)]
pub enum Traffic {
    Read,
    /// A write that an acknowledged change is waiting for.
    Write,
    Upload,
    Delete,
}

/// The right to make one call.
pub struct Connection<'a, P: Platform> {
    platform: &'a P,
    timeout: Millis,
    _claim: Rc<Claim>,
}

pub async fn connect<P: Platform>(writer: &Writer<P>, traffic: Traffic) -> Connection<'_, P> {
    let (limit, timeout) = match traffic {
        Traffic::Read => (CONNECTIONS, KV_TIMEOUT),
        Traffic::Write => (WRITE_CONNECTIONS, KV_TIMEOUT),
        Traffic::Upload => (BULK_CONNECTIONS, UPLOAD_TIMEOUT),
        Traffic::Delete => (BULK_CONNECTIONS, KV_TIMEOUT),
    };
    loop {
        let tx = writer.view();
        if tx.claims().sum(tx.now, |claim| (claim.subject == SUBJECT).into()) < limit {
            let claim = tx.claims().add_until(Claim { subject: SUBJECT.into(), ..Claim::default() }, tx.now + timeout);
            return Connection { platform: &writer.platform, timeout, _claim: claim };
        }
        writer.platform.sleep(POLL).await;
    }
}

impl<P: Platform> Connection<'_, P> {
    pub async fn put(self, key: &str, value: P::Blob, metadata: &str, expires: Option<Seconds>) -> Result<(), Fault> {
        within(self.platform, self.timeout, self.platform.kv_put(key, value, metadata, expires.map(|at| at.0))).await
    }

    pub async fn delete(self, key: &str) -> Result<(), Fault> {
        within(self.platform, self.timeout, self.platform.kv_delete(key)).await
    }
}

pub async fn list_keys<P: Platform>(writer: &Writer<P>, prefix: &str) -> Result<Vec<String>> {
    let mut listed = Vec::new();
    let mut cursor = None;
    loop {
        counts::add(&writer.view(), writer.platform.now(), LISTS, 1)?;
        let _connection = connect(writer, Traffic::Read).await;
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
    let _connection = connect(writer, Traffic::Read).await;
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
