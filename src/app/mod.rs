//! The Worker: composes the features, and answers a request with them.

mod access;
mod api;
mod error_page;
mod fetch;
mod flag_routes;
mod headers;
mod heads;
mod overlay;
mod preview;
mod reader;
mod response;
mod visit;
mod visitor;

pub use api::{ROUTES, Route, RouteName, Scope};
pub use response::Reply;

use crate::cache::OriginCache;
use crate::isolate::context::Isolate;
use crate::session::Sessions;
use crate::site::Site;
use heads::Heads;
use kv_patterns::module_cache::ModuleCache;
use newsstand_flags::Config;
use newsstand_model::format::index::Index;
use newsstand_model::ports::Platform;
use std::rc::Rc;

/// Everything that an isolate keeps between requests.
pub struct App<P: Platform> {
    site: Site<P>,
    /// The indexes of previews, by link.
    previews: ModuleCache<Index>,
    cache: Rc<OriginCache<P>>,
    config: ModuleCache<Config>,
    sessions: Sessions,
    heads: Heads<P>,
    isolate: Rc<Isolate>,
}

impl<P: Platform> Default for App<P> {
    fn default() -> Self {
        Self {
            site: Site::default(),
            previews: ModuleCache::default(),
            cache: Rc::default(),
            config: ModuleCache::default(),
            sessions: Sessions::default(),
            heads: Heads::default(),
            isolate: Rc::default(),
        }
    }
}
