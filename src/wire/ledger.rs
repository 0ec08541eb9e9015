//! Calls to the Ledger.

use super::{Outcome, PATIENCE};
use crate::json;
use crate::ports::{Body, Fault, Millis, Object, Platform, within};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// A message to the Ledger, which answers in JSON.
#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// Asks leave to write a page. The answer is a [`Ruling`].
    Offer(Offer),
    /// What became of the write to a key.
    Wrote(String, Outcome),
    Reads(u64),
    /// Adds to a named daily count.
    Count(String, u64),
    Usage,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    pub page: String,
    /// For the usage report.
    pub path: String,
    /// The names that it varies on, and the digest of their values.
    pub vary: String,
    pub variant: String,
    /// A digest of all that a visitor would notice.
    pub content: String,
    pub size: u64,
    pub began: Millis,
    pub as_of: u64,
    /// The newest purge that covers the page.
    pub purged: u64,
    /// How long a copy is fresh, and how long it is of any use.
    pub fresh: Millis,
    pub usable: Millis,
    /// Whether it has been asked for more than once.
    pub popular: bool,
    pub budget: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Ruling {
    /// Write it, under this key.
    Granted(String),
    /// Do not offer what the reason covers before this time.
    Refused(Refusal, Millis),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    /// KV's copy of this page will do, unless it is purged.
    Stored,
    /// This page has had its share of the day's writes.
    Page,
    /// So have pages that were asked for only once.
    OneOffs,
    /// So has the whole cache.
    Budget,
}

pub async fn ask_ledger<T: DeserializeOwned>(platform: &impl Platform, entry: &Entry) -> Result<T, Fault> {
    let (message, _) =
        within(platform, PATIENCE, platform.call(Object::Ledger, &json::write(entry), Body::Empty)).await?;
    json::read(json::read::<Result<String, String>>(message)?.map_err(Fault)?)
}
