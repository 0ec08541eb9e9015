//! `_headers`, as Cloudflare's Static Assets reads it: every rule that matches applies.
//! Whatever the request and whatever is stored, the result is valid in a response, and its size is bounded.

use super::path;
use super::pattern::{CAPTURED_BYTES, Pattern, split_before};
use super::rule::{Requested, RuleError, read_lines, url_pattern};
use super::url::Url;
use serde::{Deserialize, Serialize};

const RULES: usize = 100;
/// The most that the lines of a new rule may come to, as [`line_bytes`] counts them.
const RULE_BYTES: usize = 32 << 10;
/// The most that is applied to one response, from all the rules that match.
const RESPONSE_BYTES: usize = 64 << 10;

/// Netlify reads this as a password for the path. Sent as a header, it would publish both page and password.
const BASIC_AUTH: &str = "basic-auth";

/// One rule for each pattern, sorted by pattern: Cloudflare applies them in that order, not the file's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeaderRules(Vec<HeaderRule>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct HeaderRule {
    path: Pattern,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unset: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    set: Vec<(String, String)>,
}

impl HeaderRules {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        // Each rule, with the size of its lines so far.
        let mut rules = Vec::<(HeaderRule, usize)>::new();
        let mut current = None;
        let mut count = 0;
        read_lines(text, &mut |line| {
            if line.starts_with('/') || split_before(line, &[':']).1.starts_with("://") {
                current = None;
                count += 1;
                if count == RULES + 1 {
                    return Err(format!(
                        "The file is over the limit of {RULES} rules. Join some with a * or a :placeholder."
                    ));
                }
                let path = pattern(line)?;
                let found = rules.binary_search_by(|(rule, _)| rule.path.source().cmp(path.source()));
                current = (count <= RULES).then(|| {
                    found.unwrap_or_else(|at| {
                        rules.insert(at, (HeaderRule { path, unset: Vec::new(), set: Vec::new() }, 0));
                        at
                    })
                });
                return Ok(());
            }
            if count == 0 {
                return Err("A path, such as /*, must come before the first header.".into());
            }
            let (name, value) = header_line(line)?;
            // There is no rule if the path above was refused.
            let Some((rule, bytes)) = current.and_then(|at| rules.get_mut(at)) else { return Ok(()) };
            *bytes += line_bytes(&name, value.unwrap_or_default());
            if *bytes > RULE_BYTES {
                current = None;
                return Err(format!("The headers of {} are over the limit of {RULE_BYTES} bytes.", rule.path.source()));
            }
            match value {
                Some(value) => rule.path.check_template(value).map(|()| rule.set.push((name, value.into())))?,
                None => rule.unset.push(name),
            }
            Ok(())
        })?;
        Ok(Self(rules.into_iter().map(|(rule, _)| rule).collect()))
    }

    /// These rules in the order of `text`, which they were read from. Cloudflare Pages applies them so.
    pub fn in_order_of(&self, text: &str) -> Self {
        let written: Vec<_> = text.lines().filter_map(|line| pattern(line.trim()).ok()).collect();
        let mut rules = self.0.clone();
        rules.sort_by_key(|rule| written.iter().position(|path| *path == rule.path));
        Self(rules)
    }

    /// Whether any rule sets the header with this name, which is in lower case.
    pub fn sets(&self, name: &str) -> bool {
        self.0.iter().flat_map(|rule| &rule.set).any(|(set, _)| set == name)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any rule names a host.
    pub fn has_host(&self) -> bool {
        self.0.iter().any(|rule| rule.path.has_host())
    }

    /// Whether an earlier build stored a `Basic-Auth` line, which protects nothing.
    pub fn has_password(&self) -> bool {
        self.0.iter().flat_map(|rule| &rule.set).any(|(name, _)| name == BASIC_AUTH)
    }

    /// The position of each rule that matches a request to `host` for `path`, and whether it copies part of that URL
    /// into a header.
    pub fn matching<'a>(&'a self, host: &'a str, path: &'a str) -> impl Iterator<Item = (usize, bool)> {
        let requested = Requested::new(Url { host, ..Url::default() }, path);
        let matched = self.0.iter().enumerate().filter(move |(_, rule)| requested.captures(&rule.path).is_some());
        matched.map(|(position, rule)| (position, rule.set.iter().any(|(_, value)| rule.path.uses_in(value) > 0)))
    }

    /// Edits `headers`, whose names are in lower case, for a request to `host` for `path`, in normal form.
    /// The first rule to set a name replaces the response's own value, and later ones add to it.
    pub fn apply(&self, host: &str, path: &str, headers: &mut Vec<(String, String)>) {
        let requested = Requested::new(Url { host, ..Url::default() }, path);
        let mut replaced = Vec::new();
        // Captured text has its own allowance, so a long path cannot push out a header that has no placeholder.
        let mut bytes = 0;
        let mut room = CAPTURED_BYTES;
        for rule in &self.0 {
            let Some(captures) = requested.captures(&rule.path) else { continue };
            let unset = rule.unset.iter().map(|name| (name, None));
            for (name, value) in unset.chain(rule.set.iter().map(|(name, value)| (name, Some(value.as_str())))) {
                bytes += line_bytes(name, value.unwrap_or_default());
                if bytes > RESPONSE_BYTES {
                    return;
                }
                let Some(value) = value.filter(|_| name != BASIC_AUTH) else {
                    headers.retain(|(other, _)| other != name);
                    continue;
                };
                let Some(value) = captures.fill(value, &path::encode, &mut room) else { continue };
                if !replaced.contains(&name) {
                    headers.retain(|(other, _)| other != name);
                    replaced.push(name);
                }
                // Set-Cookie is the one field whose lines cannot be joined (RFC 9110, section 5.3).
                match headers.iter_mut().find(|(other, _)| other == name && name != "set-cookie") {
                    Some((_, earlier)) => earlier.extend([", ", &value]),
                    None => headers.push((name.clone(), value)),
                }
            }
        }
    }
}

/// The size of a header as HTTP/2 counts it (RFC 9113, section 6.5.2). The overhead also bounds their number.
fn line_bytes(name: &str, value: &str) -> usize {
    name.len() + value.len() + 32
}

fn pattern(line: &str) -> Result<Pattern, String> {
    match line {
        _ if line.starts_with('/') => Pattern::parse(line),
        _ if line.starts_with("https://") => url_pattern(line),
        _ => Err(format!("{line} must be a path, or an https:// URL with no port.")),
    }
}

/// A header's name, and its value unless the line removes it.
fn header_line(line: &str) -> Result<(String, Option<&str>), String> {
    if let Some(name) = line.strip_prefix('!').filter(|name| name.starts_with([' ', '\t'])) {
        return Ok((header_name(name)?, None));
    }
    match line.split_once(':') {
        None => Err("Expected a path, a header as \"Name: value\", or \"! Name\" to remove one.".into()),
        Some((name, "")) => Err(format!("The header {name} has no value. To remove it, write: ! {name}")),
        Some((name, value)) => Ok((header_name(name)?, Some(value.trim()))),
    }
}

/// Checks the name of a header that the site's owner sets (RFC 9110, section 5.6.2), and gives it in lower case.
pub fn header_name(name: &str) -> Result<String, String> {
    let name = name.trim();
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte)) {
        return Err(format!("\"{name}\" is not a header name. Use letters, digits and hyphens."));
    }
    if name.eq_ignore_ascii_case(BASIC_AUTH) {
        return Err("Basic-Auth works only on Netlify: here the page would be public, and the password sent with it. \
                    Remove it, and use a private route with login.password (docs/sessions.md)."
            .into());
    }
    Ok(name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests;
