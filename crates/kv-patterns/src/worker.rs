//! The runtime of a workers-rs Worker.
//!
//! ```no_run
//! use kv_patterns::{versioned::Versioned, worker::WorkerRuntime};
//! use worker::{Context, Env, Response, Result};
//!
//! thread_local!(static PAGES: Versioned = Versioned::default());
//!
//! async fn homepage(env: Env, ctx: Context) -> Result<Response> {
//!     let runtime = WorkerRuntime::new(&env, ctx, "KV")?;
//!     match PAGES.with(Clone::clone).read(&runtime, "homepage").await? {
//!         Some(page) => Response::from_bytes(page.content.body.clone()),
//!         None => Response::error("Not found", 404),
//!     }
//! }
//! ```

use crate::{Background, Clock, Error, Event, KvRead, KvWrite, Millis, Result, Runtime, Stored};
use serde_json::Value;
use std::{rc::Rc, time::Duration};
use worker::kv::{KvError, KvStore};
use worker::{Context, Date, Delay, Env};

/// One request's KV namespace, clock and `wait_until`. Failures that a pattern hides are logged as warnings.
#[derive(Clone)]
pub struct WorkerRuntime {
    kv: KvStore,
    ctx: Rc<Context>,
}

impl WorkerRuntime {
    /// The runtime on the KV namespace that is bound as `binding`.
    pub fn new(env: &Env, ctx: impl Into<Rc<Context>>, binding: &str) -> worker::Result<Self> {
        Ok(Self::with_store(env.kv(binding)?, ctx))
    }

    /// The runtime on a namespace that the caller has opened. Pass an `Rc<Context>` to go on using the context.
    pub fn with_store(kv: KvStore, ctx: impl Into<Rc<Context>>) -> Self {
        Self { kv, ctx: ctx.into() }
    }
}

impl Clock for WorkerRuntime {
    fn now(&self) -> Millis {
        Date::now().as_millis()
    }

    async fn sleep(&self, duration: Millis) {
        Delay::from(Duration::from_millis(duration)).await;
    }
}

impl Background for WorkerRuntime {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        self.ctx.wait_until(work);
    }
}

impl KvRead for WorkerRuntime {
    type Body = Vec<u8>;

    async fn get(&self, key: &str, cache_ttl_s: u32) -> Result<Option<Stored<Vec<u8>>>> {
        let read = self.kv.get(key).cache_ttl(cache_ttl_s.into()).bytes_with_metadata::<Value>();
        let (value, metadata) = read.await.map_err(failure)?;
        Ok(value.map(|value| Stored { metadata: metadata.map(|json| json.to_string()), value }))
    }

    async fn bytes(&self, body: Vec<u8>) -> Result<Vec<u8>> {
        Ok(body)
    }
}

impl KvWrite for WorkerRuntime {
    async fn put(&self, key: &str, value: &[u8], metadata: &str) -> Result<()> {
        let metadata: Value = serde_json::from_str(metadata)?;
        let put = self.kv.put_bytes(key, value).and_then(|put| put.metadata(metadata));
        put.map_err(failure)?.execute().await.map_err(failure)
    }
}

impl Runtime for WorkerRuntime {
    fn observe(&self, event: Event) {
        if let Event::Failed { key, error } = event {
            worker::console_warn!("kv-patterns: {key}: {error}");
        }
    }
}

fn failure(error: KvError) -> Error {
    worker::Error::from(error).into()
}

impl From<worker::Error> for Error {
    fn from(error: worker::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Error> for worker::Error {
    fn from(error: Error) -> Self {
        Self::RustError(error.to_string())
    }
}
