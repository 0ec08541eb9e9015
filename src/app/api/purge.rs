//! The routes that purge: an editor's, a CMS's webhook, and the Writer's way to Workers Cache.

use super::{Api, reply};
use crate::app::response::Response;
use crate::cache::Target;
use crate::error::{Code, Problem, Result};
use crate::format::{index::Index, purge::Scope, settings::check_tag};
use crate::json;
use crate::limits::DOCUMENT_BYTES;
use crate::ports::{Blob, Fault, Incoming, Platform};
use crate::web::url::Url;
use crate::web::{path, signature};
use crate::wire::{Call, Purge};
use serde::Deserialize;
use serde_json::{Value, json};
use std::rc::Rc;

const MOST_ITEMS: usize = 1_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Request {
    paths: Vec<String>,
    prefixes: Vec<String>,
    tags: Vec<String>,
    everything: bool,
    soft: bool,
}

impl Request {
    fn scopes(&self) -> Result<Vec<Scope>, String> {
        // People paste whole URLs. A purge covers every host and query anyway.
        let normal = |given: &String| {
            let path = Url::split(given).map_or(given.split(['?', '#']).next().unwrap_or_default(), |url| url.path);
            if (path.starts_with('/') || Url::split(given).is_some()) && path.len() <= 3 * path::MAX_BYTES {
                return Ok(path::normalise(path).into_owned());
            }
            Err(format!("{given:.200?} must be a path that starts with /, of at most {} bytes.", path::MAX_BYTES))
        };
        let paths = self.paths.iter().map(|path| normal(path).map(Scope::Path));
        let prefixes = self.prefixes.iter().map(|prefix| normal(prefix).map(Scope::Prefix));
        let tags = self.tags.iter().map(|tag| check_tag(tag).map(|()| Scope::Tag(tag.to_ascii_lowercase())));
        let scopes: Vec<_> = paths.chain(prefixes).chain(tags).collect::<Result<_, _>>()?;
        match scopes.len() {
            _ if self.everything => Ok(vec![Scope::Everything]),
            1..=MOST_ITEMS => Ok(scopes),
            _ => Err(format!("Name 1 to {MOST_ITEMS} paths, prefixes or tags, or set everything.")),
        }
    }
}

impl<P: Platform> Api<'_, P> {
    pub(super) async fn purge(&self) -> Result<Response<P>> {
        let request: Request = self.document(DOCUMENT_BYTES).await?;
        let scopes = request.scopes().map_err(Problem::invalid)?;
        self.mark(Purge { scopes, soft: request.soft, hurried: false, delivery: None }).await
    }

    async fn mark(&self, purge: Purge) -> Result<Response<P>> {
        self.relay(Call::Purge, Some(Blob::copy_of(json::write(&purge).as_bytes()))).await
    }

    pub(super) async fn hook(&self, name: &str) -> Result<Response<P>> {
        let mut index = self.index().await?;
        // A CMS is often told to send a test moments after its hook is added to the settings.
        if !index.settings.hooks.contains_key(name) && self.app.site.index.check(self.cx, 250).await {
            index = self.index().await?;
        }
        let unknown = || Code::NotFound.because("The settings have no hook of that name. Add it under hooks.");
        let hook = index.settings.hooks.get(name).ok_or_else(unknown)?;
        let secret = self.cx.platform.secret(&hook.secret).ok_or_else(|| Problem::missing_secret(&hook.secret))?;
        let (headers, body) = (self.request.headers(), self.body(DOCUMENT_BYTES).await?.to_vec());
        let header = |name: &str| headers.get(name).map(String::from);
        let delivery = signature::verify(hook.scheme, &secret, &header, &body, self.cx.began)
            .map_err(|reason| Code::Unauthorized.because(reason))?;

        let request = Request { tags: hook.tags.clone(), everything: hook.tags.is_empty(), ..Request::default() };
        let (scopes, delivery) =
            (request.scopes().map_err(Problem::invalid)?, delivery.map(|id| format!("{name} {id}")));
        self.mark(Purge { scopes, soft: true, hurried: true, delivery }).await?;
        let purged = self.index().await?;
        hook.refresh.iter().for_each(|reference| self.refresh(&purged, reference));
        Ok(reply(202, &json!({})))
    }

    fn refresh(&self, index: &Rc<Index>, reference: &str) {
        let site = index.settings.edge.site_url.as_deref().unwrap_or(self.url.origin).trim_end_matches('/');
        let absolute = [site, reference].concat();
        let (Some(origin), Some(url)) = (index.settings.origin(), Url::split(&absolute)) else { return };
        let path = path::normalise(url.path);
        let (routes, rule) = (&index.settings.routes, index.settings.routes.rule(&path));
        if !rule.bypass && !rule.strict && routes.demands(&[&path], Vec::new).is_empty() {
            self.app.cache.warm(self.cx, &Target { index, origin, url, path: &path, rule });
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
        Ok(reply(200, &json!({})))
    }
}
