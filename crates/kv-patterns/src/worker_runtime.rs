// The runtime of a workers-rs Worker. lib.rs includes this once for each version of that crate, as `workers_rs`.

use crate::{Background, Clock, Error, Event, KvRead, KvWrite, Millis, Result, Runtime, Stored};
use futures::FutureExt;
use serde_json::Value;
use std::{rc::Rc, time::Duration};
use workers_rs::kv::{KvError, KvStore};
use workers_rs::{Context, Date, Delay, Env, ScheduleContext, State};

/// The KV namespace, clock and `wait_until` of one request, one scheduled run or one Durable Object. Failures that a
/// pattern hides are logged as warnings.
#[derive(Clone)]
pub struct WorkerRuntime {
    kv: KvStore,
    owner: Owner,
}

/// What keeps background work running.
#[derive(Clone)]
enum Owner {
    Request(Rc<Context>),
    Schedule(ScheduleContext),
    Object(Rc<State>),
}

impl WorkerRuntime {
    /// The runtime on the KV namespace that is bound as `binding`.
    pub fn new(env: &Env, ctx: impl Into<Rc<Context>>, binding: &str) -> workers_rs::Result<Self> {
        Ok(Self::with_store(env.kv(binding)?, ctx))
    }

    /// The runtime on a namespace that the caller has opened. Pass an `Rc<Context>` to go on using the context.
    pub fn with_store(kv: KvStore, ctx: impl Into<Rc<Context>>) -> Self {
        Self { kv, owner: Owner::Request(ctx.into()) }
    }

    /// The runtime of an `#[event(scheduled)]` handler.
    pub fn for_schedule(env: &Env, ctx: ScheduleContext, binding: &str) -> workers_rs::Result<Self> {
        Ok(Self { kv: env.kv(binding)?, owner: Owner::Schedule(ctx) })
    }

    /// The runtime of a Durable Object, which may keep it for all its requests. Pass an `Rc<State>` to go on using the state.
    pub fn for_object(env: &Env, state: impl Into<Rc<State>>, binding: &str) -> workers_rs::Result<Self> {
        Ok(Self { kv: env.kv(binding)?, owner: Owner::Object(state.into()) })
    }
}

impl Clock for WorkerRuntime {
    fn now(&self) -> Millis {
        Date::now().as_millis()
    }

    async fn sleep(&self, duration: Millis) {
        // `Delay` wakes only the task that first polled it. `shared` stays right if the wait moves to another task.
        Delay::from(Duration::from_millis(duration)).shared().await;
    }
}

impl Background for WorkerRuntime {
    fn wait_until(&self, work: impl Future<Output = ()> + 'static) {
        match &self.owner {
            Owner::Request(ctx) => ctx.wait_until(work),
            Owner::Schedule(ctx) => ctx.wait_until(work),
            Owner::Object(state) => state.wait_until(work),
        }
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
            workers_rs::console_warn!("kv-patterns: {key}: {error}");
        }
    }
}

fn failure(error: KvError) -> Error {
    workers_rs::Error::from(error).into()
}

impl From<workers_rs::Error> for Error {
    fn from(error: workers_rs::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Error> for workers_rs::Error {
    fn from(error: Error) -> Self {
        Self::RustError(error.to_string())
    }
}
