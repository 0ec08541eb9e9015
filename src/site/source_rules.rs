//! How far a source's own `_redirects` and `_headers` reach: to the public paths under its prefix, apart from those
//! under another source's longer prefix, another source's files and versioned values.

use super::resolve::{Answer, Router};
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::{Content, Redirect};
use newsstand_model::format::routes::file_aliases;
use newsstand_model::format::rules::SourceRules;
use newsstand_model::ports::Incoming;

impl<'a, R: Incoming> Router<'a, '_, R> {
    /// What a source's own `_redirects` says of the request. A rule that would reach too far is passed over.
    pub(super) fn source_redirect(&self, content: &Content) -> Option<Redirect> {
        let path = self.visit.path;
        let redirect = self.index.source_rules_at(path).find_map(|rules| {
            let redirect = self.redirect(&rules.redirects, content)?;
            let may_serve = match &redirect {
                Redirect::To { .. } => true,
                Redirect::Rewrite { path: target, .. } | Redirect::Missing { page: target, .. } => {
                    self.reaches(rules, target)
                }
            };
            (may_serve && self.reaches(rules, path)).then_some(redirect)
        });
        redirect.filter(|_| !self.index.redirects.redirects_host(self.visit.url, path))
    }

    /// The `_headers` of the source that the answer belongs to. Access decides later whether it is private.
    pub(super) fn source_headers(&self, answer: &Answer) -> Option<&'a HeaderRules> {
        let mut candidates = self.index.source_rules_at(self.visit.path);
        let owner = candidates.find(|rules| match answer {
            Answer::File(file) | Answer::NotFound(_, Some(file)) => self.owns(rules, file),
            Answer::Redirect { .. } | Answer::NotFound(_, None) => self.reaches(rules, self.visit.path),
            Answer::Versioned(_) | Answer::Origin(_) => false,
        });
        owner.map(|rules| &rules.headers)
    }

    fn reaches(&self, rules: &SourceRules, path: &str) -> bool {
        let settings = &self.index.settings;
        let file = self.file(path);
        let file = file.as_deref().unwrap_or(path);
        let aliases = || [file_aliases(file, settings.html_handling), self.visit.other_forms(file)].concat();
        self.owns(rules, path)
            && self.owns(rules, file)
            && settings.routes.options(path).versioned.is_none()
            && settings.routes.demands(&[path, file], aliases).is_empty()
    }

    /// Whether the path is in the source's folder, and no other source has a file there.
    fn owns(&self, rules: &SourceRules, path: &str) -> bool {
        self.index.source_rules_at(path).any(|other| other.source == rules.source)
            && (self.source_of)(path).is_none_or(|source| source == rules.source)
    }
}
