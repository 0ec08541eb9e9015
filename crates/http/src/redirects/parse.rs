//! Reads the text of `_redirects`. A line that cannot be honoured is refused, never skipped.

use super::{RedirectRule, Redirects, UNSAFE, split_site};
use crate::pattern::{Pattern, placeholder};
use crate::rule::{RuleError, read_lines, url_pattern};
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
            let is_plain = rule.from.exact().is_some();
            let (count, limit) = if is_plain { (&mut plain, PLAIN_RULES) } else { (&mut patterns, PATTERN_RULES) };
            *count += 1;
            if *count == limit + 1 {
                return Err(format!(
                    "The limit is {PLAIN_RULES} plain rules, and {PATTERN_RULES} with a host, a * or a :placeholder. \
                     Remove some."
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
    let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
    words.iter().skip(1).try_for_each(|word| refuse_condition(word))?;
    let (from, to, status) = match words[..] {
        [from, to] => (from, to, "302"),
        [from, to, status] if !status.contains('/') => (from, to, status),
        _ => return Err("A rule is a source, a destination and an optional status, as in: /old /new 301".into()),
    };
    let forced = status.strip_suffix('!');
    let Ok(status @ (200 | 301..=303 | 307 | 308 | 404 | 410)) = forced.unwrap_or(status).parse() else {
        return Err(format!("The status must be 200, 301, 302, 303, 307, 308, 404 or 410, not {status}."));
    };
    check_destination(to, status)?;
    let from = parse_source(from)?;
    from.check_template(to)?;
    let force = forced.is_some() && status >= 400;
    Ok(RedirectRule { from, to: utf8_percent_encode(to, UNSAFE).to_string(), status, force })
}

/// Refuses one of Netlify's `name=value` conditions. Without it, the rule would apply to everyone.
fn refuse_condition(word: &str) -> Result<(), String> {
    let Some((name, _)) = word.split_once('=').filter(|(name, _)| !name.contains('/')) else { return Ok(()) };
    let remedy = match name.to_ascii_lowercase().as_str() {
        "role" => "Use a private route with `require` (docs/sessions.md).",
        "country" => "Use a flag route (docs/flag-routes.md).",
        _ => "A rule cannot depend on a query parameter, a cookie or a language.",
    };
    Err(format!("The condition {name}= works only on Netlify. {remedy}"))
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
