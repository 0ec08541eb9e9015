//! Warns of a release that gives other bytes to a file that `immutable_assets` has told browsers to keep.

use crate::sample::Sample;
use crate::store::{Tx, tables};
use crate::sync::index;
use newsstand_http::headers::Headers;
use newsstand_http::media;
use newsstand_model::error::Result;
use newsstand_model::format::file::File;
use newsstand_model::format::rules::{SourceRules, is_under};
use newsstand_model::format::settings::Settings;
use newsstand_model::format::table::{Difference, Table};
use std::rc::Rc;

/// The hashed assets that a release changes in place.
pub struct Overwrites<'a> {
    tx: &'a Tx<'a>,
    settings: Rc<Settings>,
    dropped: Table,
    /// The live `_headers`: the site's, under the empty prefix, and each source's. They are read on first use.
    rules: Option<Vec<SourceRules>>,
    paths: Sample,
}

impl<'a> Overwrites<'a> {
    pub fn new(tx: &'a Tx<'a>) -> Result<Self> {
        Ok(Self { tx, settings: tx.settings()?, dropped: tables::dropped(tx)?, rules: None, paths: Sample::default() })
    }

    pub fn note(&mut self, Difference { path, before, after }: &Difference) -> Result<()> {
        let Some(after) = after.filter(|_| self.settings.immutable_assets && media::is_hashed_asset(path)) else {
            return Ok(());
        };
        // Browsers still hold an asset that an earlier release removed.
        let held = match before {
            Some(before) => Some(*before).filter(|before| before.expires.is_none()),
            None => self.dropped.get(path, self.tx)?,
        };
        if held.is_some_and(|File { sha256, .. }| sha256 != after.sha256) && !self.has_own_caching(path)? {
            self.paths.add(path);
        }
        Ok(())
    }

    /// Whether a route or a rule has decided the path's `Cache-Control` instead.
    fn has_own_caching(&mut self, path: &str) -> Result<bool> {
        if self.rules.is_none() {
            let live = index::live_rules(self.tx)?;
            let site = SourceRules { headers: live.site_rules(self.tx)?.1, ..SourceRules::default() };
            self.rules = Some([vec![site], live.source_rules(self.tx)?].concat());
        }
        let mut headers = Headers::default();
        for rules in self.rules.iter().flatten().filter(|rules| is_under(path, &rules.prefix)) {
            rules.headers.apply("", path, &mut headers.0);
        }
        let routes = &self.settings.routes;
        Ok(headers.has("cache-control")
            || routes.headers(path).any(|(name, _)| name.eq_ignore_ascii_case("cache-control"))
            || routes.options(path).strict
            || !routes.demands(&[path], Vec::new).is_empty())
    }

    pub fn warning(self) -> Option<String> {
        (!self.paths.is_empty()).then(|| {
            format!(
                "This changes {} in place, but immutable_assets lets browsers keep the old bytes for a year. Give changed \
                 content a new name, or set its Cache-Control in _headers.",
                self.paths
            )
        })
    }
}
