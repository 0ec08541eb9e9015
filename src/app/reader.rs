//! Reads for a Worker that wraps newsstand. They use the isolate's caches as a visitor's request does, but the caller
//! is the site's own code: it needs no token, sees every flag, and decides itself who may see what it reads.

use super::App;
use super::flag_routes::request_context;
use super::response::Reply;
use crate::isolate::context::Context;
use crate::session::Freshness;
use crate::site::Reads;
use crate::site::versioned::{Lookup, OnDispute};
use kv_patterns::versioned::pointer_key;
use newsstand_flags::ofrep;
use newsstand_http::cache_status::Provenance;
use newsstand_http::headers::REVALIDATE;
use newsstand_http::path;
use newsstand_http::url::Url;
use newsstand_model::error::{Code, Problem, Result};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::keys;
use newsstand_model::json;
use newsstand_model::ports::{Incoming, Platform};

impl<P: Platform> App<P> {
    /// OFREP's reply for one flag, given OFREP's request. Its context is laid over what a flag route would see,
    /// and the session over both.
    pub async fn read_flag(&self, platform: P, request: &P::Request, key: &str, body: &str) -> Result<String> {
        let cx = Context::new(platform, self.isolate.clone());
        let visitor = match self.visitor(&cx, request, Freshness::Window).await {
            Err(problem) if problem.code == Code::Unconfigured => None,
            visitor => visitor?,
        };
        let cookies = request.header("cookie").unwrap_or_default();
        let defaults = Url::split(request.url())
            .map(|url| request_context(request, &cookies, url, Some(&path::normalise(url.path))));
        let ask = ofrep::Ask {
            defaults: defaults.as_ref(),
            key: Some(key),
            body: body.as_bytes(),
            trusted: true,
            session: visitor.as_ref().map(|visitor| (visitor.session.subject.as_str(), &visitor.session.claims)),
            if_none_match: None,
            now_s: cx.began / 1000,
        };
        Ok(ofrep::evaluate(&*self.config.get(&cx, &CONFIG).await?, &ask).body)
    }

    /// The request's session as JSON, or `null`.
    pub async fn read_session(&self, platform: P, request: &P::Request) -> Result<String> {
        let cx = Context::new(platform, self.isolate.clone());
        let visitor = self.visitor(&cx, request, Freshness::Window).await?;
        Ok(visitor.map_or("null".into(), |visitor| json::write(&visitor.session)))
    }

    /// A versioned value with its stored headers, or `None` if the name has no live version.
    pub async fn read_versioned(&self, platform: P, name: &str) -> Result<Option<Reply<P>>> {
        keys::check_name(name).map_err(Problem::invalid)?;
        let cx = Context::new(platform, self.isolate.clone());
        let site = &self.site;
        for on_dispute in [OnDispute::Report, OnDispute::FallBack] {
            let index = site.index.get(&cx).await?;
            let mut reads = Reads::default();
            match site.versioned(&cx, &index, name, on_dispute, &mut reads).await? {
                Lookup::Absent => break,
                Lookup::Disputed => {
                    site.versioned.pointers().check(&cx, &pointer_key(name), 0).await;
                    site.index.check(&cx, 0).await;
                }
                Lookup::Found(found) => {
                    let mut headers = found.representation.headers.clone();
                    headers.remove(&["accept-ranges"]);
                    headers.set_default("cache-control", REVALIDATE);
                    if matches!(found.provenance, Provenance::Previous { .. }) {
                        headers.set("cache-control", "no-store");
                    }
                    return Ok(Some(Reply { head: P::prepare(200, &headers), body: found.body }));
                }
            }
        }
        Ok(None)
    }
}
