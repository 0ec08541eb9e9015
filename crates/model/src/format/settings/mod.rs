//! The settings. They live in the index, so a location never sees new files under old rules.

mod previews;
mod repeats;
#[cfg(test)]
mod tests;

use super::{keys, login::Login, routes::Routes};
#[cfg(feature = "schema")]
use crate::constraints::*;
use crate::error::{Fault, Problem, Result};
use crate::json;
use crate::limits::FREE_WRITES;
use newsstand_http::html::{HtmlHandling, NotFoundHandling};
use newsstand_http::path;
use newsstand_http::signature::Scheme;
use newsstand_http::url::{Url, is_local};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// On the free plan, the budgets must leave publishing this many writes a day.
const PUBLISHING_FLOOR: u64 = 100;
/// The index holds the settings a few levels down, and its reader stops at 128.
const MOST_NESTING: usize = 64;
const MOST_REFRESHES: usize = 20;
/// In `ignore_cookies` or `ignore_query`, this stands for the built-in list.
pub const BUILT_IN_NAMES: &str = "@defaults";

/// What `PUT /_newsstand/settings` takes. The Worker also checks what spans fields: that the free plan's budgets leave
/// writes for publishing, that `login_page` is not private, that no versioned route is strict, that no private
/// route has `except` or a mistyped path, and that a hook's origin is the site's or a route's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Settings {
    /// The account's Workers plan.
    pub plan: Plan,
    /// KV writes a day, and bytes stored.
    pub budget: Budget,
    /// The server that answers what is not published. It needs a hostname, unless its address is a private one.
    #[cfg_attr(feature = "schema", schemars(pattern(ORIGIN)))]
    pub origin: Option<String>,
    /// Query parameters that the origin cache leaves out. `*` matches anything, and `@defaults` is the built-in list.
    pub ignore_query: Vec<String>,
    /// Cookies that the origin cache leaves out, written as in `ignore_query`. Any other cookie bypasses it.
    pub ignore_cookies: Vec<String>,
    /// If this is given, only these cookies bypass the origin cache, and all others are left out.
    pub bypass_cookies: Option<Vec<String>>,
    /// The URLs at which HTML files are served.
    pub html_handling: HtmlHandling,
    /// What answers a path that nothing else does.
    pub not_found_handling: NotFoundHandling,
    /// Lets browsers keep a public file for a year if it has a hash in its name and is under a bundler's folder, unless a
    /// rule sets its `Cache-Control`.
    pub immutable_assets: bool,
    /// Where a browser with no session is sent: a URL, or a path of this site.
    #[cfg_attr(feature = "schema", schemars(pattern(LOCATION)))]
    pub login_page: Option<String>,
    /// How visitors can log in without an application of the site's own.
    pub login: Option<Login>,
    /// A scheme and host for previews. No other host then shows them, so a draft's scripts do not run on the site's own.
    /// A `*` in its first label stands for the draft's name, and gives each preview a host of its own.
    #[cfg_attr(feature = "schema", schemars(pattern(PREVIEW_ORIGIN)))]
    pub preview_url: Option<String>,
    /// Every route that matches applies, later fields over earlier ones. Nothing turns `private` off.
    pub routes: Routes,
    /// The caches in front, which are purged after each change.
    pub edge: Edge,
    /// Webhooks, each at `/_newsstand/hooks/<name>`.
    #[cfg_attr(feature = "schema", schemars(extend("propertyNames" = { "pattern": NAME })))]
    pub hooks: BTreeMap<String, Hook>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Plan {
    #[default]
    Free,
    Paid,
}

