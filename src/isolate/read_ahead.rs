//! Copies keys that will soon be wanted from KV to the location's cache, in the background. The bytes pass as a stream,
//! so this costs a request little CPU time. They are checked against their hash when they are read from that cache.

use super::bodies::{LOCATION_LIFE_S, LOCATION_TIMEOUT};
use super::context::Context;
use kv_patterns::{ByteLru, SingleFlight, timeout};
use newsstand_model::error::Fault;
use newsstand_model::limits::{KV_TIMEOUT, SHORT_CACHE_TTL_S};
use newsstand_model::ports::{Body, Platform};
use newsstand_model::sealed;
use std::cell::RefCell;

pub struct ReadAhead {
    /// An isolate tries each key once, because the location's cache may be absent and every read of KV is billed.
    tried: RefCell<ByteLru<()>>,
    copying: SingleFlight,
}

impl Default for ReadAhead {
    fn default() -> Self {
        Self { tried: ByteLru::new(256 << 10).into(), copying: SingleFlight::default() }
    }
}

impl ReadAhead {
    /// `key` must be named by its content.
    pub fn start<P: Platform>(&self, cx: &Context<P>, key: &str) {
        if self.tried.borrow_mut().get(key).is_some() {
            return;
        }
        self.tried.borrow_mut().put(key, (), 0);
        let background = cx.detached();
        let owned_key = key.to_owned();
        self.copying.start(cx, key, LOCATION_TIMEOUT, || async move {
            // After a failure, the request that wants the key reads it for itself.
            let _ = timeout(&background, KV_TIMEOUT, copy(&background, &owned_key)).await;
        });
    }

    /// Waits for a copy that is under way, which is sooner done than another read of KV.
    pub async fn wait_for<P: Platform>(&self, cx: &Context<P>, key: &str) {
        self.copying.follow(cx, key).await;
    }
}

async fn copy<P: Platform>(cx: &Context<P>, key: &str) -> Result<(), Fault> {
    if cx.platform.cache_get(key, None).await.is_some() {
        return Ok(());
    }
    // The key may be new and not here yet, so a miss must not last.
    let Some(stored) = cx.read(key, SHORT_CACHE_TTL_S).await? else { return Ok(()) };
    let (metadata, stream) = sealed::open(stored).await?;
    cx.platform.cache_put(key, Body::Streamed(stream), &String::from_utf8_lossy(&metadata), LOCATION_LIFE_S).await
}
