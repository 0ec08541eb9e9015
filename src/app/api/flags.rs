//! The routes that edit and evaluate flags. OFREP lets any page ask, so what the caller may see is decided here.

use super::{Api, auth::Scope};
use crate::app::flag_routes::request_context;
use crate::app::response::Response;
use crate::session::Freshness;
use newsstand_flags::{CONFIG_BYTES, REQUEST_BYTES, ofrep};
use newsstand_http::headers::Headers;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::session::Claims;
use newsstand_model::ports::{Blob, Body, Incoming, Platform};
use newsstand_model::wire::call;

/// Lets any origin read the answer. That exposes no session, because `*` does not cover a request with credentials.
fn cross_origin<P: Platform>(response: Response<P>) -> Response<P> {
    response.with("access-control-allow-origin", "*").with("access-control-expose-headers", "ETag")
}

pub fn preflight<P: Platform>() -> Response<P> {
    cross_origin(Response { status: 204, headers: Headers::default(), body: Body::Empty })
        .with("access-control-allow-methods", "POST")
        .with("access-control-allow-headers", "Authorization, Content-Type, If-None-Match")
        .with("access-control-max-age", "86400")
}

impl<P: Platform> Api<'_, P> {
    pub(super) async fn edit_flag(&self, key: String) -> Result<Response<P>> {
        let edit = self.document(CONFIG_BYTES).await?;
        self.forward(&call::EditFlag { key, edit, options: self.change_options()? }).await
    }

    pub(super) async fn evaluate(&self, key: Option<String>) -> Response<P> {
        cross_origin(self.evaluation(key.as_deref()).await.unwrap_or_else(Response::from))
    }

    async fn evaluation(&self, key: Option<&str>) -> Result<Response<P>> {
        let token = match self.request.header("authorization") {
            Some(_) => Some(self.authorise(Scope::App).await),
            None => None,
        };
        let trusted = matches!(token, Some(Ok(_)));
        let visitor = match self.app.visitor(self.cx, self.request, Freshness::Window).await {
            Err(problem) if problem.code == Code::Unconfigured => None,
            visitor => visitor?,
        };
        // A bearer that is neither a token nor a session is a mistake, and public flags alone would hide it.
        if let (Some(Err(problem)), None) = (token, &visitor) {
            return Err(problem);
        }
        let body = self.body(REQUEST_BYTES).await?.to_vec();
        let config = self.app.config.get(self.cx, &CONFIG).await?;
        let if_none_match = self.request.header("if-none-match");
        // A caller with a token is a server, whose country and cookies are not the visitor's.
        let defaults = (!trusted).then(|| self.visitor_context());
        let ask = ofrep::Ask {
            defaults: defaults.as_ref(),
            key,
            body: &body,
            trusted,
            session: visitor.as_ref().map(|visitor| (visitor.targeting_key(), &visitor.session.claims)),
            if_none_match: if_none_match.as_deref(),
            now_s: self.cx.began / 1000,
        };
        let ofrep::Answer { status, etag, body } = ofrep::evaluate(&config, &ask);
        let mut response = Response::json(status, Body::text(&body));
        response.headers.0.extend(etag.map(|etag| ("etag".into(), etag)));
        Ok(response)
    }

    /// What a flag route would see of this visitor, on the page that sent the request.
    fn visitor_context(&self) -> Claims {
        let cookies = self.request.header("cookie").unwrap_or_default();
        let referer = self.request.header("referer").unwrap_or_default();
        let page = Url::split(&referer).filter(|page| page.host == self.url.host);
        request_context(self.request, &cookies, self.url, page.map(|page| path::normalise(page.path)).as_deref())
    }
}
