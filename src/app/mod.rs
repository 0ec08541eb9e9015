//! The Worker: composes the features, and answers a request with them.

mod access;
mod api;
mod origin;
mod respond;
mod visit;

pub use respond::Reply;

use crate::cache::OriginCache;
use crate::error::Problem;
use crate::flags::Config;
use crate::isolate::{context::Context, module_cache::ModuleCache};
use crate::ports::{Incoming, Platform};
use crate::session::Sessions;
use crate::site::{Site, plan::Visit};
use crate::web::{path, url::Url};
use std::rc::Rc;

/// Everything that an isolate keeps between requests.
pub struct App<P: Platform> {
    site: Site<P>,
    cache: Rc<OriginCache<P>>,
    config: Rc<ModuleCache<Config>>,
    sessions: Sessions,
}

impl<P: Platform> Default for App<P> {
    fn default() -> Self {
        Self { site: Site::default(), cache: Rc::default(), config: Rc::default(), sessions: Sessions::default() }
    }
}

impl<P: Platform> App<P> {
    pub async fn fetch(&self, platform: P, request: &P::Request) -> Reply<P> {
        let cx = Context::new(platform);
        let response = match Url::split(request.url()) {
            None => Problem::invalid("The URL must be http or https.").into(),
            Some(url) => match path::api_route(url.path) {
                Some(route) => Box::pin(api::answer(self, &cx, request, url, route)).await,
                None => {
                    let path = path::normalise(url.path);
                    match self.visit(&cx, &Visit { request, url, path: &path, now: cx.began }).await {
                        Ok(reply) => return reply,
                        Err(problem) => problem.into(),
                    }
                }
            },
        };
        response.send(&cx, request)
    }
}
