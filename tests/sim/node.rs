//! The ports, on the simulated world.

use crate::bytes::{Bytes, Stream};
use crate::outside::WORKERS_CACHE;
use crate::weather::NEVER;
use crate::world::World;
use kv_patterns::testing::Group;
use newsstand::app::App;
use newsstand_http::headers::Headers;
use newsstand_model::error::Fault;
use newsstand_model::ports::{self, Body, ByteRange, Fetched, Incoming, Listing, Object, Outgoing, Platform, Stored};
use newsstand_model::units::Millis;
use std::rc::Rc;

#[derive(Clone)]
pub struct Request {
    pub method: &'static str,
    pub url: String,
    pub headers: Headers,
    pub body: Option<Bytes>,
}

impl Incoming for Request {
    type Stream = Stream;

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

    fn body(&self) -> Option<Stream> {
        self.body.clone().map(Bytes::stream)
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

    fn with_etag(head: &Self::Head, etag: String) -> Self::Head {
        Rc::new((head.0, head.1.clone().with("etag", etag)))
    }
}

impl ports::Bytes for Node {
    type Blob = Bytes;
    type Stream = Stream;
}

impl ports::LocationCache for Node {
    async fn cache_get(&self, name: &str, range: Option<ByteRange>) -> Option<Stored<Stream>> {
        self.world.sleep(if self.world.chance(self.world.odds().hang / 20.0) { NEVER } else { 1 }).await;
        let mut caches = self.world.location_caches.borrow_mut();
        let place = (self.location, name.to_owned());
        if self.world.chance(self.world.odds().eviction) {
            caches.remove(&place);
        }
        let CachedValue { value, metadata, .. } =
            caches.get(&place).filter(|cached| self.world.now() < cached.until)?;
        let ByteRange { start, length } = range.unwrap_or(ByteRange { start: 0, length: value.0.len() as u64 });
        Some(Stored { metadata: Some(metadata.clone()), value: ports::Blob::slice(value, start, length).stream() })
    }

    async fn cache_put(&self, name: &str, value: Body<Self>, metadata: &str, life_s: u32) -> Result<(), Fault> {
        self.world.sleep(1).await;
        let value = Bytes::of(value).unwrap();
        let until = self.world.now() + u64::from(life_s) * 1000;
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
        let at_work = self.world.at_work.clone();
        self.world.executor.spawn(self.background, async move {
            work.await;
            drop(at_work);
        });
    }
}

impl ports::Host for Node {
    fn random(&self) -> [u8; 16] {
        self.world.random.borrow_mut().u128(..).to_le_bytes()
    }

    fn secret(&self, name: &str) -> Option<String> {
        match &*self.world.secrets.borrow() {
            Some(secrets) => secrets.get(name).filter(|secret| !secret.is_empty()).cloned(),
            None => Some(name.into()),
        }
    }

    fn log(&self, message: &str) {
        self.world.trace(|| format!("log at {}: {message}", self.location));
        self.world.logs.borrow_mut().push(message.into());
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
    async fn kv_get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Stream>>, Fault> {
        let (write, is_stalled) = self.world.read(self.location, key, cache_ttl_s).await?;
        let stream = |value| match is_stalled {
            true => Bytes(value).stream().delayed(&self.world, NEVER),
            false => Bytes(value).stream(),
        };
        Ok(write.and_then(|write| Some(Stored { metadata: write.metadata, value: stream(write.value?) })))
    }

    async fn kv_put(&self, key: &str, value: Bytes, metadata: &str, expires_s: Option<u64>) -> Result<(), Fault> {
        self.world.write(self.location, key, Some(value.0), Some(metadata.into()), expires_s).await
    }

    async fn kv_delete(&self, key: &str) -> Result<(), Fault> {
        self.world.write(self.location, key, None, None, None).await
    }

    async fn kv_list(&self, prefix: &str, cursor: Option<&str>) -> Result<Listing, Fault> {
        self.world.latency().await;
        self.world.reach_kv("list", prefix)?;
        let location = self.world.kv_location(self.location);
        let (keys, cursor) = self.world.kv.borrow_mut().list(location, prefix, cursor, self.world.now());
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

    async fn fetch_self(&self, request: Outgoing<Self>) -> Result<Fetched<Self>, Fault> {
        let Outgoing { method, url, headers, body } = request;
        assert_eq!(method, "POST");
        let request = Request { method: "POST", url, headers, body: Bytes::of(body) };
        let reply = Box::pin(App::default().fetch(self.clone(), &request)).await;
        let (status, headers) = Rc::unwrap_or_clone(reply.head);
        Ok(Fetched { status, headers, body: Bytes::of(reply.body).map(Bytes::stream) })
    }

    async fn call(
        &self,
        object: Object,
        message: &str,
        attachment: Body<Self>,
    ) -> Result<(String, Option<Stream>), Fault> {
        match object {
            Object::Writer => self.world.call_writer(message, Bytes::of(attachment)).await,
            Object::Ledger => self.world.call_ledger(message).await,
        }
    }

    async fn purge_workers_cache(&self, options: &str) -> Result<String, Fault> {
        let body = Body::text(options);
        let request = Outgoing { method: "POST".into(), url: WORKERS_CACHE.into(), headers: Headers::default(), body };
        let answer = self.fetch(request).await?.body.unwrap();
        Ok(ports::Stream::collect(answer).await?.text())
    }
}
