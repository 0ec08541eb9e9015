//! Step 2: the index that a request is answered from.

use super::search::{Check, Search};
use crate::app::App;
use crate::app::access::Access;
use crate::app::flag_routes::has_flag;
use crate::app::preview::View;
use crate::isolate::context::{Context, Step};
use crate::session::Visitor;
use crate::site::plan::RoutePlan;
use crate::site::{Reads, Visit};
use futures::future::join;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::ports::Platform;
use std::rc::Rc;

impl<P: Platform> App<P> {
    /// The index of the preview whose cookie the request has, or else the live one. Releases that are due are applied.
    pub(super) async fn find_index<'a>(
        &'a self,
        cx: &'a Context<P>,
        visit: &'a Visit<'a, P::Request>,
        view: &'a View,
    ) -> Result<Search<'a, P>> {
        let at_hand = match view {
            View::Preview(index) => Some(index.clone()),
            View::Live | View::Ended => self.site.index.ready(cx),
        };
        let (index, reads) = match at_hand {
            Some(index) => (index, Reads::default()),
            None => Box::pin(self.refresh_index(cx, visit)).await?,
        };
        let index = index.at(visit.now);
        Ok(Search { app: self, cx, visit, view, index, reads, check: Check::NotAsked, skips_versioned: false })
    }

    /// Waits for the index. If the last one gave this path a flag, the config is read at the same time.
    async fn refresh_index(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<(Rc<Index>, Reads<P>)> {
        let config = async {
            if self.site.index.last_known().is_some_and(|last| has_flag(&last, visit)) {
                cx.note(Step::Join);
                self.config(cx).await;
            }
        };
        let may_see = |last: &Index, plan: &RoutePlan| {
            let Ok(access) = Access::to(last, visit, plan) else { return false };
            !access.is_private()
                || matches!(Visitor::of(cx, visit.request), Ok(Some(visitor)) if access.admits(&visitor))
        };
        join(self.site.join_index(cx, visit, may_see), config).await.0
    }
}
