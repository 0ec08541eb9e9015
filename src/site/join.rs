//! Pattern 1, the parallel join.
//!
//! A body's key comes from its pointer, so the two cannot simply be read together. But pointers seldom move:
//! an isolate that must wait for one reads the version that it last knew at the same time, and nearly always
//! has the right body when the pointer arrives. The index is the pointer of every file.

use super::Site;
use super::plan::{Release, Target, Visit, plan};
use crate::error::Result;
use crate::format::index::Index;
use crate::isolate::bodies::Content;
use crate::isolate::context::{Context, Step};
use crate::ports::Platform;
use kv_patterns::versioned::{Load, immutable_cache_ttl_s};
use std::rc::Rc;

/// A body that was read on the chance that its key is still the live one.
pub struct Guess<P: Platform>(Option<(String, Content<P>)>);

impl<P: Platform> Guess<P> {
    pub const NONE: Self = Self(None);
}

impl<P: Platform> Site<P> {
    /// Waits for the index, and meanwhile for whatever the last index would have led to.
    pub async fn join_index(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<(Rc<Index>, Guess<P>)> {
        let ahead = async |last: Option<Rc<Index>>| {
            // With no index yet, the empty one leads `/` to the homepage's pointer.
            let (last, mut none) = (last.unwrap_or_default(), Guess::NONE);
            match plan(&last, visit, true).target {
                _ if !visit.is_read() => None,
                Target::Versioned(name) => {
                    cx.note(Step::Join);
                    let load = async |load: Load<'_>| Some((load.key.into(), self.version(cx, load, &mut none).await?));
                    self.versioned.read_live(cx, name, load).await.ok()?.1
                }
                Target::File(Release { path, file, .. }) if self.bodies.held(&file.key(path)).is_none() => {
                    cx.note(Step::Join);
                    let (key, ttl) = (file.key(path), immutable_cache_ttl_s(Some(file.since * 1000), cx.began));
                    self.bodies.find(cx, &key, Some(file.size), ttl).await.map(|content| (key, content))
                }
                _ => None,
            }
        };
        let (index, guess) = self.index.join(cx, ahead).await?;
        Ok((index, Guess(guess)))
    }

    pub(super) async fn version(&self, cx: &Context<P>, load: Load<'_>, guess: &mut Guess<P>) -> Option<Content<P>> {
        if load.is_ahead && self.bodies.held(load.key).is_none() {
            cx.note(Step::Join);
        }
        self.body(cx, load.key, None, load.cache_ttl_s, guess).await
    }

    /// The body under `key`: the guess if it was right, else from wherever it can be had.
    pub(super) async fn body(
        &self,
        cx: &Context<P>,
        key: &str,
        size: Option<u64>,
        cache_ttl_s: u32,
        guess: &mut Guess<P>,
    ) -> Option<Content<P>> {
        let guessed = guess.0.take_if(|(guessed, _)| guessed == key).map(|(_, content)| content);
        match guessed.or_else(|| self.bodies.held(key)) {
            Some(content) => Some(content),
            None => Box::pin(self.bodies.find(cx, key, size, cache_ttl_s)).await,
        }
    }
}
