//! Calls to the Ledger. [`LedgerClient`] pairs each with the type of its answer.

use super::{Outcome, PATIENCE};
use crate::error::Fault;
use crate::json;
use crate::ports::{Blob, Body, Object, Platform, Stream, within};
use crate::units::Millis;
use crate::usage::Counts;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A call as it is sent. The answer is a `Result` of its JSON or of an error's text.
#[derive(Debug, Serialize, Deserialize)]
pub enum LedgerCall {
    Offer(Offer),
    /// A KV key, and the outcome of the write to it.
    Wrote(String, Outcome),
    /// Adds to the day's count of KV reads.
    Reads(u64),
    /// Adds to a named daily count.
    Count(String, u64),
    /// Its answer has more of the [`Counts::days`] attached, because a message must be short.
    Usage,
    HasTags,
}

/// A response that an isolate would like to write to KV.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    /// The cache key.
    pub page: String,
    /// For the usage report.
    pub path: String,
    /// The names that it varies on, and the digest of their values.
    pub vary: String,
    pub variant: String,
    /// A digest of all that a visitor would notice.
    pub content: String,
    /// A stricter digest, by which a purged page is found to be unchanged. Earlier builds send none.
    #[serde(default)]
    pub fingerprint: String,
    /// Whether it has tags.
    #[serde(default)]
    pub tagged: bool,
    pub size: u64,
    pub began: Millis,
    pub as_of: u64,
    /// The revision of the newest purge that covers the page.
    pub purged: u64,
    /// How old KV's copy must be before other content replaces it without a purge.
    #[serde(rename = "fresh")]
    pub rewrite_after: Millis,
    /// How long a copy is of any use.
    pub usable: Millis,
    /// Whether it has been asked for more than once.
    pub popular: bool,
    /// The cache's KV writes a day.
    pub budget: u64,
}

/// The Ledger's decision on an [`Offer`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Ruling {
    /// Write it, under this key.
    Granted(String),
    /// Do not offer what the reason covers before this time.
    Refused(Refusal, Millis),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    /// KV's copy of this page is good enough, until it is purged.
    Stored,
    /// This page has had its share of the day's writes.
    Page,
    /// Pages that were asked for only once have had their share.
    OneOffs,
    /// The cache's whole budget is spent.
    Budget,
}

pub struct LedgerClient<'a, P>(pub &'a P);

impl<P: Platform> LedgerClient<'_, P> {
    /// Asks for permission to write a cached page to KV.
    pub async fn offer(&self, offer: Offer) -> Result<Ruling, Fault> {
        self.ask(&LedgerCall::Offer(offer)).await
    }

    /// Reports the outcome of a write that [`Self::offer`] permitted.
    pub async fn record_write(&self, key: String, outcome: Outcome) -> Result<(), Fault> {
        self.ask(&LedgerCall::Wrote(key, outcome)).await
    }

    /// Adds to one of the day's counts.
    pub async fn count(&self, name: String, amount: u64) -> Result<(), Fault> {
        let is_reads = name == crate::usage::READS;
        self.ask(&if is_reads { LedgerCall::Reads(amount) } else { LedgerCall::Count(name, amount) }).await
    }

    /// Whether any page that may still be stored had tags.
    pub async fn has_tags(&self) -> Result<bool, Fault> {
        self.ask(&LedgerCall::HasTags).await
    }

    pub async fn usage(&self) -> Result<Counts, Fault> {
        let (answer, attachment) = self.send(&LedgerCall::Usage).await?;
        let mut counts: Counts = json::read(answer)?;
        let attached = match attachment {
            Some(stream) => stream.collect().await?.to_vec(),
            None => Vec::new(),
        };
        if !attached.is_empty() {
            counts.days.append(&mut json::read(attached)?);
        }
        Ok(counts)
    }

    async fn ask<T: DeserializeOwned>(&self, call: &LedgerCall) -> Result<T, Fault> {
        json::read(self.send(call).await?.0)
    }

    async fn send(&self, call: &LedgerCall) -> Result<(String, Option<P::Stream>), Fault> {
        let (message, attachment) =
            within(self.0, PATIENCE, self.0.call(Object::Ledger, &json::write(call), Body::Empty)).await?;
        Ok((json::read::<Result<String, String>>(message)?.map_err(Fault)?, attachment))
    }
}
