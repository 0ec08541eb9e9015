//! The flusher. It writes a key's newest revision, so changes that arrive together share a write. A request runs it for
//! the keys that it changed, and the alarm runs it for whatever is left.

use super::Writer;
use super::bodies::{BodyRow, BodyState};
use super::outbox::WRITE_INTERVAL;
use super::records::MutableKey;
use super::reply::Reply;
use super::tx::Tx;
use futures::future::join_all;
use newsstand_model::error::{Fault, Result};
use newsstand_model::format::RecordMetadata;
use newsstand_model::json;
use newsstand_model::limits::KV_TIMEOUT;
use newsstand_model::ports::{Blob, Platform, within};
use newsstand_model::units::{Millis, Revision};
use newsstand_model::usage::PUBLISHING;
use newsstand_model::wire::Outcome;

/// How long a change waits for KV before it answers 202.
const CHANGE_TIMEOUT: Millis = 5_000;
const POLL: Millis = 50;
/// How many keys are written at once.
const BATCH: usize = 50;
/// How many segments are written at once, and in one invocation, which may make 1,000 KV operations.
const SEGMENT_BATCH: usize = 6;
const MOST_SEGMENTS: usize = 300;

impl<P: Platform> Writer<P> {
    /// Commits a change that concerns `key`, and waits for KV to accept it.
    pub(super) async fn change<T>(
        &self,
        key: &MutableKey,
        work: impl FnOnce(&Tx) -> Result<Reply<T>>,
    ) -> Result<Reply<T>> {
        let (mut reply, changed) = self.transact(|tx| {
            if *key == MutableKey::Index {
                tx.refuse_foreign_index()?;
            }
            Ok((work(tx)?, tx.changed.take()))
        })?;
        let (is_written, changed) = Box::pin(self.finish_change(key, changed)).await;
        (reply.status, reply.changed) = (if is_written { reply.status } else { 202 }, changed);
        Ok(reply)
    }

    /// Says whether KV has accepted the change, and gives the keys that it concerns with their revisions.
    async fn finish_change(
        &self,
        key: &MutableKey,
        mut changed: Vec<(MutableKey, Revision)>,
    ) -> (bool, Vec<(String, Revision)>) {
        // Publishing the same content again is how a person mends a key that was damaged or deleted.
        if changed.is_empty() && self.is_damaged(key, false).await.unwrap_or(false) {
            drop(self.transact(|tx| tx.rewrite(key)));
        }
        // Repeating a change changes nothing, but its write may still be on the way.
        changed.retain(|(other, _)| other != key);
        changed.push((key.clone(), self.view().progress(key).map(|progress| progress.revision).unwrap_or_default()));
        (self.settle(&changed).await, changed.into_iter().map(|(key, revision)| (key.name(), revision)).collect())
    }

    /// Waits until KV has each key at its revision, or fails to. Says whether it has them all.
    pub(super) async fn settle(&self, keys: &[(MutableKey, Revision)]) -> bool {
        let settling = keys.iter().take(BATCH).map(|(key, revision)| self.settle_one(key, *revision));
        // The change is committed, so no failure here may be reported as a refusal.
        join_all(settling).await.into_iter().all(|settled| settled.unwrap_or(false)) && keys.len() <= BATCH
    }

    async fn settle_one(&self, key: &MutableKey, revision: Revision) -> Result<bool> {
        let (deadline, failures) = (self.platform.now() + CHANGE_TIMEOUT, self.view().progress(key)?.failures);
        loop {
            let (progress, now) = (self.view().progress(key)?, self.platform.now());
            if progress.flushed >= revision || progress.failures > failures || now >= deadline {
                return Ok(progress.flushed >= revision);
            }
            match progress.due().unwrap_or(now).checked_sub(now + 1) {
                None => self.flush(key).await?,
                // A key that was just written can be slept on. A write that is under way may end at any moment.
                Some(wait) => self.platform.sleep(if wait < WRITE_INTERVAL { wait + 1 } else { POLL }).await,
            }
        }
    }

    pub(super) async fn flush_due(&self) -> Result<()> {
        let mut pending = self.view().pending(BATCH as u64)?;
        pending.retain(|(_, progress)| progress.due().is_some_and(|due| due <= self.platform.now()));
        join_all(pending.iter().map(|(key, _)| self.flush(key))).await.into_iter().collect()
    }

    /// Writes a key, if a write is due and none is under way.
    async fn flush(&self, key: &MutableKey) -> Result<()> {
        if *key == MutableKey::Index && !self.prepare_index().await? {
            return Ok(());
        }
        let Some(attempt) = self.transact(|tx| tx.begin_write(key))? else { return Ok(()) };
        let written = match self.rendered(key)? {
            Some(record) => {
                let (name, expires) = (key.name(), record.expires.map(|expires| expires.0));
                within(&self.platform, KV_TIMEOUT, self.platform.kv_put(&name, record.value, &record.metadata, expires))
                    .await
            }
            None => Err(Fault("there is nothing to write".into())),
        };
        self.transact(|tx| tx.end_write(key, attempt, written))
    }

    /// Does what must come before the index is written, and says whether it may be written now. KV's index must be this
    /// Writer's own, and KV must have every segment that the new one names.
    async fn prepare_index(&self) -> Result<bool> {
        let (key, _claim) = (&MutableKey::Index, self.claim_alone("the index").await);
        if self.view().progress(key)?.due().is_none_or(|due| self.platform.now() < due) {
            return Ok(false);
        }
        let preparing = async {
            self.confirm_own_index().await?;
            let queued = self.view().queued_segments()?;
            for batch in queued.chunks(SEGMENT_BATCH).take(MOST_SEGMENTS / SEGMENT_BATCH) {
                join_all(batch.iter().map(|segment| self.put_segment(segment)))
                    .await
                    .into_iter()
                    .collect::<Result<()>>()?;
            }
            Ok::<_, newsstand_model::error::Problem>(self.view().queued_segments()?.is_empty())
        };
        match preparing.await {
            Ok(is_ready) => Ok(is_ready),
            Err(problem) => self.transact(|tx| tx.record_failure(key, Fault(problem.detail))).map(|()| false),
        }
    }

    async fn put_segment(&self, BodyRow { name, number, key, .. }: &BodyRow) -> Result<()> {
        let (began, segment) = (self.platform.now(), self.view().segment(key)?.unwrap_or_default());
        self.db.add_to_count(began, PUBLISHING, 1)?;
        let metadata = json::write(&RecordMetadata::new(Revision(0)));
        let put = self.platform.kv_put(key, Blob::copy_of(segment.bytes()), &metadata, None);
        let written = within(&self.platform, KV_TIMEOUT, put).await;
        if Outcome::of(&written) == Outcome::Refused {
            self.db.add_to_count(began, PUBLISHING, -1)?;
        }
        written?;
        self.transact(|tx| tx.change_state(name, *number, BodyState::Queued, BodyState::Stored)).map(drop)
    }
}
