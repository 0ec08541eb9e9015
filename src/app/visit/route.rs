//! Step 3: what a path leads to. A flag route picks its variant, and `site/resolve.rs` does the rest.

use super::search::Search;
use crate::app::flag_routes::{Choice, has_flag};
use crate::app::overlay::{Overlay, Sharing};
use crate::site::Visit;
use crate::site::plan::RoutePlan;
use newsstand_model::error::Result;
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::Variant;
use newsstand_model::ports::Platform;

pub struct Route<'a> {
    /// `None` if no flag route matches the path.
    pub choice: Option<Choice<'a>>,
    pub plan: RoutePlan<'a>,
}

impl Route<'_> {
    /// What a flag or a condition changes about the response.
    pub fn overlay<R>(&self, visit: &Visit<R>) -> Overlay {
        let mut overlay = self.choice.as_ref().map(|choice| choice.overlay(visit.url)).unwrap_or_default();
        overlay.replaces_page = self.replaces_page(visit.path);
        if self.plan.depends_on_reader {
            // `Vary` would not do: no header has the country, and Cloudflare's CDN ignores `Accept-Language`.
            overlay.sharing = overlay.sharing.max(Sharing::Private);
        }
        overlay
    }

    /// Whether a flag or a condition has put another page in place of the one at `path`.
    pub fn replaces_page(&self, path: &str) -> bool {
        self.variant().is_some() || (self.plan.depends_on_reader && self.plan.path != path)
    }

    pub fn variant(&self) -> Option<&Variant> {
        self.choice.as_ref()?.variant
    }
}

impl<'a, P: Platform> Search<'a, P> {
    pub async fn route<'b>(&mut self, index: &'b Index) -> Result<Route<'b>>
    where
        'a: 'b,
    {
        let Self { app, cx, visit, skips_versioned, .. } = *self;
        let choice = if has_flag(index, visit) { Some(Box::pin(app.choose(cx, index, visit)).await) } else { None };
        let variant = choice.as_ref().and_then(|choice| choice.variant);
        let plan = app.site.plan(cx, index, &Visit { variant, skips_versioned, ..*visit }, &mut self.reads).await?;
        Ok(Route { choice, plan })
    }
}
