//! Serves a file of the release. The index can arrive before the body that it names; the path stays whole.

use super::{Site, join::Guess, live, not_arrived, plan::Release, previous};
use crate::error::Result;
use crate::format::keys;
use crate::isolate::context::Context;
use crate::isolate::representation::Found;
use crate::ports::Platform;
use kv_patterns::versioned::immutable_cache_ttl_s;

impl<P: Platform> Site<P> {
    /// A `strict` route would rather fail than show an earlier version.
    pub async fn file(
        &self,
        cx: &Context<P>,
        Release { path, file, status }: Release<'_>,
        strict: bool,
        guess: &mut Guess<P>,
    ) -> Result<Found<P>> {
        let ttl = |since: u64| immutable_cache_ttl_s(Some(since * 1000), cx.began);
        if let Some(content) = self.body(cx, &file.key(path), Some(file.size), ttl(file.since), guess).await {
            return Ok(live(content, status, Some(file.since)));
        }
        // The Writer lists no earlier version that was under other private routes than the file is now.
        for version in file.previous.iter().filter(|_| !strict) {
            if let Some(content) = self.body(cx, &keys::file(path, &version.id), None, ttl(version.since), guess).await
            {
                return Ok(previous(content, status));
            }
        }
        Err(not_arrived())
    }
}
