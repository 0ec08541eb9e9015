//! What the steps of one visit share.

use crate::app::App;
use crate::app::preview::View;
use crate::isolate::context::Context;
use crate::site::{Reads, Visit};
use newsstand_http::html::Wants;
use newsstand_model::error::{Code, Problem};
use newsstand_model::format::index::Index;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::rc::Rc;

/// The least time between an isolate's checks for missing assets, so that a broken link cannot flood the Writer.
const ASSET_CHECK_PACE: Millis = 100;

/// The state of one request's routing loop. The loop repeats only after the Writer has been asked for the index, or a
/// versioned value has turned out to be absent. Each happens at most once.
pub struct Search<'a, P: Platform> {
    pub app: &'a App<P>,
    pub cx: &'a Context<P>,
    pub visit: &'a Visit<'a, P::Request>,
    pub view: &'a View,
    /// The newest that this request has seen.
    pub index: Rc<Index>,
    pub reads: Reads<P>,
    pub check: Check,
    /// Whether the path's versioned value has turned out to be absent.
    pub skips_versioned: bool,
}

/// Whether the Writer has been asked for the index.
#[derive(Clone, Copy, PartialEq)]
pub enum Check {
    NotAsked,
    Confirmed,
    Failed,
}

impl<P: Platform> Search<'_, P> {
    /// Whether this may be a request for a new asset, from a page of a release that this isolate's index lacks.
    pub fn may_be_new_asset(&self) -> bool {
        // A preview's index has just come from the Writer.
        self.check == Check::NotAsked
            && self.index.preview.is_none()
            && self.visit.is_read
            && self.visit.is_from_site()
            && self.visit.wants() == Wants::Asset
    }

    pub async fn check_for_new_asset(&mut self) {
        self.check_index(ASSET_CHECK_PACE).await;
    }

    /// Asks the Writer for a newer index, and uses it if there is one. `pace` is the least time between such calls.
    pub async fn check_index(&mut self, pace: Millis) {
        let cache = &self.app.site.index;
        self.check = if Box::pin(cache.check(self.cx, pace)).await { Check::Confirmed } else { Check::Failed };
        if let Some(newest) = cache.last_known().filter(|_| self.index.preview.is_none()) {
            self.index = newest.at(self.visit.now);
        }
    }
}

pub fn unchecked() -> Problem {
    Code::Unavailable.because("This page must be current, and cannot be checked. Try again.")
}
