//! `_redirects`, as Cloudflare's Static Assets reads it: the first rule that fits applies.
//! Only the file chooses where a visitor is sent: captured text is escaped for the part of the URL that it fills.

use super::html::HtmlHandling;
use super::path;
use super::rule::{Captures, Pattern, RuleError, placeholder, read_lines, split_before};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};

const STATIC_RULES: usize = 2000;
const DYNAMIC_RULES: usize = 100;

/// What cannot stand in a URL. Escapes that are already there stay.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\');

/// The rules before the first pattern are sorted by path, and the rest are in the file's order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Rule>", into = "Vec<Rule>")]
pub struct Redirects {
    sorted: Vec<Rule>,
    rest: Vec<Rule>,
}

impl From<Vec<Rule>> for Redirects {
    fn from(mut sorted: Vec<Rule>) -> Self {
        let rest = sorted.split_off(sorted.iter().take_while(|rule| rule.from.exact().is_some()).count());
        Self { sorted, rest }
    }
}

impl From<Redirects> for Vec<Rule> {
    fn from(redirects: Redirects) -> Self {
        [redirects.sorted, redirects.rest].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    from: Pattern,
    to: String,
    status: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Redirect {
    /// `location` is encoded, and safe in a header.
    To { status: u16, location: String },
    /// Serve this path, in normal form, in place of the one asked for.
    Rewrite(String),
}

impl Redirects {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        let (mut sorted, mut rest) = (Vec::<Rule>::new(), Vec::new());
        read_lines(text, &mut |line| {
            let rule = Rule::parse(line)?;
            if rest.is_empty() && rule.from.exact().is_some() {
                sorted.insert(sorted.partition_point(|other| other.from.exact() <= rule.from.exact()), rule);
            } else {
                rest.push(rule);
            }
            if sorted.len() > STATIC_RULES || rest.len() > DYNAMIC_RULES {
                return Err(format!(
                    "The limit is {STATIC_RULES} plain rules, and then {DYNAMIC_RULES} rules from the first * or \
                     :placeholder on. Put plain rules first, or remove some."
                ));
            }
            Ok(())
        })?;
        Ok(Self { sorted, rest })
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty() && self.rest.is_empty()
    }

    /// What to do with a request for `path`, in normal form, whose raw query is `query`.
    pub fn find_under(&self, html: HtmlHandling, path: &str, query: &str) -> Option<Redirect> {
        let first = self.sorted.partition_point(|rule| rule.from.exact() < Some(path));
        let exact = self.sorted.get(first..)?.iter().take_while(|rule| rule.from.exact() == Some(path));
        exact.chain(&self.rest).find_map(|rule| {
            let captures = rule.from.captures(path).filter(|_| !rule.loops(html))?;
            rule.follow(&captures, query)
        })
    }
}

/// Splits a destination after its host. The first half is empty for a path on this site.
fn split_site(to: &str) -> (&str, &str) {
    let Some(rest) = to.strip_prefix("https://").or(to.strip_prefix("//")) else { return ("", to) };
    let rest = split_before(rest, &['/', '?', '#']).1;
    (to.strip_suffix(rest).unwrap_or(to), rest)
}

impl Rule {
    fn parse(line: &str) -> Result<Self, String> {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let (from, to, status) = match words[..] {
            [from, to] => (from, to, "302"),
            [from, to, status] => (from, to, status),
            _ => return Err("A rule is a source, a destination and an optional status, as in: /old /new 301".into()),
        };
        let Ok(status @ (200 | 301..=303 | 307 | 308)) = status.parse() else {
            return Err(format!("The status must be 200, 301, 302, 303, 307 or 308, not {status}."));
        };
        if from.starts_with("https://") || from.starts_with("http://") {
            return Err(format!("The source must be a path, not the URL {from}."));
        }
        let (site, _) = split_site(to);
        if site.ends_with('/') || (site.is_empty() && !to.starts_with('/')) {
            return Err(format!("The destination {to} must start with / or with https:// and a host."));
        }
        if status == 200 && !site.is_empty() {
            return Err(format!("A 200 rule serves a path of this site, which {to} is not."));
        }
        let mut holes = site.match_indices(':').filter_map(|(at, _)| placeholder(site.get(at..)?));
        if holes.any(|(_, domain)| !domain.contains('.')) {
            return Err(format!(
                "A placeholder in the host of {to} must be a subdomain, or visitors could pick the host."
            ));
        }
        let from = Pattern::parse(&format!("/{}", from.strip_prefix('/').unwrap_or(from)))?;
        Ok(Self { from, to: utf8_percent_encode(to, UNSAFE).to_string(), status })
    }

    /// Whether the rule would bring a visitor back to itself. Many sites carry `/* /index.html 200` from another
    /// host, and Cloudflare passes over it.
    fn loops(&self, html: HtmlHandling) -> bool {
        let from = self.from.source();
        let to_index = self.to.starts_with('/') && (self.to.ends_with("/index") || self.to.ends_with("/index.html"));
        (to_index && (from.ends_with("/*") || (from.ends_with('/') && html != HtmlHandling::None)))
            || (self.status != 200 && self.to.starts_with('/') && self.from.exact() == Some(&path::normalise(&self.to)))
    }

