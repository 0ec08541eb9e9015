//! The Worker: composes the features, and answers a request with them.

mod access;
mod api;
mod error_page;
mod flag_routes;
mod microcache;
mod origin;
mod overlay;
mod preflight;
mod preview;
mod reader;
mod respond;
mod response;
mod visit;

pub use api::{ROUTES, Route, RouteName, Scope};
pub use response::Reply;

use crate::cache::OriginCache;
use crate::isolate::context::{Context, Isolate};
use crate::session::Sessions;
use crate::site::Site;
use crate::site::plan::Visit;
use kv_patterns::module_cache::ModuleCache;
use microcache::Microcache;
use newsstand_flags::Config;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::Problem;
use newsstand_model::format::index::Index;
use newsstand_model::ports::{Incoming, Platform};
use std::{cell::RefCell, rc::Rc};

/// Everything that an isolate keeps between requests.
pub struct App<P: Platform> {
    site: Site<P>,
    /// The indexes of previews, by link.
    previews: ModuleCache<Index>,
    cache: Rc<OriginCache<P>>,
    config: ModuleCache<Config>,
    sessions: Sessions,
    microcache: RefCell<Microcache<P>>,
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
            microcache: RefCell::default(),
            isolate: Rc::default(),
        }
    }
}

impl<P: Platform> App<P> {
    pub async fn fetch(&self, platform: P, request: &P::Request) -> Reply<P> {
        let cx = Context::new(platform, self.isolate.clone());
        match self.microcached(&cx, request.url(), request) {
            Some(reply) => reply,
            None => Box::pin(self.answer(cx, request)).await,
        }
    }

    async fn answer(&self, cx: Context<P>, request: &P::Request) -> Reply<P> {
        let response = match Url::split(request.url()) {
            None => Problem::invalid("The URL must be http or https.").into(),
            Some(url) => match path::api_route(url.path) {
                Some(route) => Box::pin(api::answer(self, &cx, request, url, route)).await,
                None => {
                    let path = path::normalise(url.path);
                    let (reads, unicode_forms) = (matches!(request.method(), "GET" | "HEAD"), P::unicode_forms);
                    let visit = Visit { request, url, path: &path, now: cx.began, reads, variant: None, unicode_forms };
                    return match self.visit(&cx, &visit).await {
                        Ok(reply) => reply,
                        Err(problem) => Box::pin(self.refuse(&cx, &visit, problem)).await,
                    };
                }
            },
        };
        response.send(&cx, request)
    }
}
