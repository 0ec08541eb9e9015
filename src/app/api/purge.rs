//! The routes that purge: an editor's, a CMS's webhook, and the one that the Writer calls to purge Workers Cache.

mod scopes;

use super::{Api, reply};
use crate::app::response::Response;
use crate::cache::{OriginRequest, Purpose};
use futures::{FutureExt, channel::oneshot};
use newsstand_http::url::Url;
use newsstand_http::{path, signature};
use newsstand_model::api::Empty;
use newsstand_model::api::documents::Saved;
use newsstand_model::api::purge::{PurgeRequest, Purged};
use newsstand_model::error::{Code, Fault, Problem, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::settings::Settings;
use newsstand_model::json;
use newsstand_model::limits::DOCUMENT_BYTES;
use newsstand_model::ports::{Blob, Body, Incoming, Platform, Stream};
use newsstand_model::units::Millis;
use newsstand_model::wire::{LedgerClient, Purge, call};
use scopes::scopes;
use serde::Deserialize;
use serde_json::Value;
use std::rc::Rc;

/// Anyone can call a hook that does not exist, so an isolate asks the Writer about one no more often than this.
const UNKNOWN_HOOK_INTERVAL: Millis = 15_000;

const NO_TAGS: &str = "No stored page has tags, so purging by tag has no effect. Have the origin send them in \
                       Surrogate-Key: Cloudflare removes Cache-Tag before a Worker sees it.";

const NO_CACHE: &str = "There is nothing to purge: the settings name no origin that is cached, and no cache in front. \
                        Published files are never stale, so publish or delete a file to change it.";

fn has_cache(settings: &Settings) -> bool {
    settings.has_origin_cache() || settings.edge.workers_cache || settings.edge.zone_id.is_some()
}

/// The purge that a delivery asks for in its `newsstand` member, if it has one. Any other body is the sender's own.
fn requested_purge(body: &[u8]) -> Result<Option<PurgeRequest>> {
    #[derive(Deserialize)]
    struct Delivery {
        newsstand: Value,
    }
    let Ok(Delivery { newsstand: Value::Object(mut request) }) = json::document(body) else { return Ok(None) };
    request.entry("soft").or_insert(true.into());
    json::document(json::write(&request).as_bytes()).map(Some)
}

impl<P: Platform> Api<'_, P> {
    pub(super) async fn purge(&self) -> Result<Response<P>> {
        let request: PurgeRequest = self.document(DOCUMENT_BYTES).await?;
        // This isolate's index may lack an origin or a rewrite that was added a moment ago.
        let is_current = self.app.site.index.check(self.cx, 0).await;
        let index = self.index().await?;
        let scopes = scopes(&request, &index, self.site(&index)).map_err(Problem::invalid)?;
        if is_current && !has_cache(&index.settings) {
            return Err(Problem::invalid(NO_CACHE));
        }
        let response = self.mark(Purge { scopes, soft: request.soft, by_webhook: false, delivery: None }).await?;
        if !self.has_useless_tags(&request).await {
            return Ok(response);
        }
        let saved = match response.body {
            Body::Streamed(stream) => stream.collect().await?,
            Body::Whole(blob) => blob,
            _ => return Ok(response),
        };
        let Saved { revision, .. } = json::read(saved.to_vec())?;
        Ok(reply(response.status, &Purged { revision, warnings: vec![NO_TAGS.into()] }))
    }

    /// The address that visitors use.
    pub(super) fn site<'b>(&'b self, index: &'b Index) -> Url<'b> {
        index.settings.edge.site_url.as_deref().and_then(Url::split).unwrap_or(self.url)
    }

    /// Has the Writer record a purge in the index.
    async fn mark(&self, purge: Purge) -> Result<Response<P>> {
        self.relay(&call::Purge {}, Body::text(&json::write(&purge))).await
    }

    /// Whether a purge names tags although neither this isolate nor the Ledger knows of a page that has any.
    async fn has_useless_tags(&self, request: &PurgeRequest) -> bool {
        !request.tags.is_empty()
            && !request.everything
            && !self.app.cache.has_seen_tags.get()
            && self.index().await.is_ok_and(|index| index.settings.has_origin_cache())
            && LedgerClient(&self.cx.platform).has_tags().await.is_ok_and(|has_tags| !has_tags)
    }

    pub(super) async fn hook(&self, name: &str) -> Result<Response<P>> {
        // Ghost hangs up after 2 s, which would cancel this request. Work in `wait_until` keeps it running to its end.
        let (_running, ended) = oneshot::channel::<()>();
        self.cx.platform.wait_until(ended.map(drop));

        let index = self.index_with_hook(name).await?;
        let unknown = || Code::NotFound.because("The settings have no hook of that name. Add it under hooks.");
        let hook = index.settings.hooks.get(name).ok_or_else(unknown)?;
        let secret = self.cx.platform.secret(&hook.secret).ok_or_else(|| Problem::missing_secret(&hook.secret))?;
        let headers = self.request.headers();
        let refused = |reason| Code::Unauthorized.because(reason);
        signature::verify_headers(hook.scheme, &secret, &headers).map_err(refused)?;
        let (delivery, requested) = {
            let body = self.body(DOCUMENT_BYTES).await?.to_vec();
            let delivery = signature::verify(hook.scheme, &secret, &headers, &body, self.cx.began).map_err(refused)?;
            (delivery.map(|id| format!("{name} {id}")), requested_purge(&body)?)
        };

        let tags = hook.tags.clone();
        let everything = hook.tags.is_empty();
        let request = requested.unwrap_or(PurgeRequest { tags, everything, soft: true, ..PurgeRequest::default() });
        let request = PurgeRequest { origin: hook.origin.clone().or(request.origin), ..request };
        let scopes = scopes(&request, &index, self.site(&index)).map_err(Problem::invalid)?;
        self.mark(Purge { scopes, soft: request.soft, by_webhook: true, delivery }).await?;
        let purged = self.index().await?;
        for reference in &hook.refresh {
            self.refresh(&purged, reference);
        }
        Ok(reply(202, &Empty {}))
    }

    /// The index, from the Writer if ours lacks the hook: a CMS often sends a test moments after its hook is added.
    async fn index_with_hook(&self, name: &str) -> Result<Rc<Index>> {
        let index = self.index().await?;
        let checked = &self.app.cache.unknown_hook_checked;
        if index.settings.hooks.contains_key(name) || self.cx.began < checked.get() + UNKNOWN_HOOK_INTERVAL {
            return Ok(index);
        }
        checked.set(self.cx.began);
        self.app.site.index.check(self.cx, 0).await;
        self.index().await
    }

    fn refresh(&self, index: &Rc<Index>, reference: &str) {
        let absolute = [self.site(index).origin, reference].concat();
        let Some(url) = Url::split(&absolute) else { return };
        let path = path::normalise(url.path);
        let Some(origin) = index.settings.origin_at(&path) else { return };
        let routes = &index.settings.routes;
        let options = index.settings.routes.options(&path);
        if !options.bypass && !options.strict && routes.demands(&[&path], Vec::new).is_empty() {
            self.app
                .cache
                .warm(self.cx, &OriginRequest { index, origin, url, path: &path, options, purpose: Purpose::AsAsked });
        }
    }

    /// Only the entrypoint that a cache stands in front of can purge it.
    pub(super) async fn purge_workers_cache(&self) -> Result<Response<P>> {
        let options: Value = self.document(DOCUMENT_BYTES).await?;
        let refused = |cause| Code::Unavailable.because(format!("Workers Cache was not purged: {cause}"));
        let result = self.cx.platform.purge_workers_cache(&options.to_string()).await;
        let result: Value = result.and_then(json::read).map_err(|Fault(cause)| refused(cause))?;
        if result.get("success") != Some(&Value::Bool(true)) {
            return Err(refused(result.to_string()));
        }
        Ok(reply(200, &Empty {}))
    }
}