    fn follow(&self, captures: &Captures, query: &str) -> Option<Redirect> {
        let (site, rest) = split_site(&self.to);
        let (rest, fragment) = split_before(rest, &['#']);
        let (target, own_query) = split_before(rest, &['?']);
        let target = captures.fill(target, &path::encode);
        if self.status == 200 {
            return Some(Redirect::Rewrite(path::normalise(&target).into_owned()));
        }
        let is_label = |text: &str| text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        // A space stands for text that cannot be a subdomain: `to` has none of its own.
        let mut location = captures.fill(site, &|text| if is_label(text) { text } else { " " }.into());
        if location.contains(' ') {
            return None;
        }
        // Tidying is what keeps `/:splat` from becoming `//host`.
        location += &if site.is_empty() || target.is_empty() { path::tidy(&target) } else { target };
        let own_query = captures.fill(own_query, &|text| path::encode(text).replace('&', "%26").replace('+', "%2B"));
        if own_query.len() > 1 {
            location += &own_query;
        } else if !query.is_empty() {
            location.push('?');
            location.extend(utf8_percent_encode(query, UNSAFE));
        }
        location += &captures.fill(fragment, &path::encode);
        Some(Redirect::To { status: self.status, location })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(rules: &str, url: &str) -> String {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        match Redirects::parse(rules).unwrap().find_under(HtmlHandling::default(), &path::normalise(path), query) {
            Some(Redirect::To { status, location }) => format!("{status} {location}"),
            Some(Redirect::Rewrite(path)) => format!("200 {path}"),
            None => "none".into(),
        }
    }

    #[test]
    fn the_first_line_that_fits_applies() {
        let rules = "\u{feff}# moved\r\n/z\t/1 301 # why\r\n\r\n/z /2\n/a/* /3/:splat 308\n/a/b /4\nb /5\n/:any /6";
        for (url, expected) in
            [("/z", "301 /1"), ("/a/b", "308 /3/b"), ("/b", "302 /5"), ("/c", "302 /6"), ("/", "none")]
        {
            assert_eq!(follow(rules, url), expected);
        }
    }

    #[test]
    fn the_query_is_kept_unless_the_rule_has_its_own() {
        assert_eq!(follow("/a /é#top", "/a?x=%20"), "302 /%C3%A9?x=%20#top");
        assert_eq!(follow("/a https://b.test?y=2", "/a?x=1"), "302 https://b.test/?y=2");
        assert_eq!(follow("/a/* /b%20c/:splat?y 200", "/a/100%25?x"), "200 /b c/100%");
    }

    #[test]
    fn captured_text_stays_in_its_part_of_the_url() {
        assert_eq!(follow("/go* /:splat", "/go/other.test"), "302 /other.test");
        assert_eq!(follow("/go/* /:splat", "/go/%5Cother.test%0D%0A%3F"), "302 /%5Cother.test%0D%0A%3F");
        assert_eq!(follow("/s/:q /find?q=:q", "/s/a%26b"), "302 /find?q=a%26b");
        assert_eq!(follow("/:lang/* https://:lang.a.test/:splat", "/fr/x"), "302 https://fr.a.test/x");
        assert_eq!(follow("/* https://:splat.a.test/", "/other.test/"), "none");
    }

    #[test]
    fn rules_that_loop_are_passed_over() {
        assert_eq!(follow("/* /index.html 200", "/app.js"), "none");
        assert_eq!(follow("/ /index.html 200", "/"), "none");
        let home = Redirects::parse("/ /index.html 200").unwrap().find_under(HtmlHandling::None, "/", "");
        assert_eq!(home, Some(Redirect::Rewrite("/index.html".into())));
        assert_eq!(follow("/%7Eann /~ann", "/~ann"), "none");
    }

    #[test]
    fn a_bad_line_is_named() {
        let bad = ["/a", "/a /b 301 x", "/a /b 404", "/a b", "https://a.test/ /b", "/a https://b.test 200", "/*/* /b"];
        for line in bad.into_iter().chain(["/* https://a.test:splat", "/a https://", "/a /\0", &"/a".repeat(1001)]) {
            assert_eq!(Redirects::parse(&format!("/ok /fine\n\n{line}")).unwrap_err().line, 3, "{line}");
        }
    }

    #[test]
    fn the_limits_are_cloudflares() {
        let lines = |count, end| (0..count).map(|n| format!("/{n}{end} /to/{n}\n")).collect::<String>();
        let full = lines(2000, "") + &lines(100, "/*");
        assert_eq!(follow(&full, "/1234"), "302 /to/1234");
        assert_eq!(Redirects::parse(&(full + "/one /more")).unwrap_err().line, 2101);
        assert_eq!(Redirects::parse(&lines(2001, "")).unwrap_err().line, 2001);
    }

    #[test]
    fn the_stored_form_is_pinned() {
        let stored = r#"[{"from":"/a%20b","to":"/c","status":301},{"from":"/d/*","to":"/:splat","status":302}]"#;
        let rules = Redirects::parse("/a%20b /c 301\n/d/* /:splat").unwrap();
        assert_eq!(serde_json::to_string(&rules).unwrap(), stored);
        assert_eq!(serde_json::from_str::<Redirects>(stored).unwrap(), rules);
    }
}
