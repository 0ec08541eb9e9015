//! Flag routes: a route names a flag, and the flag's variant picks a rewrite, a status or a redirect.

use super::{Route, Routes, check_path};
#[cfg(feature = "schema")]
use crate::constraints::*;
use newsstand_http::path;
use newsstand_http::url::{Url, is_local};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// What a route does for one variant of its flag.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("if" = given("rewrite"), "then" = absent("redirect"))))]
#[cfg_attr(feature = "schema", schemars(extend("else" = { "allOf": [given("redirect"), absent("status")] })))]
pub struct Variant {
    /// The path to serve in place of the one asked for, in normal form.
    #[cfg_attr(feature = "schema", schemars(pattern(ROUTE_PATH), extend("not" = { "type": "string", "pattern": NOT_A_REWRITE })))]
    pub rewrite: Option<String>,
    /// The status to serve it with: 200, or from 400 to 599.
    #[cfg_attr(feature = "schema", schemars(range(max = 599), extend("anyOf" = [{ "const": 200 }, { "minimum": 400 }])))]
    pub status: Option<u16>,
    /// A percent-encoded URL or path.
    #[cfg_attr(feature = "schema", schemars(pattern(LOCATION)))]
    pub redirect: Option<String>,
}

/// A flag, and what a route does for each variant that it lists.
pub type FlagRoute<'a> = (&'a str, &'a BTreeMap<String, Variant>);

impl Variant {
    /// The status that replaces 200, if any.
    pub fn status(&self) -> Option<u16> {
        self.status.filter(|status| *status != 200)
    }

    /// Where to redirect a request for `url`, whose path in normal form is `path`. The query is kept unless the
    /// destination has its own. A request for the destination itself is not redirected.
    pub fn location(&self, url: Url, path: &str) -> Option<String> {
        let redirect = self.redirect.as_deref()?;
        let (to, fragment) = redirect.split_at_checked(redirect.find('#').unwrap_or(redirect.len()))?;
        let own_path = match Url::split(to) {
            Some(to) => to.host.eq_ignore_ascii_case(url.host).then_some(to.path),
            None => to.split('?').next(),
        };
        if own_path.is_some_and(|own| path::normalise(own) == path) {
            return None;
        }
        Some(if to.contains('?') || url.query.is_empty() {
            redirect.into()
        } else {
            [to, "?", url.query, fragment].concat()
        })
    }

    fn check(&self) -> Result<(), String> {
        match (&self.rewrite, &self.redirect, self.status) {
            (Some(rewrite), None, None | Some(200 | 400..=599)) => {
                if rewrite.contains(['*', '\\'])
                    || rewrite.contains(char::is_control)
                    || path::api_route(rewrite).is_some()
                {
                    return Err("rewrite must be one path of the site, with no * and outside /_newsstand/.".into());
                }
                check_path(rewrite)
            }
            (Some(_), None, _) => Err("status must be 200, or from 400 to 599.".into()),
            (None, Some(to), None) => {
                let is_valid =
                    to.bytes().all(|byte| byte.is_ascii_graphic()) && (is_local(to) || Url::split(to).is_some());
                is_valid
                    .then_some(())
                    .ok_or("redirect must be a percent-encoded URL, or a path that starts with /.".into())
            }
            _ => Err("Give either rewrite, with an optional status, or redirect.".into()),
        }
    }
}

impl Route {
    pub(super) fn flag_route(&self) -> Option<FlagRoute<'_>> {
        self.flag.as_deref().zip(self.variants.as_ref())
    }

    pub(super) fn check_flag(&self) -> Result<(), String> {
        match self.flag_route() {
            Some((flag, variants)) if !flag.is_empty() && !variants.is_empty() => variants
                .iter()
                .try_for_each(|(name, variant)| variant.check().map_err(|why| format!("Variant {name:?}: {why}"))),
            None if self.flag.is_none() && self.variants.is_none() => Ok(()),
            _ => Err("A flag route needs both flag and at least one of its variants.".into()),
        }
    }
}

impl Routes {
    /// The variants of a flag that any route lists.
    pub fn listed_variants(&self, flag: &str) -> BTreeSet<&str> {
        let routes = self.0.iter().filter_map(Route::flag_route).filter(|(own, _)| *own == flag);
        routes.flat_map(|(_, variants)| variants.keys().map(String::as_str)).collect()
    }

    /// The flag routes that match `path`, last first, which is the order in which they are tried.
    pub fn flags(&self, path: &str) -> impl Iterator<Item = FlagRoute<'_>> {
        self.0.iter().rev().filter_map(move |route| route.flag_route().filter(|_| route.matches(path)))
    }
}
