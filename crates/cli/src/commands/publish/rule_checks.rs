//! Tries a folder's `_redirects` and `_headers` on the folder's own files, with the code that the Worker runs.

use crate::client::upload::Files;
use crate::output::report::count;
use newsstand_http::header_rules::HeaderRules;
use newsstand_http::html::{HtmlHandling, Resolved};
use newsstand_http::media::is_asset;
use newsstand_http::path::normalise;
use newsstand_http::redirects::{Conditions, Content, Redirect, Redirects};
use newsstand_http::url::Url;
use newsstand_model::format::rules::{RulesFile, is_under};
use std::collections::HashSet;

/// Browsers give up after this many redirects.
const MOST_HOPS: usize = 20;
/// The addresses of a loop that a warning shows.
const SHOWN_HOPS: usize = 4;

/// A folder as the Worker would serve it.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub files: &'a Files,
    /// The site's address, for the rules that name a host.
    pub url: Url<'a>,
    /// The rules apply only under this. It is empty for the root.
    pub prefix: &'a str,
    pub html: HtmlHandling,
}

/// The answer to one request.
enum Answer {
    File(String),
    /// To a path on this site.
    Redirect(String),
    /// Another site, the origin, or nothing.
    Other,
}

impl Trial<'_> {
    /// A warning if a visitor would be redirected for ever.
    pub fn find_loop(&self, rules: &Redirects) -> Option<String> {
        // Every loop passes through some rule's destination. A `:placeholder` in one stands for any text.
        let destinations = rules.destinations().filter_map(|to| self.local_path(to));
        let anyone = Conditions::default();
        let for_anyone = self.served().map(|file| self.address(file)).chain(destinations).map(|start| (&anyone, start));
        let for_some = rules.conditional().filter_map(|(reader, to)| Some((reader, self.local_path(to)?)));
        let trail = for_anyone.chain(for_some).find_map(|(reader, start)| {
            let next = |path: &String| match self.answer_for(reader, rules, path) {
                Answer::Redirect(to) => Some(to),
                Answer::File(_) | Answer::Other => None,
            };
            let trail: Vec<_> = std::iter::successors(Some(start), next).take(MOST_HOPS + 2).collect();
            (trail.len() > MOST_HOPS + 1).then_some(trail)
        })?;
        Some(format!(
            "The rules in _redirects loop, so a browser gives up: {} and so on. A rule applies even where a file \
             exists, and again after each redirect.",
            trail[..SHOWN_HOPS].join(" -> ")
        ))
    }

    /// A warning if the rules answer for most of the files, or put a page in the place of an asset. A redirect from a few
    /// files that are still there is most often meant.
    pub fn find_hidden(&self, rules: &Redirects) -> Option<String> {
        // A file that another address serves is not hidden.
        let mut reached = HashSet::new();
        let mut hidden = Vec::new();
        let mut replaced_asset = None;
        for file in self.served() {
            let address = self.address(file);
            match self.answer(rules, &address) {
                Answer::File(served) if served == file => continue,
                Answer::File(served) => {
                    if replaced_asset.is_none() && is_asset(file) && served.ends_with(".html") {
                        replaced_asset = Some(format!("{file} with the page {served}"));
                    }
                    reached.insert(served);
                }
                Answer::Redirect(_) | Answer::Other => {}
            }
            // A rewrite into a folder, as for a host, serves its files at addresses without that folder.
            let mut shorter = address.match_indices('/').skip(1).map(|(at, _)| &address[at..]);
            if shorter.any(|path| matches!(self.answer(rules, path), Answer::File(served) if served == file)) {
                continue;
            }
            hidden.push(file);
        }
        hidden.retain(|file| !reached.contains(*file));
        let total = self.served().count();
        let remedy = "A rule applies even where a file exists, which on Netlify it does not. For an app's catch-all, \
                      remove the rule and set not_found_handling to single-page-application.";
        if let Some(replaced) = replaced_asset {
            return Some(format!("The rules in _redirects answer {replaced}. {remedy}"));
        }
        let first = hidden.first().filter(|_| hidden.len() > total / 2)?;
        let number = if hidden.len() == total { "all".into() } else { hidden.len().to_string() };
        Some(format!(
            "The rules in _redirects hide {number} of the {}, such as {first}. {remedy}",
            count(total, "file")
        ))
    }

    /// A warning if a file gets other headers here than on Pages, which applies the rules in the order of `text`.
    pub fn find_reordered(&self, text: &str) -> Option<String> {
        let here = HeaderRules::parse(text).ok()?;
        let on_pages = here.in_order_of(text);
        if on_pages == here {
            return None;
        }
        self.served().map(|file| self.address(file)).find_map(|path| {
            let [here, on_pages] = [&here, &on_pages].map(|rules| {
                let mut headers = Vec::new();
                rules.apply(self.url.host, &path, &mut headers);
                // Each cookie is a header of its own, and their order means nothing.
                headers.sort();
                headers
            });
            let only_here = here.iter().find(|header| !on_pages.contains(header));
            let (name, _) = only_here.or_else(|| on_pages.iter().find(|header| !here.contains(header)))?;
            let [here, on_pages] = [&here, &on_pages].map(|headers| {
                headers
                    .iter()
                    .find(|(other, _)| other == name)
                    .map_or("not set".into(), |(_, value)| format!("{value:?}"))
            });
            Some(format!(
                "The rules in _headers apply in the order of their patterns, as on Static Assets. So {name} is {here} \
                 for {path}, where Pages, which goes by the file's order, has it {on_pages}."
            ))
        })
    }

    /// The files that a visitor is meant to get.
    fn served(&self) -> impl Iterator<Item = &str> {
        let prefix = Some(self.prefix).filter(|prefix| !prefix.is_empty());
        self.files.paths().filter(move |path| RulesFile::at(path, prefix).is_none())
    }

    /// Where a file is served if no rule applies.
    fn address(&self, file: &str) -> String {
        match self.html.resolve(file, &|path| self.files.has(path)) {
            Some(Resolved::Redirect(address)) => address,
            _ => file.into(),
        }
    }

    fn answer(&self, rules: &Redirects, path: &str) -> Answer {
        self.answer_for(&Conditions::default(), rules, path)
    }

    /// The answer to a reader who meets these conditions.
    fn answer_for(&self, reader: &Conditions, rules: &Redirects, path: &str) -> Answer {
        if !self.prefix.is_empty() && !is_under(path, self.prefix) {
            return Answer::Other;
        }
        let resolve = |path: &str| self.html.resolve(path, &|file| self.files.has(file));
        let content = Content { html: self.html, has_origin: false, is_published: &|| resolve(path).is_some() };
        let (language, country) = reader.example();
        let mut meets = |conditions: &Conditions, _: &Redirect| conditions.are_met(language, country);
        let resolved = match rules.find_for(self.url, path, &content, &mut meets) {
            None => resolve(path),
            // The redirect to a page's address stays outside the folder that a host is served from.
            Some(Redirect::Rewrite { path, by_host: true }) => {
                self.html.file(&path, &|file| self.files.has(file)).map(Resolved::File)
            }
            Some(Redirect::Rewrite { path, .. }) => resolve(&path),
            Some(Redirect::To { location, .. }) => self.local_path(&location).map(Resolved::Redirect),
            Some(Redirect::Missing { .. }) => None,
        };
        match resolved {
            Some(Resolved::File(file)) => Answer::File(file),
            Some(Resolved::Redirect(to)) => Answer::Redirect(to),
            None => Answer::Other,
        }
    }

    /// The path of a destination, unless it is on another site.
    fn local_path(&self, location: &str) -> Option<String> {
        let path = match Url::split(location) {
            Some(url) => Some(url.path).filter(|_| url.origin.eq_ignore_ascii_case(self.url.origin))?,
            None => location.split(['?', '#']).next().filter(|path| !path.starts_with("//"))?,
        };
        Some(normalise(path).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::upload::{Details, Place, Upload};
    use newsstand_model::format::keys::Digest;

    const SITE: &str = "/index.html /about.html /app.html /en/index.html /assets/app.js /_redirects";

    fn with_trial<T>(paths: &str, prefix: &str, check: impl FnOnce(Trial) -> T) -> T {
        let details = Details::plain(Place::File("unread".into()));
        let upload =
            |path: &str| Upload { path: path.into(), sha256: Digest::of(""), size: 0, details: details.clone() };
        let files = paths.split(' ').map(upload).collect();
        let url = Url::split("https://example.com").unwrap();
        check(Trial { files: &files, url, prefix, html: HtmlHandling::default() })
    }

    /// The first sentence of a warning, without the words that all of its kind begin with.
    fn gist(warning: Option<String>, start: &str) -> String {
        let rest = warning.as_deref().map_or("", |warning| warning.strip_prefix(start).unwrap());
        rest.split(". ").next().unwrap().into()
    }

    fn looping(paths: &str, prefix: &str, rules: &str) -> String {
        let warning = with_trial(paths, prefix, |trial| trial.find_loop(&Redirects::parse(rules).unwrap()));
        gist(warning, "The rules in _redirects loop, so a browser gives up: ").replace(" and so on", "")
    }

    #[test]
    fn a_loop_is_shown_however_it_is_made() {
        for (rules, trail) in [
            ("/* /en/:splat 301", "/about -> /en/about -> /en/en/about -> /en/en/en/about"),
            ("/a /b\n/b /a", "/b -> /a -> /b -> /a"),
            ("/en/ /en 301", "/en/ -> /en -> /en/ -> /en"),
            ("/* /app.html 200", "/about -> /app -> /app -> /app"),
            (
                "/x/* https://example.com/x/y/:splat",
                "/x/y/:splat -> /x/y/y/:splat -> /x/y/y/y/:splat -> /x/y/y/y/y/:splat",
            ),
            ("/ /en/ 302\n/old /about\n/older /old", ""),
            ("/* https://other.example/:splat", ""),
            ("https://www.example.com/* https://example.com/:splat 301", ""),
            ("/* /index.html 200", ""),
            ("/* /nl/:splat 302 Language=nl", "/nl/:splat -> /nl/nl/:splat -> /nl/nl/nl/:splat -> /nl/nl/nl/nl/:splat"),
            ("/nl/* /nl/:splat 200\n/* /nl/:splat 302 Language=nl", ""),
            ("/a /b 302 Country=nz\n/b /a 302 Country=gb", ""),
        ] {
            assert_eq!(looping(SITE, "", rules), trail, "{rules}");
        }
    }

    #[test]
    fn a_sources_rules_loop_only_under_its_prefix() {
        assert_eq!(looping("/blog/a.html /blog/_redirects", "/blog", "/* /en/:splat"), "");
        let trail = looping("/blog/a.html /blog/_redirects", "/blog", "/blog/* /blog/en/:splat");
        assert_eq!(trail, "/blog/a -> /blog/en/a -> /blog/en/en/a -> /blog/en/en/en/a");
    }

    #[test]
    fn rules_that_hide_most_files_or_answer_for_an_asset_are_named() {
        let hidden = |paths, rules| {
            let warning = with_trial(paths, "", |trial| trial.find_hidden(&Redirects::parse(rules).unwrap()));
            gist(warning, "The rules in _redirects ")
        };
        for (rules, expected) in [
            ("/* / 200", "answer /assets/app.js with the page /index.html"),
            ("/assets/* /app 200", "answer /assets/app.js with the page /app.html"),
            ("/* https://other.example/:splat", "hide all of the 5 files, such as /about.html"),
            ("/:page /en/ 302\n/ /en/", "hide 3 of the 5 files, such as /about.html"),
            ("/* /index.html 404!", "hide all of the 5 files, such as /about.html"),
            ("/* /index.html 404", ""),
            ("/about /en/ 301\n/app/* /app 200", ""),
        ] {
            assert_eq!(hidden(SITE, rules), expected, "{rules}");
        }
        assert_eq!(hidden("/v2/a.html /v2/b.html", "https://example.com/* /v2/:splat 200"), "");
    }

    #[test]
    fn headers_are_warned_of_only_where_their_order_changes_them() {
        let reordered = |text| with_trial(SITE, "", |trial| trial.find_reordered(text));
        let warning = reordered("/assets/*\n  ! X-Frame-Options\n/*\n  X-Frame-Options: DENY").unwrap();
        let ending = "So x-frame-options is not set for /assets/app.js, where Pages, which goes by the file's order, \
                      has it \"DENY\".";
        assert!(warning.ends_with(ending), "{warning}");
        assert_eq!(reordered("/*\n  X-Frame-Options: DENY\n/assets/*\n  ! X-Frame-Options"), None);
        assert_eq!(reordered("/assets/*\n  Cache-Control: max-age=60\n/*\n  X-Frame-Options: DENY"), None);
    }
}
