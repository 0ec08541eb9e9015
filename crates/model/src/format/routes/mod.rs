//! The `routes` setting. Every route that matches applies, later fields over earlier ones, and nothing turns
//! `private` off.

mod privacy;
mod typos;
mod variant;
mod warnings;

pub use privacy::{Demand, file_aliases, fold, may_climb, origin_aliases};
pub use variant::Variant;
pub use warnings::{Available, flag_route_warnings, private_route_warnings};

use super::keys;
use super::session::Claims;
use super::settings::check_origin;
#[cfg(feature = "schema")]
use crate::constraints::*;
use newsstand_http::header_rules::header_name;
use newsstand_http::path;
use newsstand_http::pattern::glob;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_ROUTES: usize = 200;

/// Headers that describe how a message is sent. A wrong one would corrupt the response.
const FRAMING: [&str; 5] = ["connection", "content-encoding", "content-length", "content-range", "transfer-encoding"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("maxItems" = MOST_ROUTES)))]
pub struct Routes(Vec<Route>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("if" = given("flag"), "then" = given("variants"), "else" = absent("variants"))))]
struct Route {
    /// A decoded path, with no query. `*` matches anything.
    #[cfg_attr(feature = "schema", schemars(pattern(ROUTE_PATH)))]
    path: String,
    /// Paths that the route does not match, written as `path` is. A private route cannot have any.
    #[cfg_attr(feature = "schema", schemars(inner(pattern(ROUTE_PATH))))]
    except: Option<Vec<String>>,
    /// The versioned value to serve.
    #[cfg_attr(feature = "schema", schemars(pattern(NAME)))]
    versioned: Option<String>,
    /// The server that answers what is not published under this route, in place of the site's `origin`. It gets the
    /// whole path.
    #[cfg_attr(feature = "schema", schemars(pattern(ORIGIN)))]
    origin: Option<String>,
    /// Seconds that an origin's page is fresh, in place of its own lifetime.
    ttl: Option<u32>,
    /// Seconds after that in which it is served while it refreshes, or while the origin fails.
    stale: Option<u32>,
    /// Passes requests to the origin, and keeps nothing.
    bypass: Option<bool>,
    /// Never serves stale content: asks the Writer or the origin on every request.
    strict: Option<bool>,
    /// Needs a session.
    private: Option<bool>,
    /// Needs a session that has these claims.
    require: Option<Claims>,
    /// More cookies for the origin cache to leave out, on this route alone.
    ignore_cookies: Option<Vec<String>>,
    /// Headers to set on the route's responses. The Worker refuses those that frame a message, and `Basic-Auth`.
    #[cfg_attr(feature = "schema", schemars(extend("propertyNames" = { "pattern": HEADER_NAME })))]
    #[cfg_attr(feature = "schema", schemars(extend("additionalProperties" = { "type": "string", "pattern": HEADER_VALUE })))]
    headers: Option<BTreeMap<String, String>>,
    /// The flag or constant whose variant chooses the page.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    flag: Option<String>,
    /// What to do for each variant of the flag. For any other, the path is routed as usual.
    #[cfg_attr(feature = "schema", schemars(extend("minProperties" = 1)))]
    variants: Option<BTreeMap<String, Variant>>,
}

/// The merged fields of the routes that match one path, apart from access, flags and headers.
#[derive(Clone, Copy, Debug, Default)]
pub struct RouteOptions<'a> {
    pub versioned: Option<&'a str>,
    /// A route's own, with no trailing slash.
    pub origin: Option<&'a str>,
    pub lifetime: Lifetime,
    pub bypass: bool,
    pub strict: bool,
}

/// Seconds that replace the origin's own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lifetime {
    pub ttl: Option<u32>,
    pub stale: Option<u32>,
}

impl Route {
    fn is_private(&self) -> bool {
        self.private == Some(true) || self.require.is_some()
    }

    fn origin(&self) -> Option<&str> {
        self.origin.as_deref().map(|origin| origin.trim_end_matches('/'))
    }

    fn matches(&self, path: &str) -> bool {
        glob(&self.path, path) && !self.except.iter().flatten().any(|pattern| glob(pattern, path))
    }

