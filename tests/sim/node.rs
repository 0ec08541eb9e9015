//! The ports, on the simulated world.

use crate::world::World;
use kv_patterns::testing::Group;
use newsstand::format::keys::Digest;
use newsstand::ports::{
    self, Body, ByteRange, Fault, Fetched, Incoming, Listing, Millis, Object, Outgoing, Platform, Stored,
};
use newsstand::web::headers::Headers;
use std::{io::Read, rc::Rc};

/// Stands for both a buffer and a stream.
#[derive(Clone)]
pub struct Bytes(pub Rc<[u8]>);

impl Bytes {
    pub fn of(body: Body<Node>) -> Option<Self> {
        match body {
            Body::Empty => None,
            Body::Whole(bytes) | Body::Streamed(bytes) => Some(bytes),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into()
    }
}

impl ports::Blob for Bytes {
    fn copy_of(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn to_vec(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    fn slice(&self, start: u64, length: u64) -> Self {
        Self(self.0[start as usize..][..length as usize].into())
    }

    fn concat(parts: &[Self]) -> Self {
        Self(parts.iter().flat_map(|part| part.0.iter().copied()).collect())
    }

    async fn gunzip(&self, size: u64) -> Result<Self, Fault> {
        let mut bytes = Vec::new();
        let read = flate2::read::GzDecoder::new(&*self.0).take(size + 1).read_to_end(&mut bytes);
        read.is_ok_and(|read| read as u64 == size).then(|| Self(bytes.into())).ok_or(Fault("bad gzip".into()))
    }

    async fn sha256(&self) -> Result<[u8; 32], Fault> {
        Ok(Digest::of(&self.0).0)
    }
}

impl ports::Stream for Bytes {
    type Blob = Self;

    async fn gather(self, limit: u64, _: Millis) -> Result<Result<Self, Self>, Fault> {
        Ok(if self.0.len() as u64 <= limit { Ok(self) } else { Err(self) })
    }

    async fn collect(self) -> Result<Self, Fault> {
        Ok(self)
    }

    fn exactly(self, _: u64) -> Self {
        self
    }

    async fn split(self, length: u64) -> Result<(Self, Self), Fault> {
        let (front, rest) = self.0.split_at_checked(length as usize).ok_or(Fault("too short".into()))?;
        Ok((Self(front.into()), Self(rest.into())))
    }

    fn window(self, start: u64, length: u64) -> Self {
        ports::Blob::slice(&self, start, length)
    }

    fn tee(self, _: u64) -> (Self, Self) {
        (self.clone(), self)
    }
}

#[derive(Clone)]
pub struct Request {
    pub method: &'static str,
    pub url: String,
    pub headers: Headers,
    pub body: Option<Bytes>,
}

impl Incoming for Request {
    type Stream = Bytes;

    fn method(&self) -> &str {
        self.method
    }

    fn url(&self) -> &str {
        &self.url
    }

    fn header(&self, name: &'static str) -> Option<String> {
        self.headers.get(name).map(String::from)
    }

    fn headers(&self) -> Headers {
        self.headers.clone()
    }

    fn body(&self) -> Option<Bytes> {
        self.body.clone()
    }

    fn country(&self) -> Option<String> {
        self.header("cf-ipcountry")
    }
}

/// Where some code runs, and which tasks die with it.
#[derive(Clone)]
pub struct Node {
    pub world: Rc<World>,
    pub location: usize,
    pub background: Group,
}

pub struct CachedValue {
    value: Bytes,
    metadata: String,
    until: Millis,
}

impl Platform for Node {
    type Request = Request;
    type Head = Rc<(u16, Headers)>;

    fn prepare(status: u16, headers: &Headers) -> Self::Head {
        Rc::new((status, headers.clone()))
    }
}

impl ports::Bytes for Node {
    type Blob = Bytes;
    type Stream = Bytes;
}

impl ports::LocationCache for Node {
    async fn cache_get(&self, name: &str, range: Option<ByteRange>) -> Option<Stored<Bytes>> {
        self.world.sleep(1).await;
        let (mut caches, place) = (self.world.location_caches.borrow_mut(), (self.location, name.to_owned()));
        if self.world.chance(self.world.odds().eviction) {
            caches.remove(&place);
        }
        let CachedValue { value, metadata, .. } =
            caches.get(&place).filter(|cached| self.world.now() < cached.until)?;
        let ByteRange { start, length } = range.unwrap_or(ByteRange { start: 0, length: value.0.len() as u64 });
        Some(Stored { metadata: Some(metadata.clone()), value: ports::Blob::slice(value, start, length) })
    }

    async fn cache_put(&self, name: &str, value: Body<Self>, metadata: &str, life_s: u32) -> Result<(), Fault> {
        self.world.sleep(1).await;
        let (value, until) = (Bytes::of(value).unwrap(), self.world.now() + u64::from(life_s) * 1000);
        let cached = CachedValue { value, metadata: metadata.into(), until };
        self.world.location_caches.borrow_mut().insert((self.location, name.into()), cached);
        Ok(())
    }
}

impl ports::Clock for Node {
    fn now(&self) -> Millis {
        self.world.clock(self.location)
    }

    async fn sleep(&self, duration: Millis) {
        self.world.sleep(duration).await;
    }
}

impl ports::Background for Node {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        self.world.executor.spawn(self.background, work);
    }
}

impl ports::Host for Node {
    fn random(&self) -> [u8; 16] {
        self.world.random.borrow_mut().u128(..).to_le_bytes()
    }

    /// Every secret is its own name.
    fn secret(&self, name: &str) -> Option<String> {
        Some(name.into())
    }

    fn log(&self, message: &str) {
        self.world.trace(|| format!("log at {}: {message}", self.location));
    }

    fn wasm_bytes(&self) -> u64 {
        0
    }

    /// The simulated sites have no text that has two forms.
    fn unicode_forms(text: &str) -> [String; 2] {
        [text.into(), text.into()]
    }
}

impl ports::Namespace for Node {
    async fn kv_get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Bytes>>, Fault> {
        let write = self.world.read(self.location, key, cache_ttl_s).await?;
        Ok(write.and_then(|write| Some(Stored { metadata: write.metadata, value: Bytes(write.value?) })))
    }

    async fn kv_put(&self, key: &str, value: Bytes, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault> {
        self.world.write(self.location, key, Some(value.0), Some(metadata.into()), expires_s).await
    }

    async fn kv_delete(&self, key: &str) -> Result<(), Fault> {
        self.world.write(self.location, key, None, None, None).await
    }

    async fn kv_list(&self, prefix: &str, cursor: Option<&str>) -> Result<Listing, Fault> {
        self.world.latency().await;
        let (keys, cursor) = self.world.kv.borrow_mut().list(self.location, prefix, cursor, self.world.now());
        Ok(Listing { keys, cursor })
    }
}

impl ports::Network for Node {
    async fn fetch(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        self.world.outside.fetch(&self.world, request).await
    }

    async fn fetch_encoded(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        self.fetch(request).await
    }

    async fn fetch_self(&self, _: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        Err(Fault("the simulated cache in front is the zone's".into()))
    }

    async fn call(
        &self,
        object: Object,
        message: &str,
        attachment: Body<Self>,
    ) -> Result<(String, Option<Bytes>), Fault> {
        match object {
            Object::Writer => self.world.call_writer(message, Bytes::of(attachment)).await,
            Object::Ledger => self.world.call_ledger(message).await,
        }
    }

    async fn purge_workers_cache(&self, _: &str) -> Result<String, Fault> {
        Err(Fault("the simulated cache in front is the zone's".into()))
    }
}
