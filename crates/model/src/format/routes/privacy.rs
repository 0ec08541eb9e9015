//! Which paths the routes make private. Every spelling that could reach some content is judged, and it fails closed.

use super::{Route, Routes};
use crate::format::keys::{self, Digest};
use crate::format::session::Claims;
use newsstand_http::html::HtmlHandling;
use newsstand_http::path;
use newsstand_http::pattern::glob;

/// What a private path requires: a session, with these claims if any.
pub type Demand<'a> = Option<&'a Claims>;

impl Route {
    /// Whether some path could match both. It errs toward yes.
    fn overlaps(&self, pattern: &str) -> bool {
        let stem = |pattern: &str| fold(pattern.split('*').next().unwrap_or_default());
        let (own, other) = (stem(&self.path), stem(pattern));
        match (self.path.contains('*'), pattern.contains('*')) {
            (true, true) => own.starts_with(&other) || other.starts_with(&own),
            (_, false) => glob(&fold(&self.path), &other),
            (false, true) => glob(&fold(pattern), &own),
        }
    }
}

impl Routes {
    pub fn any_private(&self) -> bool {
        self.0.iter().any(Route::is_private)
    }

    /// Each value that some route requires of a claim.
    pub fn required(&self, claim: &str) -> impl Iterator<Item = &serde_json::Value> {
        self.0.iter().filter_map(move |route| route.require.as_ref()?.get(claim))
    }

    /// The private routes alone, with no field that does not bear on access.
    pub fn private_only(&self) -> Self {
        let bare = |route: &Route| Route {
            path: route.path.clone(),
            private: Some(true),
            require: route.require.clone(),
            ..Route::default()
        };
        Self(self.0.iter().filter(|route| route.is_private()).map(bare).collect())
    }

    /// Everything that a visitor must meet: empty if the content is public. `paths` are the names that the
    /// content was reached by and has, and each is judged alone, so that a lax one cannot excuse another.
    /// `aliases` are other spellings that would reach it.
    pub fn demands(&self, paths: &[&str], aliases: impl FnOnce() -> Vec<String>) -> Vec<Demand<'_>> {
        if !self.any_private() {
            return Vec::new();
        }
        let aliases = aliases();
        let spellings = paths.iter().copied().chain(aliases.iter().map(String::as_str));
        let folded: Vec<_> = spellings.map(fold).collect();
        let loosely = self.demand(&|pattern| {
            let pattern = fold(pattern);
            folded.iter().any(|path| glob(&pattern, path))
        });
        paths.iter().filter_map(|path| self.demand(&|pattern| glob(pattern, path))).chain(loosely).collect()
    }

    fn demand(&self, matches: &dyn Fn(&str) -> bool) -> Option<Demand<'_>> {
        let private = self.0.iter().filter(|route| route.is_private() && matches(&route.path));
        private.fold(None, |demand, route| Some(route.require.as_ref().or(demand.flatten())))
    }

    /// A digest of the private routes that a versioned name is served under, if there are any.
    pub fn guard(&self, name: &str) -> Option<String> {
        let served = self.0.iter().filter(|route| route.versioned.as_deref() == Some(name));
        let homepage = (name == keys::HOMEPAGE).then_some("/");
        let paths: Vec<_> = served.map(|route| route.path.as_str()).chain(homepage).collect();
        let private = self.0.iter().filter(|route| route.is_private() && paths.iter().any(|path| route.overlaps(path)));
        let rules: Vec<_> = private.map(|route| (&route.path, &route.require)).collect();
        (!rules.is_empty()).then(|| Digest::of(crate::json::write(&(paths, rules))).short(8))
    }
}

/// A path as the most forgiving server would read it: any case, `\` for `/`, and `;parameters` ignored.
pub fn fold(path: &str) -> String {
    let segments = path.split(['/', '\\']).map(|segment| segment.split(';').next().unwrap_or_default());
    path::tidy(&segments.collect::<Vec<_>>().join("/")).to_ascii_lowercase()
}

/// Whether some server could find a `..` segment in this decoded path. Servers disagree on where that leads.
pub fn may_climb(path: &str) -> bool {
    let again = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    again.split(['/', '\\']).any(|segment| segment.split(';').next() == Some(".."))
}

/// The other paths at which an HTML file is served.
pub fn file_aliases(path: &str, handling: HtmlHandling) -> Vec<String> {
    match (path.strip_suffix("/index.html"), path.strip_suffix(".html")) {
        (Some(""), _) => vec!["/".into()],
        (Some(folder), _) => vec![folder.into(), format!("{folder}/")],
        (_, Some(stem)) if handling == HtmlHandling::ForceTrailingSlash => vec![stem.into(), format!("{stem}/")],
        (_, Some(stem)) => vec![stem.into()],
        _ => Vec::new(),
    }
}

/// The other paths that an origin may take for this one.
pub fn origin_aliases(path: &str) -> Vec<String> {
    let bare = path.strip_suffix("/index.html").or(path.strip_suffix(".html")).unwrap_or(path).trim_end_matches('/');
    vec![bare.into(), format!("{bare}/"), path::normalise(path).into()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::routes::Lifetime;

    fn routes() -> Routes {
        crate::json::read(
            r#"[{"path": "/m/*", "private": true, "require": {"tier": "gold"}, "ttl": 1, "stale": 2},
                {"path": "/m/free/*", "private": false, "require": {}, "ttl": 3},
                {"path": "/m/report", "versioned": "report"}]"#,
        )
        .unwrap()
    }

    fn needs_gold(path: &str) -> Option<bool> {
        let routes = routes();
        let demands = routes.demands(&[path], || origin_aliases(path));
        demands.iter().map(|claims| claims.is_some_and(|claims| !claims.is_empty())).max()
    }

    #[test]
    fn later_fields_win_but_private_stays() {
        let Lifetime { ttl, stale } = routes().options("/m/free/a").lifetime;
        assert_eq!((ttl, stale, needs_gold("/m/free/"), needs_gold("/open")), (Some(3), Some(2), Some(false), None));
    }

    #[test]
    fn no_spelling_escapes_a_private_route_or_borrows_a_laxer_one() {
        for path in ["/m", "/M/a", "/m;x/a", "/m\\a", "/x/..;/m/a", "/%6d/a", "/m/FREE/a", "/m/free/..;/a"] {
            assert_eq!(needs_gold(path), Some(true), "{path}");
        }
    }

    #[test]
    fn a_hidden_dot_segment_is_found() {
        assert_eq!(
            ["/M/../a", "/m/..;/a", "/m\\..\\a", "/m/%2e%2e/a", "/m/..a/b.."].map(may_climb),
            [true, true, true, true, false]
        );
    }

    #[test]
    fn only_a_name_under_a_private_route_has_a_guard() {
        assert!(routes().guard("report").is_some());
        assert_eq!(routes().guard(keys::HOMEPAGE), None);
    }
}