/// KV writes a day, and bytes stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Budget {
    /// For the origin cache: 300 on the free plan, 20,000 on the paid.
    cache: Option<u32>,
    /// For logins and logouts: 200 on the free plan, 10,000 on the paid.
    sessions: Option<u32>,
    /// Bytes in KV, beyond which the oldest history is given up: 900,000,000 on the free plan, no limit on the paid.
    storage: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Edge {
    /// The site's public address.
    #[cfg_attr(feature = "schema", schemars(pattern(ORIGIN)))]
    pub site_url: Option<String>,
    /// The zone to purge, with the secret PURGE_TOKEN.
    #[cfg_attr(feature = "schema", schemars(pattern("^[0-9A-Fa-f]+$")))]
    pub zone_id: Option<String>,
    /// Whether to purge Workers Cache.
    pub workers_cache: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Hook {
    /// How the sender signs.
    pub scheme: Scheme,
    /// The name of a Worker secret, not its value.
    #[cfg_attr(feature = "schema", schemars(pattern(SECRET_NAME)))]
    pub secret: String,
    /// Paths to fetch into KV after the purge.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(length(max = MOST_REFRESHES), inner(pattern(LOCAL_PATH))))]
    pub refresh: Vec<String>,
    /// The tags to purge, in place of everything.
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(inner(pattern(TAG))))]
    pub tags: Vec<String>,
    /// The origin that sends it. Its purges of tags and of everything then leave other origins' pages alone.
    #[cfg_attr(feature = "schema", schemars(pattern(ORIGIN)))]
    pub origin: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            plan: Plan::Free,
            budget: Budget::default(),
            origin: None,
            ignore_query: vec![BUILT_IN_NAMES.into()],
            ignore_cookies: vec![BUILT_IN_NAMES.into()],
            bypass_cookies: None,
            html_handling: HtmlHandling::default(),
            not_found_handling: NotFoundHandling::default(),
            immutable_assets: false,
            login_page: None,
            login: None,
            preview_url: None,
            routes: Routes::default(),
            edge: Edge::default(),
            hooks: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// The paid plan's defaults fill about the million writes a month that it includes.
    pub fn cache_budget(&self) -> u64 {
        self.budget.cache.unwrap_or(if self.plan == Plan::Free { 300 } else { 20_000 }).into()
    }

    pub fn sessions_budget(&self) -> u64 {
        self.budget.sessions.unwrap_or(if self.plan == Plan::Free { 200 } else { 10_000 }).into()
    }

    /// The most bytes to keep in KV. The free plan's default leaves a tenth of its gigabyte for what else is there.
    pub fn storage_budget(&self) -> Option<u64> {
        self.budget.storage.or((self.plan == Plan::Free).then_some(900_000_000))
    }

    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref().map(|origin| origin.trim_end_matches('/'))
    }

    /// The origin that answers this path, in normal form, if nothing is published there.
    pub fn origin_at(&self, path: &str) -> Option<&str> {
        self.routes.options(path).origin.or(self.origin())
    }

    /// The site's origin and each route's.
    pub fn origins(&self) -> impl Iterator<Item = &str> {
        self.origin().into_iter().chain(self.routes.origins().map(|(_, origin)| origin))
    }

    /// The origin that someone means by `given`, spelt as the settings spell it.
    pub fn find_origin(&self, given: &str) -> Result<&str, String> {
        let found = self.origins().find(|origin| origin.eq_ignore_ascii_case(given.trim_end_matches('/')));
        found.ok_or_else(|| {
            format!("{given:.200?} is not the origin of the site or of any route. Copy it from the settings.")
        })
    }

    /// Whether the origin cache can have anything to keep.
    pub fn has_origin_cache(&self) -> bool {
        self.origin.is_some() || self.routes.may_cache()
    }

    /// Reads settings that someone put. Unlike a stored copy, they may have no unknown field.
    pub fn from_document(bytes: &[u8]) -> Result<Self> {
        let given: Value = json::document(bytes)?;
        if !given.is_object() {
            return Err(Problem::invalid("The settings must be a JSON object."));
        }
        if newsstand_flags::nesting(&given) > MOST_NESTING {
            return Err(Problem::invalid(format!("The settings nest more than {MOST_NESTING} deep.")));
        }
        // This refuses a setting that is given twice. Only the keys of a map, such as `require`, get past it.
        let settings: Self = json::document(bytes)?;
        let is_claim = |place: &Vec<String>| matches!(&**place, [routes, _, field, ..] if routes == "routes" && field == "require");
        if let Some(place) = repeats::repeated_keys(json::text(bytes)?).into_iter().find(is_claim) {
            let name = place.join(".");
            return Err(Problem::invalid(format!(
                "The settings give `{name}` twice, so one would be ignored. Keep one."
            )));
        }
        let stored = json::read(json::write(&settings))
            .map_err(|Fault(cause)| Problem::invalid(format!("The settings could not be read back: {cause}.")))?;
        refuse_unknown(&given, &stored, "").map_err(Problem::invalid)?;
        settings.check().map_err(Problem::invalid)?;
        Ok(settings)
    }

    /// A sentence for each likely mistake in a document that was accepted, by this build or an earlier one.
    pub fn warnings(document: &str) -> Vec<String> {
        let settings: Self = json::read(document).unwrap_or_default();
        let mut warnings = settings.routes.typos();
        warnings.extend(settings.preview_url_warning());
        for place in repeats::repeated_keys(document) {
            warnings.push(format!("The settings give `{}` twice. Only the last counts.", place.join(".")));
        }
        warnings
    }

    fn check(&self) -> Result<(), String> {
        self.origin.as_deref().map_or(Ok(()), check_origin)?;
        if self.edge.site_url.as_deref().is_some_and(|url| !is_origin(url)) {
            return Err("edge.site_url must be a scheme and a host alone, such as https://example.com.".into());
        }
        if self.plan == Plan::Free && self.cache_budget() + self.sessions_budget() > FREE_WRITES - PUBLISHING_FLOOR {
            return Err(format!(
                "budget.cache and budget.sessions must leave {PUBLISHING_FLOOR} of the free plan's {FREE_WRITES} \
                 writes for publishing. Lower them, or set plan to paid."
            ));
        }
        if self.edge.zone_id.as_deref().is_some_and(|id| id.is_empty() || !id.bytes().all(|b| b.is_ascii_hexdigit())) {
            return Err("edge.zone_id must be the zone's hexadecimal id, from its overview page.".into());
        }
        if let Some(page) = &self.login_page {
            if !page.bytes().all(|byte| byte.is_ascii_graphic()) || !(is_local(page) || Url::split(page).is_some()) {
                return Err("login_page must be a percent-encoded URL, or a path that starts with /.".into());
            }
            let path = path::normalise(page.split(['?', '#']).next().unwrap_or_default());
            if is_local(page) && !self.routes.demands(&[&path], Vec::new).is_empty() {
                return Err("login_page is under a private route, so nobody could reach it. Move it.".into());
            }
        }
        self.check_preview_url()?;
        self.hooks.iter().try_for_each(|(name, hook)| hook.check(name))?;
        for (name, hook) in &self.hooks {
            let origin = hook.origin.as_deref().map(|origin| self.find_origin(origin));
            origin.transpose().map_err(|why| format!("hooks.{name}.origin: {why}"))?;
        }
        if let Some(login) = &self.login {
            login.check()?;
        }
        self.routes.check()
    }
}

