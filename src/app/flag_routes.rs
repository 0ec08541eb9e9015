//! Decides which variant of a flag route a visitor gets. A path with no flag route reads no config and no cookie.

use super::App;
use super::overlay::{Overlay, Sharing};
use crate::isolate::context::Context;
use crate::session::Freshness;
use crate::site::{Visit, language_of};
use newsstand_flags::Config;
use newsstand_http::url::Url;
use newsstand_http::{cookie, language};
use newsstand_model::format::config::CONFIG;
use newsstand_model::format::index::Index;
use newsstand_model::format::routes::Variant;
use newsstand_model::format::session::{COOKIE, Claims};
use newsstand_model::limits::DAY;
use newsstand_model::ports::{Incoming, Platform};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::rc::Rc;

/// Holds the random id that keeps a visitor with no session in one variant.
const VISITOR_COOKIE: &str = "newsstand-visitor";
const VISITOR_LIFE_S: u64 = 365 * DAY / 1000;

/// A constant's variant is its value, which may be long. A header or a count has only this many bytes of it.
const LABEL_BYTES: usize = 100;

/// The outcome of the flag routes that match a path.
pub struct Choice<'a> {
    /// The variant that applies, if a route lists it.
    pub variant: Option<&'a Variant>,
    /// Each flag that was evaluated, with its variant, as `home=b`.
    labels: Vec<String>,
    /// Whether another visitor could have got another variant.
    pub personal: bool,
    /// The id to give a visitor who needed one and had none.
    new_id: Option<String>,
}

impl<P: Platform> App<P> {
    /// The config, or the last good copy of it. It is `None` if this isolate has never been able to read one.
    pub(super) async fn config(&self, cx: &Context<P>) -> Option<Rc<Config>> {
        match self.config.ready(cx, &CONFIG) {
            Some(config) => Some(config),
            None => Box::pin(self.config.get(cx, &CONFIG)).await.ok(),
        }
    }

    /// Evaluates the flags of the matching routes, last first, until a route lists its flag's variant.
    pub(super) async fn choose<'a>(
        &self,
        cx: &Context<P>,
        index: &'a Index,
        visit: &Visit<'_, P::Request>,
    ) -> Choice<'a> {
        let mut choice = Choice { variant: None, labels: Vec::new(), personal: false, new_id: None };
        let routes = &index.settings.routes;
        let Some(config) = self.config(cx).await else { return Choice { personal: true, ..choice } };
        let mut context = Claims::new();
        for (flag, variants) in routes.flags(visit.path) {
            let reads = config.reads(flag);
            if reads.visitor && !choice.personal {
                choice.personal = true;
                context = self.flag_context(cx, visit).await;
            }
            if reads.visitor {
                add_language(&mut context, visit.request);
            }
            if reads.url {
                add_url(&mut context, visit.url, Some(visit.path));
            }
            if reads.country {
                add_country(&mut context, visit.request);
            }
            if reads.targeting_key && !context.contains_key("targetingKey") {
                let id = choice.new_id.insert(hex::encode(cx.platform.random()));
                context.insert("targetingKey".into(), id.as_str().into());
            }
            let Some(name) = config.variant(flag, &context, cx.began / 1000) else { continue };
            let label = [&label(flag), "=", &label(&name)].concat();
            if !choice.labels.contains(&label) {
                choice.labels.push(label);
            }
            choice.variant = variants.get(&name).or_else(|| variants.get(&config.variant_alias(flag, &name)?));
            if choice.variant.is_some() {
                break;
            }
        }
        choice
    }

    /// What a flag sees of a visitor. One whose session cannot be checked just now is treated as having none.
    async fn flag_context(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Claims {
        let cookies = visit.request.header("cookie").unwrap_or_default();
        let mut context = visitor_context(&cookies);
        let may_have_session = cookie::values(&cookies, COOKIE).next().is_some();
        if (may_have_session || visit.request.header("authorization").is_some())
            && let Ok(Some(visitor)) = Box::pin(self.visitor(cx, visit.request, Freshness::Window)).await
        {
            let targeting_key = visitor.targeting_key().into();
            context.extend(visitor.session.claims);
            context.insert("targetingKey".into(), targeting_key);
        }
        context
    }
}

/// Whether a flag route applies. A visitor who is being sent to another host gets their variant there.
pub fn has_flag(index: &Index, visit: &Visit<impl Incoming>) -> bool {
    index.settings.routes.flags(visit.path).next().is_some() && !index.redirects.redirects_host(visit.url, visit.path)
}

/// All that a flag route can see of a request, apart from its session. OFREP gives flags the same.
pub fn request_context(request: &impl Incoming, cookies: &str, url: Url, path: Option<&str>) -> Claims {
    let mut context = visitor_context(cookies);
    add_url(&mut context, url, path);
    add_country(&mut context, request);
    add_language(&mut context, request);
    context
}

/// The id that a browser's cookies give it.
pub fn visitor_id(cookies: &str) -> Option<&str> {
    cookie::values(cookies, VISITOR_COOKIE).find(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The `Set-Cookie` field that gives a browser this id.
pub fn visitor_cookie(url: Url, id: &str) -> String {
    cookie::set(url, VISITOR_COOKIE, id, "/", VISITOR_LIFE_S)
}

fn visitor_context(cookies: &str) -> Claims {
    let mut context = Claims::new();
    add(&mut context, "targetingKey", visitor_id(cookies));
    context
}

fn add_url(context: &mut Claims, url: Url, path: Option<&str>) {
    add(context, "host", Some(url.hostname()));
    add(context, "path", path);
}

fn add_country(context: &mut Claims, request: &impl Incoming) {
    add(context, "country", request.country().as_deref());
}

/// A flag sees `nl` for `nl-BE`, so that a rule can compare it with `==`.
fn add_language(context: &mut Claims, request: &impl Incoming) {
    add(context, "language", language_of(request).map(|tag| language::primary(&tag).to_ascii_lowercase()).as_deref());
}

/// Adds an attribute, unless a session's claim has its name.
fn add(context: &mut Claims, name: &str, value: Option<&str>) {
    if let Some(value) = value {
        context.entry(name).or_insert_with(|| value.into());
    }
}

fn label(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let name = name.get(..name.floor_char_boundary(LABEL_BYTES)).unwrap_or_default();
    utf8_percent_encode(name, ESCAPED).collect()
}

impl Choice<'_> {
    /// Counts the visit for the usage report.
    pub fn count<P: Platform>(&self, cx: &Context<P>) {
        for label in &self.labels {
            cx.count(|| format!("variant {}", label.replace('=', " ")));
        }
    }

    /// What the choice changes about the response.
    pub fn overlay(&self, url: Url) -> Overlay {
        let mut overlay = Overlay::default();
        if !self.labels.is_empty() {
            overlay.headers.0.push(("newsstand-variant".into(), self.labels.join(", ")));
        }
        if let Some(id) = &self.new_id {
            overlay.headers.0.push(("set-cookie".into(), visitor_cookie(url, id)));
        }
        overlay.status = self.variant.and_then(Variant::status);
        overlay.sharing = if self.personal || self.variant.is_some() { Sharing::Private } else { Sharing::NotInFront };
        overlay
    }
}
