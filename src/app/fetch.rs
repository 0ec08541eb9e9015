//! Where a request enters: `/_newsstand/` is the API's, and any other path is a visit.

use super::response::{Reply, Response};
use super::{App, api};
use crate::isolate::context::Context;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::Problem;
use newsstand_model::ports::{Incoming, Platform};

impl<P: Platform> App<P> {
    pub async fn fetch(&self, platform: P, request: &P::Request) -> Reply<P> {
        let cx = Context::new(platform, self.isolate.clone());
        let Some(url) = Url::split(request.url()) else {
            return Response::from(Problem::invalid("The URL must be http or https.")).send(&cx, request);
        };
        match path::api_route(url.path) {
            Some(route) => Box::pin(api::answer(self, &cx, request, url, route)).await.send(&cx, request),
            None => self.visit(&cx, request, url).await,
        }
    }
}
