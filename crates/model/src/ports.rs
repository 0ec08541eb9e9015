//! What the core needs from its platform. workerd provides it in production and the simulator in tests, so
//! key layout, write order and SQL are the same code in both.
#![allow(async_fn_in_trait, reason = "a Worker has one thread, so no future needs to be Send")]

use crate::error::Fault;
use crate::units::Millis;
use futures::stream::LocalBoxStream;
use newsstand_http::headers::Headers;
use serde_json::Value;

pub use kv_patterns::{Background, Clock, Stored};

/// Immutable bytes that live outside wasm memory. Requests may share them.
pub trait Blob: Clone + 'static {
    fn copy_of(bytes: &[u8]) -> Self;
    fn size(&self) -> u64;
    fn to_vec(&self) -> Vec<u8>;
    fn slice(&self, start: u64, length: u64) -> Self;
    fn concat(parts: &[Self]) -> Self;
    async fn sha256(&self) -> Result<[u8; 32], Fault>;
    /// The SHA-256 of buffers end to end. It holds one of them at a time.
    async fn sha256_of_all(parts: impl futures::Stream<Item = Result<Self, Fault>>) -> Result<[u8; 32], Fault>;
    /// Decompresses gzip. It fails, without inflating the rest, if the result is not exactly `size` bytes.
    async fn gunzip(&self, size: u64) -> Result<Self, Fault>;
}

/// Bytes on their way. A stream belongs to the request that opened it, and dropping it cancels it.
pub trait Stream: Sized + 'static {
    type Blob;
    /// All the bytes, or the stream back from its start if they pass `limit` or take longer than `patience`.
    async fn gather(self, limit: u64, patience: Millis) -> Result<Result<Self::Blob, Self>, Fault>;
    /// All the bytes of a stream whose length the platform limits, such as a KV value. It is faster than `gather`.
    async fn collect(self) -> Result<Self::Blob, Fault>;
    /// The same bytes with their length declared. The stream fails if it turns out to have another length.
    fn exactly(self, size: u64) -> Self;
    /// The first `length` bytes, and the rest.
    async fn split(self, length: u64) -> Result<(Self::Blob, Self), Fault>;
    /// Exactly `length` bytes from `start`, with that length declared to whoever receives them.
    fn window(self, start: u64, length: u64) -> Self;
    /// Two streams of the same bytes: one to send, and a copy to store. The copy may run `lead` bytes ahead of the other.
    /// Either goes on if the other is dropped, and the copy fails if it holds the other back for long.
    fn tee(self, lead: u64) -> (Self, Self);
}

/// The platform's buffers and streams.
pub trait Bytes {
    type Blob: Blob;
    type Stream: Stream<Blob = Self::Blob>;
}

pub enum Body<P: Bytes + ?Sized> {
    Empty,
    Whole(P::Blob),
    Streamed(P::Stream),
}

impl<P: Bytes> Body<P> {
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
    /// The visitor's country as two letters, if Cloudflare knows it.
    fn country(&self) -> Option<String>;
}

pub struct Outgoing<P: Bytes + ?Sized> {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    pub body: Body<P>,
}

