//! The traits that the patterns run on.
#![allow(async_fn_in_trait, reason = "a Worker has one thread, so no future needs to be Send")]

use futures::future::{Either, select};
use std::{fmt, pin::pin};

/// Milliseconds: a duration, or a time since the Unix epoch.
pub type Millis = u64;

/// The result of anything that reads or writes KV.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed KV operation, a timeout, or a value that cannot be parsed.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(String);

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// The message. For a KV operation it is KV's own.
    pub fn message(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self(format!("unreadable JSON: {error}"))
    }
}

/// The time, and timers.
pub trait Clock {
    /// The time since the Unix epoch.
    fn now(&self) -> Millis;
    /// Waits, on a timer that belongs to the current request.
    async fn sleep(&self, duration: Millis);
}

/// Work that outlives the response.
pub trait Background {
    /// Runs `work` even after the response has gone. The platform may still drop it, and runs no destructor if it does.
    fn wait_until(&self, work: impl Future<Output = ()> + 'static);
}

/// What a read of a key found.
pub struct Stored<B> {
    /// The metadata, as JSON.
    pub metadata: Option<String>,
    /// The value, which may not have been downloaded yet.
    pub value: B,
}

/// Reads of one KV namespace.
pub trait KvRead {
    /// A value as KV hands it over: its bytes, or a stream of them.
    type Body: 'static;
    /// Reads a key. KV caches the answer in this location for `cache_ttl_s`, even if it is a miss.
    async fn get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Self::Body>>>;
    /// All the bytes of a value.
    async fn bytes(&self, body: Self::Body) -> Result<Vec<u8>>;
}

/// Writes to one KV namespace.
pub trait KvWrite {
    /// Writes a key. `metadata` is JSON.
    async fn put(&self, key: &str, value: &[u8], metadata: &str) -> Result<()>;
}

/// Something that a pattern did, for logs and `Server-Timing`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The request waited for another request's read or computation.
    Coalesced,
    /// The request started a refresh in the background.
    RefreshStarted,
    /// A read, a computation or a write failed. An older copy may have been served in its place.
    Failed {
        /// The key concerned.
        key: &'a str,
        /// The cause.
        error: &'a Error,
    },
}

/// One request's access to KV, the clock and background work. It must not be kept for another request.
pub trait Runtime: KvRead + Clock + Background + Clone + 'static {
    /// When the request arrived. Override it to save a call into JavaScript on every cache hit.
    fn request_time(&self) -> Millis {
        self.now()
    }

    /// The runtime for background work, whose reads and events the response should not be charged with.
    fn detached(&self) -> Self {
        self.clone()
    }

    /// Is told what the patterns do.
    fn observe(&self, _event: Event) {}
}

/// Gives up on `work` after `limit`. What it had set in motion may still happen.
pub async fn timeout<T>(clock: &impl Clock, limit: Millis, work: impl Future<Output = T>) -> Result<T> {
    match select(pin!(work), pin!(clock.sleep(limit))).await {
        Either::Left((result, _)) => Ok(result),
        Either::Right(_) => Err(Error(format!("no answer in {} s", limit / 1000))),
    }
}
