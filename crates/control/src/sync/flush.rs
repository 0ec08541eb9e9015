//! The flusher. It writes a key's newest revision, so changes that arrive together share a write. A request runs it for
//! the keys that it changed, and the alarm runs it for whatever is left.

use crate::reply::Reply;
use crate::store::bodies::{self, BodyRow, BodyState};
use crate::store::mutable_key::MutableKey;
use crate::store::outbox::{self, WRITE_INTERVAL};
use crate::store::tokens;
use crate::store::{Tx, counts, segments};
use crate::sync::damage::{self, Lateness};
use crate::sync::kv::{self, Traffic};
use crate::sync::{ownership, records, writes};
use crate::writer::Writer;
use futures::future::join_all;
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::RecordMetadata;
use newsstand_model::json;
use newsstand_model::ports::{Blob, Platform};
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Outcome;

/// How long a change waits for KV before it answers 202.
const CHANGE_TIMEOUT: Millis = 5_000;
const SETTLE_POLL: Millis = 50;
/// How many keys one request or one alarm writes.
const BATCH: usize = 50;
/// How many segments are written at once, and in one invocation, which may make 1,000 KV operations.
const SEGMENT_BATCH: usize = 4;
const MOST_SEGMENT_WRITES: usize = 300;

/// Commits a change that concerns `key`, and waits for KV to accept it.
pub async fn change<P: Platform, T>(
    writer: &Writer<P>,
    key: &MutableKey,
    work: impl FnOnce(&Tx) -> Result<Reply<T>>,
) -> Result<Reply<T>> {
    let (mut reply, changed) = writer.transact(|tx| {
        tokens::check_caller(tx)?;
        if *key == MutableKey::Index {
            ownership::refuse_foreign_index(tx)?;
        }
        Ok((work(tx)?, tx.take_changed()))
    })?;
    let (is_written, changed) = Box::pin(finish_change(writer, key, changed)).await;
    reply.status = if is_written { reply.status } else { 202 };
    reply.changed = changed;
    Ok(reply)
}

/// Says whether KV has accepted the change, and gives the keys that it concerns with their revisions.
async fn finish_change<P: Platform>(
    writer: &Writer<P>,
    key: &MutableKey,
    mut changed: Vec<(MutableKey, Revision)>,
) -> (bool, Vec<(String, Revision)>) {
    // Publishing the same content again is how a person mends a key that was damaged or deleted.
    if changed.is_empty() && damage::is_damaged(writer, key, Lateness::Lag).await.unwrap_or(false) {
        // If there is no write left for that, the change itself has still been made.
        drop(writer.transact(|tx| damage::rewrite(tx, key)));
    }
    // Repeating a change changes nothing, but its write may still be on the way.
    changed.retain(|(other, _)| other != key);
    changed.push((key.clone(), outbox::get(&writer.view(), key).map(|progress| progress.revision).unwrap_or_default()));
    (settle(writer, &changed).await, changed.into_iter().map(|(key, revision)| (key.name(), revision)).collect())
}

/// Waits until KV has each key at its revision, or fails to. Says whether it has them all.
pub async fn settle<P: Platform>(writer: &Writer<P>, keys: &[(MutableKey, Revision)]) -> bool {
    let settling = keys.iter().take(BATCH).map(|(key, revision)| settle_one(writer, key, *revision));
    // The change is committed, so no failure here may be reported as a refusal.
    join_all(settling).await.into_iter().all(|settled| settled.unwrap_or(false)) && keys.len() <= BATCH
}

async fn settle_one<P: Platform>(writer: &Writer<P>, key: &MutableKey, revision: Revision) -> Result<bool> {
    let deadline = writer.platform.now() + CHANGE_TIMEOUT;
    let failures = outbox::get(&writer.view(), key)?.failures;
    loop {
        let progress = outbox::get(&writer.view(), key)?;
        let now = writer.platform.now();
        if progress.flushed >= revision || progress.failures > failures || now >= deadline {
            return Ok(progress.flushed >= revision);
        }
        match progress.due().unwrap_or(now).checked_sub(now + 1) {
            None => flush(writer, key).await?,
            // A key that was just written can be slept on. A write that is under way may end at any moment.
            Some(wait) => writer.platform.sleep(if wait < WRITE_INTERVAL { wait + 1 } else { SETTLE_POLL }).await,
        }
    }
}

pub async fn flush_due<P: Platform>(writer: &Writer<P>) -> Result<()> {
    let mut pending = outbox::pending(&writer.view(), BATCH as u64)?;
    pending.retain(|(_, progress)| progress.due().is_some_and(|due| due <= writer.platform.now()));
    join_all(pending.iter().map(|(key, _)| flush(writer, key))).await.into_iter().collect()
}

/// Writes a key, if a write is due and none is under way.
async fn flush<P: Platform>(writer: &Writer<P>, key: &MutableKey) -> Result<()> {
    if *key == MutableKey::Index && !prepare_index(writer).await? {
        return Ok(());
    }
    let connection = kv::connect(writer, Traffic::Write).await;
    // A change that was committed during that wait may have segments of its own to go first.
    if *key == MutableKey::Index && !segments::queued(&writer.view())?.is_empty() {
        return Ok(());
    }
    let Some(attempt) = writer.transact(|tx| writes::begin(tx, key))? else { return Ok(()) };
    let written = match records::rendered(writer, key)? {
        Some(record) => connection.put(&key.name(), record.value, &record.metadata, record.expires).await,
        None => Err(Fault("there is nothing to write".into())),
    };
    writer.transact(|tx| writes::end(tx, key, attempt, written))
}

/// Does what must come before the index is written, and says whether it may be written now. KV's index must be this
/// Writer's own, and KV must have every segment that the new one names.
async fn prepare_index<P: Platform>(writer: &Writer<P>) -> Result<bool> {
    let key = &MutableKey::Index;
    let _claim = writer.claim_alone("the index").await;
    if outbox::get(&writer.view(), key)?.due().is_none_or(|due| writer.platform.now() < due) {
        return Ok(false);
    }
    let preparing = async {
        ownership::confirm_own_index(writer).await?;
        let queued = segments::queued(&writer.view())?;
        for batch in queued.chunks(SEGMENT_BATCH).take(MOST_SEGMENT_WRITES / SEGMENT_BATCH) {
            join_all(batch.iter().map(|segment| put_segment(writer, segment)))
                .await
                .into_iter()
                .collect::<Result<()>>()?;
        }
        Ok::<_, newsstand_model::error::Problem>(segments::queued(&writer.view())?.is_empty())
    };
    match preparing.await {
        Ok(is_ready) => Ok(is_ready),
        Err(problem) => writer.transact(|tx| writes::record_failure(tx, key, Fault(problem.detail))).map(|()| false),
    }
}

async fn put_segment<P: Platform>(writer: &Writer<P>, BodyRow { name, number, key, .. }: &BodyRow) -> Result<()> {
    let connection = kv::connect(writer, Traffic::Write).await;
    let began = writer.platform.now();
    let segment = segments::get(&writer.view(), key)?.unwrap_or_default();
    counts::add(&writer.view(), began, PUBLISHING, 1)?;
    let metadata = json::write(&RecordMetadata::new(Revision(0)));
    let written = connection.put(key, Blob::copy_of(segment.bytes()), &metadata, None).await;
    if Outcome::of(&written) == Outcome::Refused {
        counts::add(&writer.view(), began, PUBLISHING, -1)?;
    }
    written?;
    writer.transact(|tx| bodies::change_state(tx, name, *number, BodyState::Queued, BodyState::Stored)).map(drop)
}