/// The answer to an [`Outgoing`] request, under its original headers. A gzip or Brotli body is decoded when it is read,
/// but keeps its bytes if it is sent on unread with its `Content-Encoding`. The body of a 101 is the WebSocket, and can
/// only be sent on.
pub struct Fetched<P: Bytes + ?Sized> {
    pub status: u16,
    pub headers: Headers,
    pub body: Option<P::Stream>,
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

/// The KV namespace. Metadata is JSON.
pub trait Namespace: Bytes {
    async fn kv_get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Self::Stream>>, Fault>;
    async fn kv_put(&self, key: &str, value: Self::Blob, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault>;
    async fn kv_delete(&self, key: &str) -> Result<(), Fault>;
    async fn kv_list(&self, prefix: &str, cursor: Option<&str>) -> Result<Listing, Fault>;
}

/// A span of bytes in a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ByteRange {
    pub start: u64,
    pub length: u64,
}

/// A stream as it was read from storage, or only a range of it.
pub struct Part<S> {
    pub stream: S,
    pub range: Option<ByteRange>,
}

pub trait Concatenation: Bytes {
    /// The parts end to end, as one stream with its length declared. It fails if a part does, or if they do not have
    /// `size` bytes together. No more parts are asked for once it is cancelled.
    async fn concatenate(
        &self,
        size: u64,
        parts: LocalBoxStream<'static, Result<Part<Self::Stream>, Fault>>,
    ) -> Self::Stream;
}

/// The Cache API, which the isolates of one location share. No visitor can ask for a name in it. It may be absent,
/// fail, or evict anything at any time, so a failure is a miss.
pub trait LocationCache: Bytes {
    /// A value with its metadata, or exactly the `range` of it.
    async fn cache_get(&self, name: &str, range: Option<ByteRange>) -> Option<Stored<Self::Stream>>;
    /// Keeps a value for up to `life_s`. A streamed one must have its length declared, by [`Stream::exactly`].
    async fn cache_put(&self, name: &str, value: Body<Self>, metadata: &str, life_s: u32) -> Result<(), Fault>;
}

/// Requests that leave the isolate.
pub trait Network: Bytes {
    /// Follows no redirect and uses no cache.
    async fn fetch(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault>;
    /// As `fetch`, but a gzip or Brotli body is not decoded.
    async fn fetch_encoded(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault>;
    /// From a Durable Object to this Worker's own entrypoint.
    async fn fetch_self(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault>;
    /// Sends a short message and its attachment to a Durable Object, and gives the message and attachment of its answer.
    async fn call(
        &self,
        object: Object,
        message: &str,
        attachment: Body<Self>,
    ) -> Result<(String, Option<Self::Stream>), Fault>;
    /// `ctx.cache.purge`, which takes and gives JSON.
    async fn purge_workers_cache(&self, options: &str) -> Result<String, Fault>;
}

/// What the runtime and the deployment provide without any waiting.
pub trait Host {
    /// Unguessable bytes.
    fn random(&self) -> [u8; 16];
    /// A secret that is set and not empty.
    fn secret(&self, name: &str) -> Option<String>;
    fn log(&self, message: &str);
    fn wasm_bytes(&self) -> u64;
    /// The text in Unicode's composed form (NFC), then in its decomposed form (NFD).
    fn unicode_forms(text: &str) -> [String; 2];
}

/// Every port, as one request or one Durable Object sees them.
pub trait Platform:
    Clock + Background + Namespace + LocationCache + Concatenation + Network + Host + Clone + 'static
{
    type Request: Incoming<Stream = Self::Stream>;
    /// A status and headers in the form that the platform sends, so that they can be made once and reused.
    type Head: Clone;

    fn prepare(status: u16, headers: &Headers) -> Self::Head;

    /// A head that has an `ETag`, with this one in its place.
    fn with_etag(head: &Self::Head, etag: String) -> Self::Head;
}

/// What a SQL statement gave, and how many rows it counts as against the quotas.
pub struct Executed {
    pub rows: Vec<Vec<Value>>,
    pub rows_read: u64,
    pub rows_written: u64,
}

/// A Durable Object's storage. Nothing here awaits, so no other request can come between two calls.
pub trait Storage {
    fn exec(&self, sql: &str, arguments: &[Value]) -> Result<Executed, Fault>;
    /// Runs `work`, and undoes its writes unless it returns true.
    fn transaction(&self, work: &mut dyn FnMut() -> bool) -> Result<(), Fault>;
    fn set_alarm(&self, at: Millis);
}

/// Gives up on `work` after `limit`. What it had set in motion may still happen.
pub async fn within<T>(
    clock: &impl Clock,
    limit: Millis,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    kv_patterns::timeout(clock, limit, work).await?
}

/// Reads a whole stream, and fails if it is longer than `limit`.
pub async fn whole<S: Stream>(stream: S, limit: u64) -> Result<S::Blob, Fault> {
    stream.gather(limit, 60_000).await?.map_err(|_| Fault(format!("a value was over {limit} bytes, or stalled")))
}
