//! `_headers`, as Cloudflare's Static Assets reads it: every rule that fits applies.
//! Whatever the request, the names and values that come out are valid in a response.

use super::path;
use super::rule::{Pattern, RuleError, read_lines, split_before};
use serde::{Deserialize, Serialize};

const RULES: usize = 100;

/// One rule a pattern, sorted by pattern: Cloudflare applies them in that order, not the file's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeaderRules(Vec<Rule>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Rule {
    path: Pattern,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unset: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    set: Vec<(String, String)>,
}

impl HeaderRules {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        let mut rules = Vec::<Rule>::new();
        let (mut current, mut count) = (None, 0);
        read_lines(text, &mut |line| {
            if !line.starts_with('/') && !split_before(line, &[':']).1.starts_with("://") {
                let rule = current.and_then(|at| rules.get_mut(at));
                return Rule::add(rule.ok_or("A path, such as /*, must come before the first header.")?, line);
            }
            count += 1;
            if count > RULES {
                return Err(format!(
                    "The file is over the limit of {RULES} rules. Join some with a * or a :placeholder."
                ));
            }
            let path = pattern(line)?;
            current = Some(rules.binary_search_by(|rule| rule.path.source().cmp(path.source())).unwrap_or_else(|at| {
                rules.insert(at, Rule { path, unset: Vec::new(), set: Vec::new() });
                at
            }));
            Ok(())
        })?;
        Ok(Self(rules))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Edits `headers`, whose names are in lower case, for a request to `host` for `path`, in normal form.
    /// The first rule to set a name replaces the response's own value, and later ones add to it.
    pub fn apply(&self, host: &str, path: &str, headers: &mut Vec<(String, String)>) {
        let mut url = None;
        let mut replaced = Vec::new();
        for rule in &self.0 {
            let text = if rule.path.source().starts_with('/') {
                path
            } else {
                url.get_or_insert_with(|| format!("https://{}{path}", without_port(host).to_ascii_lowercase()))
            };
            let Some(captures) = rule.path.captures(text) else { continue };
            headers.retain(|(name, _)| !rule.unset.contains(name));
            for (name, value) in &rule.set {
                if !replaced.contains(&name) {
                    headers.retain(|(other, _)| other != name);
                    replaced.push(name);
                }
                let value = captures.fill(value, &path::encode);
                // Set-Cookie is the one field whose lines cannot be joined (RFC 9110, section 5.3).
                match headers.iter_mut().find(|(other, _)| other == name && name != "set-cookie") {
                    Some((_, earlier)) => earlier.extend([", ", &value]),
                    None => headers.push((name.clone(), value)),
                }
            }
        }
    }
}

fn without_port(host: &str) -> &str {
    host.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':').unwrap_or(host)
}

fn pattern(line: &str) -> Result<Pattern, String> {
    match line.strip_prefix("https://").map(|rest| split_before(rest, &['/'])) {
        None if line.starts_with('/') => Pattern::parse(line),
        Some((host, "")) if without_port(host) == host => Pattern::parse(&format!("{line}/")),
        Some((host, _)) if without_port(host) == host => Pattern::parse(line),
        _ => Err(format!("{line} must be a path, or an https:// URL with no port.")),
    }
}

impl Rule {
    fn add(&mut self, line: &str) -> Result<(), String> {
        if let Some(name) = line.strip_prefix('!').filter(|name| name.starts_with([' ', '\t'])) {
            self.unset.push(header_name(name)?);
            return Ok(());
        }
        match line.split_once(':') {
            None => return Err("Expected a path, a header as \"Name: value\", or \"! Name\" to remove one.".into()),
            Some((name, "")) => return Err(format!("The header {name} has no value. To remove it, write: ! {name}")),
            Some((name, value)) => self.set.push((header_name(name)?, value.trim().into())),
        }
        Ok(())
    }
}

/// A token (RFC 9110, section 5.6.2), in lower case.
fn header_name(name: &str) -> Result<String, String> {
    let name = name.trim();
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte)) {
        return Err(format!("\"{name}\" is not a header name. Use letters, digits and hyphens."));
    }
    Ok(name.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(rules: &str, host: &str, path: &str) -> Vec<String> {
        let mut headers = vec![("cache-control".into(), "own".into())];
        HeaderRules::parse(rules).unwrap().apply(host, path, &mut headers);
        headers.iter().map(|(name, value)| format!("{name}: {value}")).collect()
    }

    #[test]
    fn the_first_rule_replaces_and_later_ones_add_in_pattern_order() {
        let rules = "\u{feff}/a/*\r\n\tCache-Control: b\r\n\r\n# all\r\n/*\r\n  Cache-Control: a\r\n/empty\r\n";
        assert_eq!(apply(rules, "a.test", "/a/x"), ["cache-control: a, b"]);
        assert_eq!(apply(rules, "a.test", "/b"), ["cache-control: a"]);
    }

    #[test]
    fn a_rule_removes_before_it_sets() {
        let rules = "/*\n X-A: 1\n/a\n X-A: 2\n ! X-A\n/a\n ! Cache-Control";
        assert_eq!(apply(rules, "a.test", "/a"), ["x-a: 2"]);
    }

    #[test]
    fn cookies_stay_apart() {
        assert_eq!(
            apply("/\n Set-Cookie: a=1\n Set-Cookie: b=2", "", "/")[1..],
            ["set-cookie: a=1", "set-cookie: b=2"]
        );
    }

    #[test]
    fn a_host_matches_on_any_port_and_captures_are_escaped() {
        let rules = "https://:site.test/*\n Link: <https://b.test/:site/:splat>";
        assert_eq!(apply(rules, "A.test:8787", "/é\r\n>")[1], "link: <https://b.test/a/%C3%A9%0D%0A%3E>");
        assert_eq!(apply(rules, "a.other", "/").len(), 1);
    }

    #[test]
    fn a_bad_line_is_named() {
        for line in
            ["X-A", "X A: 1", ": 1", "X-A:", "! X A", "X-A: a\rb", "http://a.test/", "https://a.test:1/", "/*/*"]
        {
            assert_eq!(HeaderRules::parse(&format!("/*\n{line}")).unwrap_err().line, 2, "{line}");
        }
        assert_eq!(HeaderRules::parse("X-A: 1").unwrap_err().line, 1);
        assert_eq!(HeaderRules::parse(&"/a\n X-A: 1\n".repeat(101)).unwrap_err().line, 201);
    }

    #[test]
    fn the_stored_form_is_pinned() {
        let stored = r#"[{"path":"/*","set":[["x-a","1"]]},{"path":"/a","unset":["x-a"]}]"#;
        let rules = HeaderRules::parse("/a\n ! X-A\n/*\n X-A: 1").unwrap();
        assert_eq!(serde_json::to_string(&rules).unwrap(), stored);
        assert_eq!(serde_json::from_str::<HeaderRules>(stored).unwrap(), rules);
    }
}
