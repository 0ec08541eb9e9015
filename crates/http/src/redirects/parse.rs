//! Reads the text of `_redirects`. A line that cannot be honoured is refused, never skipped.

use super::{Conditions, RedirectRule, Redirects, UNSAFE, split_site};
use crate::pattern::{Pattern, placeholder, split_before};
use crate::rule::{RuleError, read_lines, url_pattern};
use crate::url::Url;
use percent_encoding::utf8_percent_encode;

const PLAIN_RULES: usize = 2000;
const PATTERN_RULES: usize = 100;

impl Redirects {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        let mut sorted = Vec::<RedirectRule>::new();
        let mut rest = Vec::new();
        let mut plain = 0;
        let mut patterns = 0;
        read_lines(text, &mut |line| {
            let rule = parse_rule(line)?;
            let is_plain = rule.is_plain();
            let (count, limit) = if is_plain { (&mut plain, PLAIN_RULES) } else { (&mut patterns, PATTERN_RULES) };
            *count += 1;
            if *count == limit + 1 {
                return Err(format!(
                    "The limit is {PLAIN_RULES} plain rules, and {PATTERN_RULES} with a host, a *, a :placeholder or \
                     a condition. Remove some."
                ));
            } else if *count > limit {
                // The file has been refused already.
            } else if is_plain && rest.is_empty() {
                sorted.insert(sorted.partition_point(|other| other.from.exact() <= rule.from.exact()), rule);
            } else {
                rest.push(rule);
            }
            Ok(())
        })?;
        sorted.append(&mut rest);
        Ok(sorted.into())
    }
}

fn parse_rule(line: &str) -> Result<RedirectRule, String> {
    let mut words = Vec::new();
    let mut conditions = Conditions::default();
    for word in line.split_whitespace().take_while(|word| !word.starts_with('#')) {
        match condition(word).filter(|_| !words.is_empty()) {
            Some((name, values)) => conditions.add(name, values)?,
            None => words.push(word),
        }
    }
    let (from, to, status) = match words[..] {
        [from, to] => (from, to, "302"),
        [from, to, status] if !status.contains('/') => (from, to, status),
        _ => return Err("A rule is a source, a destination and an optional status, as in: /old /new 301".into()),
    };
    let forced = status.strip_suffix('!');
    let Ok(status @ (200 | 301..=303 | 307 | 308 | 404 | 410)) = forced.unwrap_or(status).parse() else {
        return Err(format!("The status must be 200, 301, 302, 303, 307, 308, 404 or 410, not {status}."));
    };
    let from = parse_source(from)?;
    if status == 200 && Url::split(to).is_some() {
        return Err(proxy_refusal(&from, to));
    }
    check_destination(to, status)?;
    from.check_template(to)?;
    let force = forced.is_some() && status >= 400;
    Ok(RedirectRule { from, to: utf8_percent_encode(to, UNSAFE).to_string(), status, force, conditions })
}

/// The name and the values of a word such as `Language=nl`.
fn condition(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.contains('/'))
}

/// Netlify's proxy rule. A file must not be able to send visitors' requests, with their cookies, to another server.
fn proxy_refusal(from: &Pattern, to: &str) -> String {
    let (origin, target) = split_site(to);
    let source = split_site(from.source()).1;
    let fixed = |path| split_before(path, &['*', ':', '?', '#']).0;
    let stem = if fixed(target).is_empty() { "/" } else { fixed(target) };
    let route = if fixed(target) == target { stem.into() } else { [stem, "*"].concat() };
    let mut refusal = format!(
        "A 200 rule cannot proxy to another server. Add a route to the settings instead: \
         {{\"path\": \"{route}\", \"origin\": \"{origin}\", \"bypass\": true}}"
    );
    if route != source {
        let kept = if target.is_empty() { "/" } else { target };
        refusal +=
            &format!(". The origin gets the route's own path, so keep this rule as: {} {kept} 200", from.source());
    }
    refusal
}

fn parse_source(from: &str) -> Result<Pattern, String> {
    match split_site(from) {
        // Lower case would change the name of a placeholder.
        (site, _) if site.starts_with("http") && site.matches(':').count() > 1 => url_pattern(from),
        (site, path) if site.starts_with("http") => url_pattern(&(site.to_ascii_lowercase() + path)),
        _ => Pattern::parse(&format!("/{}", from.strip_prefix('/').unwrap_or(from))),
    }
}

fn check_destination(to: &str, status: u16) -> Result<(), String> {
    let (site, _) = split_site(to);
    if site.ends_with('/') || (site.is_empty() && !to.starts_with('/')) {
        return Err(format!("The destination {to} must start with /, or with https:// or http:// and a host."));
    }
    if !(300..400).contains(&status) && !site.is_empty() {
        return Err(format!("A {status} rule serves a path of this site, which {to} is not."));
    }
    let mut placeholders = site.match_indices(':').filter_map(|(at, _)| placeholder(site.get(at..)?));
    if placeholders.any(|(_, domain)| !domain.contains('.')) {
        return Err(format!("A placeholder in the host of {to} must be a subdomain, or visitors could pick the host."));
    }
    Ok(())
}
