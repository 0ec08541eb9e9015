//! The parallel join, for the index. An isolate that must wait for the index meanwhile reads whatever the last one would
//! have led to, and nearly always has the right body when the new one arrives. See `ModuleCache::join` in `kv_patterns`.

use super::plan::{Destination, ResolvedFile, RoutePlan};
use super::reads::Guess;
use super::{Reads, Site, Visit, file};
use crate::isolate::context::{Context, Step};
use kv_patterns::versioned::Load;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Incoming, Platform};
use std::rc::Rc;

impl<P: Platform> Site<P> {
    /// `may_see` says whether the visitor is likely to be given what a plan leads to. Nothing is read for one who is not,
    /// since the time of their refusal would tell that the content exists.
    pub async fn join_index(
        &self,
        cx: &Context<P>,
        visit: &Visit<'_, P::Request>,
        may_see: impl Fn(&Index, &RoutePlan) -> bool,
    ) -> Result<(Rc<Index>, Reads<P>)> {
        let ahead = async |last: Option<Rc<Index>>| {
            // With no index yet, the empty one leads `/` to the homepage's pointer.
            let last = last.filter(|_| visit.is_read).unwrap_or_default().at(cx.began);
            let mut reads = Reads::default();
            let visit = Visit { skips_versioned: !visit.is_read, ..*visit };
            let plan = self.plan(cx, &last, &visit, &mut reads).await.ok()?;
            if !may_see(&last, &plan) {
                return None;
            }
            match plan.destination {
                Destination::Versioned(name) => {
                    cx.note(Step::Join);
                    let load =
                        async |load: Load<'_>| Some((load.key.into(), self.version(cx, load, &mut reads).await?));
                    self.versioned.read_live(cx, name, load).await.ok()?.1
                }
                Destination::File(resolved) => {
                    let wanted =
                        file::wanted(resolved.listed.file.key(&resolved.path), &resolved.listed.file, cx.began);
                    // A large file may be wanted only in part, and then it is not read from the start.
                    let is_part = || visit.request.header("range").is_some();
                    if self.bodies.held(&wanted.key).is_some() || is_part() {
                        return None;
                    }
                    cx.note(Step::Join);
                    self.bodies.find(cx, &wanted).await.map(|loaded| (wanted.key, loaded))
                }
                _ => None,
            }
        };
        let (index, guess) = self.index.join(cx, ahead).await?;
        Ok((index, Reads { guess: Guess(guess), ..Reads::default() }))
    }

    /// When a browser opens a page, starts to read the assets that most pages of its source load. They are then in the
    /// location's cache by the time that the browser has the page and asks for them.
    pub fn join_shared_assets(&self, cx: &Context<P>, index: &Index, page: &ResolvedFile, request: &P::Request) {
        let Some(layer) = page.listed.layer.and_then(|position| index.layers.get(position)) else { return };
        if layer.read_ahead.is_empty() || request.header("sec-fetch-dest").as_deref() != Some("document") {
            return;
        }
        let own = page.listed.file.key(&page.path);
        for key in layer.read_ahead.iter().filter(|key| **key != own && self.bodies.held(key).is_none()) {
            self.bodies.ahead.start(cx, key);
        }
    }
}
