//! The flusher. It writes a key's newest revision, so changes that arrive together share a write. A request
//! runs it for the keys that it changed, and the alarm for whatever is left.

use super::{Said, Writer};
use super::{outbox::REST, tx::Tx};
use crate::error::Result;
use crate::limits::KV_TIMEOUT;
use crate::ports::{Body, Fault, Millis, Platform, within};
use crate::wire::Answer;
use futures::future::join_all;
use serde_json::Value;

/// How long a change waits for KV before it answers 202.
const PATIENCE: Millis = 5_000;
const POLL: Millis = 50;
/// How many keys are written at once.
const BATCH: usize = 50;

/// A change's status if KV takes it, and its reply.
pub type Done = (u16, Value);

impl<P: Platform> Writer<P> {
    /// Commits a change that concerns `key`, waits for KV, and answers with the key as it now is.
    pub(super) async fn change(&self, key: &str, work: &dyn Fn(&Tx) -> Result<Done>) -> Result<Said<P>> {
        let ((status, reply), awaited) = self.transact(|tx| {
            let done = work(tx)?;
            // Repeating a change changes nothing, but its write may still be on the way.
            let own = (key.to_owned(), tx.progress(key)?.revision);
            Ok((done, tx.changed.take().into_iter().filter(|(other, _)| other != key).chain([own]).collect::<Vec<_>>()))
        })?;
        let status = if self.settle(&awaited).await { status } else { 202 };
        self.announce(key, status, &reply)
    }

    pub(super) fn announce(&self, key: &str, status: u16, reply: &Value) -> Result<Said<P>> {
        Ok((Answer { status, reply: Some(reply.to_string()), key: Some(key.into()), ..Answer::default() }, Body::Empty))
    }

    /// Waits until KV has each key at its revision, or fails to. Says whether it has them all.
    pub(super) async fn settle(&self, keys: &[(String, u64)]) -> bool {
        let settling = keys.iter().take(BATCH).map(|(key, revision)| self.settle_one(key, *revision));
        // The change is committed, so no failure here may be reported as a refusal.
        join_all(settling).await.into_iter().all(|settled| settled.unwrap_or(false)) && keys.len() <= BATCH
    }

    async fn settle_one(&self, key: &str, revision: u64) -> Result<bool> {
        let progress = || Tx::new(&self.db, 0).progress(key);
        let (deadline, failures) = (self.platform.now() + PATIENCE, progress()?.failures);
        loop {
            let (progress, now) = (progress()?, self.platform.now());
            if progress.flushed >= revision || progress.failures > failures || now >= deadline {
                return Ok(progress.flushed >= revision);
            }
            match progress.due().unwrap_or(now).checked_sub(now + 1) {
                None => self.flush(key).await?,
                // A key that is only resting can be slept on. A write under way may end at any moment.
                Some(wait) => self.platform.sleep(if wait < REST { wait + 1 } else { POLL }).await,
            }
        }
    }

    pub(super) async fn flush_due(&self) -> Result<()> {
        let pending = self.transact(|tx| tx.pending(BATCH as u64))?;
        join_all(pending.iter().map(|(key, _)| self.flush(key))).await.into_iter().collect()
    }

    /// Writes a key, if a write is due and none is under way.
    async fn flush(&self, key: &str) -> Result<()> {
        let Some(attempt) = self.transact(|tx| tx.begin_write(key))? else { return Ok(()) };
        let written = match self.rendered(key)? {
            Some(record) => {
                let put = self.platform.kv_put(key, record.value, &record.metadata, record.expires);
                within(&self.platform, KV_TIMEOUT, put).await
            }
            None => Err(Fault("there is nothing to write".into())),
        };
        self.transact(|tx| tx.end_write(key, attempt, written))
    }
}
