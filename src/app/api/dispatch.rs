//! A request to the API is routed, then its token is checked, and only then is it read.

use super::auth::Scope;
use super::routes::{self, ROUTES};
use super::{Api, no_route};
use crate::app::App;
use crate::app::response::Response;
use crate::isolate::context::Context;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::{Problem, Result};
use newsstand_model::ports::{Incoming, Platform};

pub async fn answer<P: Platform>(
    app: &App<P>,
    cx: &Context<P>,
    request: &P::Request,
    url: Url<'_>,
    route: &str,
) -> Response<P> {
    Api { app, cx, request, url, caller: None }.answer(route).await.unwrap_or_else(Response::from)
}

impl<P: Platform> Api<'_, P> {
    async fn answer(mut self, path: &str) -> Result<Response<P>> {
        let path = path::decode(path).map_err(Problem::invalid)?;
        let mut candidates = ROUTES.iter().filter(|route| route.method == self.request.method());
        let Some((route, arguments)) = candidates.find_map(|route| Some((route, route.arguments(&path)?))) else {
            return match methods(&path).as_str() {
                "" => Err(no_route()),
                methods => Ok(Response::wrong_method(methods)),
            };
        };
        self.caller = self.authorise(route.scope).await?;
        // A misspelt parameter would otherwise be ignored, and the change made without it.
        if route.scope != Scope::Open && route.method != "GET" {
            self.refuse_other_parameters(&route.query().collect::<Vec<_>>())?;
        }
        routes::run(&self, route.name, &arguments).await
    }

    fn refuse_other_parameters(&self, known: &[&str]) -> Result<()> {
        let mut names = form_urlencoded::parse(self.url.query.as_bytes()).map(|(name, _)| name);
        let Some(name) = names.find(|name| !known.contains(&&**name)) else { return Ok(()) };
        let takes = if known.is_empty() { "none".into() } else { known.join(", ") };
        Err(Problem::invalid(format!("This route has no query parameter {name:.100?}. It takes {takes}.")))
    }
}

/// The methods that a path takes, as `Allow` lists them.
pub(super) fn methods(path: &str) -> String {
    let takes = |method: &&str| ROUTES.iter().any(|route| route.method == *method && route.arguments(path).is_some());
    let all = ["GET", "HEAD", "PUT", "POST", "PATCH", "DELETE", "OPTIONS"];
    all.into_iter().filter(takes).collect::<Vec<_>>().join(", ")
}
