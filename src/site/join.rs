//! Pattern 1, the parallel join.
//!
//! A body's key comes from its pointer, so the two cannot simply be read together. But pointers seldom move:
//! an isolate that must wait for one reads the version that it last knew at the same time, and nearly always
//! has the right body when the pointer arrives. The index is the pointer of every file.

use super::Site;
use super::plan::{Release, Target, Visit, plan};
use crate::error::Result;
use crate::format::{index::Index, keys, pointer::Pointer};
use crate::isolate::bodies::Content;
use crate::isolate::context::{Context, Step};
use crate::ports::Platform;
use futures::future::join;
use std::rc::Rc;

/// A body that was read on the chance that its key is still the live one.
pub struct Guess<P: Platform>(Option<(String, Content<P>)>);

impl<P: Platform> Guess<P> {
    pub const NONE: Self = Self(None);
}

impl<P: Platform> Site<P> {
    /// Waits for the index, and meanwhile for whatever the last index would have led to.
    pub async fn join_index(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<(Rc<Index>, Guess<P>)> {
        // With no index yet, the empty one leads `/` to the homepage's pointer.
        let last = self.index.last_known(keys::INDEX).unwrap_or_default();
        let ahead = async {
            match plan(&last, visit, true).target {
                _ if !visit.is_read() => Guess::NONE,
                Target::Versioned(name) => {
                    cx.note(Step::Join);
                    self.join_pointer(cx, name).await.map_or(Guess::NONE, |(_, guess)| guess)
                }
                Target::File(Release { path, file, .. }) => self.guess(cx, Some(file.key(path)), Some(file.size)).await,
                _ => Guess::NONE,
            }
        };
        let (index, guess) = join(self.index.get(cx, keys::INDEX), ahead).await;
        Ok((index?, guess))
    }

    /// Waits for a name's pointer, and meanwhile for the version that it last named.
    pub(super) async fn join_pointer(&self, cx: &Context<P>, name: &str) -> Result<(Rc<Pointer>, Guess<P>)> {
        let key = keys::pointer(name);
        let last = self.pointers.last_known(&key).and_then(|last| Some(keys::versioned(name, last.version.as_ref()?)));
        let (pointer, guess) = join(self.pointers.get(cx, &key), self.guess(cx, last, None)).await;
        Ok((pointer?, guess))
    }

    async fn guess(&self, cx: &Context<P>, key: Option<String>, size: Option<u64>) -> Guess<P> {
        let Some(key) = key.filter(|key| self.bodies.held(key).is_none()) else { return Guess::NONE };
        cx.note(Step::Join);
        Guess(self.bodies.find(cx, &key, size).await.map(|content| (key, content)))
    }

    /// The body under `key`: the guess if it was right, else from wherever it can be had.
    pub(super) async fn body(
        &self,
        cx: &Context<P>,
        key: &str,
        size: Option<u64>,
        guess: &mut Guess<P>,
    ) -> Option<Content<P>> {
        let guessed = guess.0.take_if(|(guessed, _)| guessed == key).map(|(_, content)| content);
        match guessed.or_else(|| self.bodies.held(key)) {
            Some(content) => Some(content),
            None => Box::pin(self.bodies.find(cx, key, size)).await,
        }
    }
}
