//! The `routes` setting. Every route that matches applies, later fields over earlier ones, and nothing turns
//! `private` off.

mod privacy;

pub use privacy::{Demand, file_aliases, may_climb, origin_aliases};

use super::keys;
use super::session::Claims;
use crate::web::path::{self, glob};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_ROUTES: usize = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Routes(Vec<Route>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Route {
    path: String,
    versioned: Option<String>,
    ttl: Option<u32>,
    stale: Option<u32>,
    bypass: Option<bool>,
    strict: Option<bool>,
    private: Option<bool>,
    require: Option<Claims>,
    ignore_cookies: Option<Vec<String>>,
    headers: Option<BTreeMap<String, String>>,
}

/// What the routes say about one path, access aside.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rule<'a> {
    pub versioned: Option<&'a str>,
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
}

impl Routes {
    pub fn rule(&self, path: &str) -> Rule<'_> {
        self.matching(path).fold(Rule::default(), |rule, route| Rule {
            versioned: route.versioned.as_deref().or(rule.versioned),
            lifetime: Lifetime { ttl: route.ttl.or(rule.lifetime.ttl), stale: route.stale.or(rule.lifetime.stale) },
            bypass: route.bypass.unwrap_or(rule.bypass),
            strict: route.strict.unwrap_or(rule.strict),
        })
    }

    /// Whether a matching route's `ignore_cookies` covers this cookie.
    pub fn ignores_cookie(&self, path: &str, name: &str) -> bool {
        self.matching(path).flat_map(|route| route.ignore_cookies.iter().flatten()).any(|pattern| glob(pattern, name))
    }

    /// The headers that matching routes set, in order, so that a later one replaces an earlier one.
    pub fn headers(&self, path: &str) -> impl Iterator<Item = (&String, &String)> {
        self.matching(path).flat_map(|route| route.headers.iter().flatten())
    }

    fn matching(&self, path: &str) -> impl Iterator<Item = &Route> {
        self.0.iter().filter(move |route| glob(&route.path, path))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.0.len() > MOST_ROUTES {
            return Err(format!("There are {} routes, and the limit is {MOST_ROUTES}.", self.0.len()));
        }
        for Route { path, versioned, strict, .. } in &self.0 {
            // A private route that can never match would leave its content open without a word.
            if path::normalise(path) != *path || path.contains(['?', '#']) {
                return Err(format!(
                    "The route {path:?} would match nothing. Write a path that starts with /, not percent-encoded, \
                     with no query and no empty or dot segment."
                ));
            }
            let Some(name) = versioned else { continue };
            keys::check_name(name)?;
            if *strict == Some(true) || self.rule(path).strict {
                return Err(format!("The route {path:?} is both versioned and strict. Publish it as a file instead."));
            }
        }
        Ok(())
    }
}