    fn check(&self) -> Result<(), String> {
        if self.is_private() && self.except.is_some() {
            return Err("A private route cannot have except. Make only the private paths match.".into());
        }
        if let Some(typo) = typos::typo(&self.path).filter(|_| self.is_private()) {
            return Err(format!("It is private, and its path {typo}"));
        }
        self.origin.as_deref().map_or(Ok(()), check_origin)?;
        self.except.iter().flatten().try_for_each(|path| check_path(path))?;
        for (name, value) in self.headers.iter().flatten() {
            let given = name;
            let name = header_name(name)?;
            if FRAMING.contains(&name.as_str()) || given.len() != name.len() {
                return Err(format!("A route cannot set the header {:?}.", given.to_ascii_lowercase()));
            }
            if value.trim().is_empty() || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
                return Err(format!("The header {name} must have a value in printable ASCII."));
            }
        }
        self.check_flag()
    }
}

/// Refuses a path that no request could have. A private route that never matched would leave its content open.
pub fn check_path(path: &str) -> Result<(), String> {
    if path::normalise(path) != path || path.contains(['?', '#']) {
        return Err(format!(
            "{path:?} would match nothing. Write a path that starts with /, not percent-encoded, with no query and \
             no empty or dot segment."
        ));
    }
    Ok(())
}

impl Routes {
    pub fn options(&self, path: &str) -> RouteOptions<'_> {
        self.matching(path).fold(RouteOptions::default(), |options, route| RouteOptions {
            versioned: route.versioned.as_deref().or(options.versioned),
            origin: route.origin().or(options.origin),
            lifetime: Lifetime {
                ttl: route.ttl.or(options.lifetime.ttl),
                stale: route.stale.or(options.lifetime.stale),
            },
            bypass: route.bypass.unwrap_or(options.bypass),
            strict: route.strict.unwrap_or(options.strict),
        })
    }

    /// The name of each versioned value that a route serves.
    pub fn versioned_names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|route| route.versioned.as_deref())
    }

    /// The path and the origin of each route that has an origin.
    pub fn origins(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|route| Some((route.path.as_str(), route.origin()?)))
    }

    /// Whether a page from a route's origin may be cached. A later route can turn an earlier one's `bypass` off.
    pub(super) fn may_cache(&self) -> bool {
        let mut from_first_origin = self.0.iter().skip_while(|route| route.origin.is_none());
        from_first_origin.any(|route| route.bypass.map_or(route.origin.is_some(), |bypass| !bypass))
    }

    /// Whether a matching route's `ignore_cookies` covers this cookie.
    pub fn ignores_cookie(&self, path: &str, name: &str) -> bool {
        self.matching(path).flat_map(|route| route.ignore_cookies.iter().flatten()).any(|pattern| glob(pattern, name))
    }

    /// The headers that matching routes set, in order, so that a later one replaces an earlier one.
    pub fn headers(&self, path: &str) -> impl Iterator<Item = (&String, &String)> {
        self.matching(path).flat_map(|route| route.headers.iter().flatten())
    }

    /// The positions of the routes that set them.
    pub fn with_headers(&self, path: &str) -> impl Iterator<Item = usize> {
        let routes = self.0.iter().enumerate();
        routes.filter_map(move |(position, route)| (route.headers.is_some() && route.matches(path)).then_some(position))
    }

    fn matching(&self, path: &str) -> impl Iterator<Item = &Route> {
        self.0.iter().filter(move |route| route.matches(path))
    }

    /// A sentence for each path that cannot be what was meant.
    pub(super) fn typos(&self) -> Vec<String> {
        let paths = self.0.iter().flat_map(|route| route.except.iter().flatten().chain([&route.path]));
        paths.filter_map(|path| Some(format!("The route path {path:?} {}", typos::typo(path)?))).collect()
    }

    /// Refuses routes that someone has sent, and that cannot work. Stored ones are not checked.
    pub fn check(&self) -> Result<(), String> {
        if self.0.len() > MOST_ROUTES {
            return Err(format!("There are {} routes, and the limit is {MOST_ROUTES}.", self.0.len()));
        }
        for route @ Route { path, versioned, strict, .. } in &self.0 {
            check_path(path).map_err(|why| format!("The route {why}"))?;
            route.check().map_err(|why| format!("The route {path:?} is not valid. {why}"))?;
            let Some(name) = versioned else { continue };
            keys::check_name(name)?;
            if *strict == Some(true) || self.options(path).strict {
                return Err(format!("The route {path:?} is both versioned and strict. Publish it as a file instead."));
            }
        }
        Ok(())
    }
}
