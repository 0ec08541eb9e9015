//! A visitor's request, in six steps. Whenever a newer index turns up, routing starts again, so that a response is never
//! made from two.

mod admit;
mod content;
mod index;
mod log_in;
mod preflight;
mod refuse;
mod respond;
mod route;
mod search;

use super::App;
use super::preview::View;
use super::response::Reply;
use crate::isolate::context::Context;
use crate::site::Visit;
use admit::Admission;
use content::Lookup;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::Result;
use newsstand_model::ports::Platform;
use search::Search;

impl<P: Platform> App<P> {
    pub(super) async fn visit(&self, cx: &Context<P>, request: &P::Request, url: Url<'_>) -> Reply<P> {
        // 1. Every spelling of a path has one normal form.
        let path = path::normalise(url.path);
        let visit = Visit::new::<P>(request, url, &path, cx.began);
        let view = match self.view(cx, &visit).await {
            Ok(view) => view,
            Err(problem) => return Box::pin(self.refuse(cx, &visit, &View::Live, problem)).await,
        };
        match self.steps(cx, &visit, &view).await {
            Ok(reply) => reply,
            Err(problem) => Box::pin(self.refuse(cx, &visit, &view, problem)).await,
        }
    }

    async fn steps(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>, view: &View) -> Result<Reply<P>> {
        // 2. The index: the live one, or a preview's.
        let mut search: Search<P> = self.find_index(cx, visit, view).await?;
        if let Some(response) = search.preflight().await? {
            return Ok(search.send(response));
        }
        loop {
            // 3. What the path leads to.
            let index = search.index.clone();
            let route = search.route(&index).await?;
            // 4. Whether this visitor may have it.
            let admitted = match search.admit(&index, &route).await? {
                Admission::Admitted(admitted) => admitted,
                Admission::LogIn(redirect) => return Ok(search.send(redirect)),
                Admission::RouteAgain => continue,
            };
            // 5. Its bytes.
            let content = match search.find_content(&route, &admitted).await? {
                Lookup::Found(content) => content,
                Lookup::RouteAgain => continue,
            };
            // 6. Conditions, ranges and headers.
            return search.respond(&index, &route, admitted.audience, content).await;
        }
    }
}
