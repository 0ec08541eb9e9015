//! What the core needs from its platform. workerd provides it in production and the simulator in tests, so
//! key layout, write order and SQL are the same code in both.
#![allow(async_fn_in_trait, reason = "a Worker has one thread, so no future needs to be Send")]

use crate::web::headers::Headers;
use futures::future::{Either, select};
use serde_json::Value;
use std::pin::pin;

/// Milliseconds: a duration, or a time since the Unix epoch.
pub type Millis = u64;

/// A failure of the platform, in its own words.
#[derive(Clone, Debug)]
pub struct Fault(pub String);

impl Fault {
    /// Whether KV refused because the day's quota is spent.
    pub fn is_quota(&self) -> bool {
        self.0.contains("limit exceeded for the day")
    }

    /// Whether a failed write is known not to have landed. Any other may land, even late.
    pub fn is_refusal(&self) -> bool {
        self.is_quota() || self.0.contains("failed: 4")
    }
}

/// Immutable bytes that live outside wasm memory. Requests may share them.
pub trait Blob: Clone + 'static {
    fn copy_of(bytes: &[u8]) -> Self;
    fn size(&self) -> u64;
    fn to_vec(&self) -> Vec<u8>;
    fn slice(&self, start: u64, length: u64) -> Self;
    fn behind(&self, front: &[u8]) -> Self;
    async fn sha256(&self) -> Result<[u8; 32], Fault>;
}

/// Bytes on their way. A stream belongs to the request that opened it, and dropping it cancels it.
pub trait Stream: Sized + 'static {
    type Blob;
    /// All the bytes, or the stream back from its start if they pass `limit` or take longer than `patience`.
    async fn gather(self, limit: u64, patience: Millis) -> Result<Result<Self::Blob, Self>, Fault>;
    /// The first `length` bytes, and the rest.
    async fn split(self, length: u64) -> Result<(Self::Blob, Self), Fault>;
    /// Exactly `length` bytes from `start`, with that length declared to whoever receives them.
    fn window(self, start: u64, length: u64) -> Self;
}

pub enum Body<P: Platform> {
    Empty,
    Whole(P::Blob),
    Streamed(P::Stream),
}

impl<P: Platform> Body<P> {
    pub fn text(text: &str) -> Self {
        Self::Whole(Blob::copy_of(text.as_bytes()))
    }
}

/// A request that has arrived. Its headers are read one at a time, because each read crosses into JavaScript.
pub trait Incoming {
    type Stream;
    fn method(&self) -> &str;
    fn url(&self) -> &str;
    fn header(&self, name: &'static str) -> Option<String>;
    fn headers(&self) -> Headers;
    fn body(&self) -> Option<Self::Stream>;
}

pub struct Outgoing<P: Platform> {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Body<P>,
}

/// The answer to an [`Outgoing`] request. A gzip or Brotli body arrives decoded, under its original headers.
pub struct Fetched<P: Platform> {
    pub status: u16,
    pub headers: Headers,
    pub body: Option<P::Stream>,
}

/// A KV value with its metadata, as JSON.
pub struct Stored<P: Platform> {
    pub metadata: Option<String>,
    pub value: P::Stream,
}

pub struct Listing {
    pub keys: Vec<String>,
    /// Absent on the last page. A page can be empty and not the last.
    pub cursor: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Object {
    Writer,
    Ledger,
}

/// One request's, or one Durable Object's, view of the platform.
pub trait Platform: Clone + 'static {
    type Blob: Blob;
    type Stream: Stream<Blob = Self::Blob>;
    type Request: Incoming<Stream = Self::Stream>;
    /// A status and headers in the form that the platform sends, so that they can be made once and reused.
    type Head: Clone;

    fn prepare(status: u16, headers: &Headers) -> Self::Head;
    fn now(&self) -> Millis;
    async fn sleep(&self, duration: Millis);
    /// `wait_until`: runs `work` even after the response has gone. The platform may still drop it.
    fn background(&self, work: impl Future<Output = ()> + 'static);
    /// Unguessable bytes.
    fn random(&self) -> [u8; 16];
    /// A secret that is set and not empty.
    fn secret(&self, name: &str) -> Option<String>;
    fn log(&self, message: &str);
    fn wasm_bytes(&self) -> u64;

    async fn kv_get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Self>>, Fault>;
    async fn kv_put(&self, key: &str, value: Self::Blob, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault>;
    async fn kv_delete(&self, key: &str) -> Result<(), Fault>;
    async fn kv_list(&self, cursor: Option<&str>) -> Result<Listing, Fault>;

    /// Follows no redirect and uses no cache.
    async fn fetch(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault>;
    /// From a Durable Object to this Worker's own entrypoint.
    async fn fetch_self(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault>;
    /// Sends a short message and its attachment to a Durable Object, and gives the same back.
    async fn call(
        &self,
        object: Object,
        message: &str,
        attachment: Option<Self::Blob>,
    ) -> Result<(String, Option<Self::Stream>), Fault>;
    /// `ctx.cache.purge`, which takes and gives JSON.
    async fn purge_workers_cache(&self, options: &str) -> Result<String, Fault>;
}

/// A Durable Object's storage. Nothing here awaits, so no other request can come between two calls.
pub trait Storage {
    fn exec(&self, sql: &str, arguments: &[Value]) -> Result<Vec<Vec<Value>>, Fault>;
    /// Runs `work`, and undoes its writes unless it returns true.
    fn transaction(&self, work: &mut dyn FnMut() -> bool) -> Result<(), Fault>;
    fn set_alarm(&self, at: Millis);
}

/// Gives up on `work` after `patience`. What it had set in motion may still happen.
pub async fn within<T>(
    platform: &impl Platform,
    patience: Millis,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    match select(pin!(work), pin!(platform.sleep(patience))).await {
        Either::Left((result, _)) => result,
        Either::Right(_) => Err(Fault(format!("no answer in {} s", patience / 1000))),
    }
}

/// Reads a stream that has no business being longer than `limit`.
pub async fn whole<S: Stream>(stream: S, limit: u64) -> Result<S::Blob, Fault> {
    stream.gather(limit, 60_000).await?.map_err(|_| Fault(format!("a value was over {limit} bytes, or stalled")))
}