impl Hook {
    fn check(&self, name: &str) -> Result<(), String> {
        keys::check_name(name)?;
        // The value is not echoed: it may be the secret itself, put here by mistake.
        if self.secret.is_empty() || !self.secret.bytes().all(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b'_')) {
            return Err(format!("hooks.{name}.secret must be the name of a Worker secret, such as HOOK_SECRET."));
        }
        if self.refresh.len() > MOST_REFRESHES || !self.refresh.iter().all(|path| is_local(path)) {
            return Err(format!("hooks.{name}.refresh takes up to {MOST_REFRESHES} paths that start with /."));
        }
        self.tags.iter().try_for_each(|tag| check_tag(tag))
    }
}

/// Cloudflare's rule for cache tags.
pub fn check_tag(tag: &str) -> Result<(), String> {
    if (1..=1024).contains(&tag.len()) && tag.bytes().all(|byte| byte.is_ascii_graphic() && byte != b',') {
        return Ok(());
    }
    Err(format!("The tag {tag:?} must be up to 1,024 printable ASCII characters, with no space or comma."))
}

pub(super) fn check_origin(origin: &str) -> Result<(), String> {
    if !is_origin(origin) {
        return Err("origin must be a scheme and a host alone, such as https://example.com.".into());
    }
    if Url::split(origin).is_some_and(|url| is_public_address(url.host)) {
        return Err(
            "origin must be a hostname, because a Worker cannot fetch an IP address. Give it a DNS name.".into()
        );
    }
    Ok(())
}

fn is_origin(text: &str) -> bool {
    Url::split(text).is_some_and(|url| {
        url.origin == text.trim_end_matches('/')
            && url.host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
    })
}

/// Whether a host is an IP address, other than the loopback and private ones that local development uses.
fn is_public_address(host: &str) -> bool {
    if host.starts_with('[') {
        return !host.starts_with("[::1]");
    }
    let numbers: Option<Vec<u8>> =
        host.split(':').take(1).flat_map(|name| name.split('.')).map(|part| part.parse().ok()).collect();
    numbers.is_some_and(|numbers| !matches!(*numbers, [127 | 10, ..] | [192, 168, ..] | [172, 16..=31, ..]))
}

/// `known` is `given` after a round trip through [`Settings`], which drops what it does not know.
fn refuse_unknown(given: &Value, known: &Value, at: &str) -> Result<(), String> {
    match (given, known) {
        (Value::Object(given), Value::Object(known)) => {
            given.iter().try_for_each(|(name, value)| match known.get(name) {
                Some(known) => refuse_unknown(value, known, &format!("{at}{name}.")),
                None if at.is_empty() && name == "$schema" => Ok(()),
                None => {
                    let expected: Vec<_> = known.keys().map(|name| format!("`{name}`")).collect();
                    Err(format!("There is no setting `{at}{name}`: expected one of {}.", expected.join(", ")))
                }
            })
        }
        (Value::Array(given), Value::Array(known)) => {
            let mut members = given.iter().zip(known).enumerate();
            members.try_for_each(|(n, (given, known))| refuse_unknown(given, known, &format!("{at}{n}.")))
        }
        _ => Ok(()),
    }
}
