//! What `_redirects` and `_headers` share: lines, errors and patterns.
//! A pattern captures what Cloudflare's greedy regular expression would, in time linear in the path.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use std::fmt;

const LINE_CHARS: usize = 2000;

/// A line that cannot be used, counted from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleError {
    pub line: usize,
    pub reason: String,
}

impl fmt::Display for RuleError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.reason)
    }
}

/// Hands `read` each line that says something, trimmed, and puts the line's number on a refusal.
pub(super) fn read_lines(text: &str, read: &mut dyn FnMut(&str) -> Result<(), String>) -> Result<(), RuleError> {
    for (line, text) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        // Comments are checked too: with CR alone for line ends, the first would hide the whole file.
        let outcome = if text.contains(|c: char| c.is_control() && c != '\t') {
            Err("The line holds a control character. Save the file as UTF-8 with LF or CRLF line ends.".into())
        } else if text.is_empty() || text.starts_with('#') {
            Ok(())
        } else if text.chars().nth(LINE_CHARS).is_some() {
            Err(format!("The line is over the limit of {LINE_CHARS} characters."))
        } else {
            read(text)
        };
        outcome.map_err(|reason| RuleError { line, reason })?;
    }
    Ok(())
}

/// Splits `text` before the first of `marks`, or else at its end.
pub(super) fn split_before<'a>(text: &'a str, marks: &[char]) -> (&'a str, &'a str) {
    text.find(marks).and_then(|at| text.split_at_checked(at)).unwrap_or((text, ""))
}

/// The name of the `:placeholder` that `text` starts with, and what follows it.
pub(super) fn placeholder(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix(':').filter(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()))?;
    text.split_at_checked(text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count())
}

/// A path, or an `https://` URL, with `:placeholders` and at most one `*`. It is stored as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct Pattern {
    source: String,
    /// The decoded text before the first hole: all of it, if there is none.
    start: String,
    holes: Vec<Hole>,
}

#[derive(Clone, Debug, PartialEq)]
struct Hole {
    name: String,
    /// What it cannot hold. The splat has no such characters, and it alone may be empty.
    stops: &'static [char],
    /// The decoded text up to the next hole.
    then: String,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let (mut start, mut holes) = (String::new(), Vec::<Hole>::new());
        let path_bytes = split_before(source.strip_prefix("https://").unwrap_or(&source), &['/']).1.len();
        let mut rest = source.as_str();
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix('*') {
                holes.push(Hole { name: "splat".into(), stops: &[], then: String::new() });
                rest = after;
            } else if let Some((name, after)) = placeholder(rest) {
                let stops: &[char] = if rest.len() > path_bytes { &['/', '.'] } else { &['/'] };
                holes.push(Hole { name: name.into(), stops, then: String::new() });
                rest = after;
            } else {
                let (text, after) =
                    rest.strip_prefix(':').map_or_else(|| split_before(rest, &['*', ':']), |after| (":", after));
                holes.last_mut().map_or(&mut start, |hole| &mut hole.then).push_str(&decode(text));
                rest = after;
            }
        }
        Self { source, start, holes }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.source
    }
}

impl Pattern {
    /// Reads a pattern from a rule. As on Cloudflare, a query or fragment in it is ignored.
    pub fn parse(text: &str) -> Result<Self, String> {
        let pattern = Self::from(split_before(text, &['?', '#']).0.to_owned());
        let mut holes = pattern.holes.iter();
        while let Some(Hole { name, .. }) = holes.next() {
            if holes.clone().any(|later| later.name == *name) {
                return Err(format!(
                    "The pattern has :{name} twice (a * is :splat). Give each placeholder its own name."
                ));
            }
        }
        Ok(pattern)
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// The one decoded path that fits, if the pattern has no holes.
    pub fn exact(&self) -> Option<&str> {
        self.holes.is_empty().then_some(&self.start)
    }

    pub fn captures<'a>(&'a self, text: &'a str) -> Option<Captures<'a>> {
        let rest = text.strip_prefix(&self.start)?;
        fit(&self.holes, rest, &mut vec![0; self.holes.len()]).map(Captures)
    }
}

/// Fills each hole in turn with as much as it can take. `tried` holds, for each hole, the shortest remainder
/// that it has not yet left for the others. Remainders only grow, so none is tried twice.
fn fit<'a>(holes: &'a [Hole], text: &'a str, tried: &mut [usize]) -> Option<Vec<(&'a str, &'a str)>> {
    let (Some((hole, holes)), Some((shortest, tried))) = (holes.split_first(), tried.split_first_mut()) else {
        return text.is_empty().then(Vec::new);
    };
    let room = text.get(..text.floor_char_boundary(text.len().checked_sub(*shortest)?))?;
    let least = usize::from(!hole.stops.is_empty());
    (least..=split_before(room, hole.stops).0.len()).rev().find_map(|end| {
        *shortest = text.len() - end + 1;
        let (value, rest) = text.split_at_checked(end)?;
        let mut captures = fit(holes, rest.strip_prefix(&hole.then)?, tried)?;
        captures.push((&hole.name, value));
        Some(captures)
    })
}

/// What each hole of a pattern took, by name.
pub(super) struct Captures<'a>(Vec<(&'a str, &'a str)>);

impl Captures<'_> {
    /// Replaces each `:name` in `template`, in one pass, so that captured text is never read as a placeholder.
    pub fn fill(&self, template: &str, escape: &dyn Fn(&str) -> String) -> String {
        let mut pieces = template.split(':');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let named = self.0.iter().filter_map(|(name, value)| Some((piece.strip_prefix(name)?, value)));
            match named.min_by_key(|(rest, _)| rest.len()) {
                Some((rest, value)) => filled.extend([&escape(value), rest]),
                None => filled.extend([":", piece]),
            }
        }
        filled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(pattern: &str, text: &str, template: &str) -> Option<String> {
        Some(Pattern::parse(pattern).unwrap().captures(text)?.fill(template, &str::to_owned))
    }

    #[test]
    fn a_comment_cannot_hide_lines_that_end_in_cr() {
        assert!(read_lines("# moved\r/a /b\r", &mut |_| Ok(())).unwrap_err().reason.contains("line ends"));
    }

    #[test]
    fn holes_are_greedy_and_placeholders_keep_to_a_segment() {
        assert_eq!(fill("/:a-:b", "/x-y-z", ":a|:b").unwrap(), "x-y|z");
        assert_eq!(fill("/*/:file.png", "/a/b/é.png", ":splat|:file").unwrap(), "a/b|é");
        assert_eq!(fill("/a/*", "/a/", "[:splat]").unwrap(), "[]");
        assert_eq!(fill("/a/:b", "/a/", ""), None);
        assert_eq!(fill("/:a", "/x/y", ""), None);
        assert_eq!(fill("https://:sub.test/:file", "https://a.test/b.c", ":sub|:file").unwrap(), "a|b.c");
        assert_eq!(fill("https://:sub.test/*", "https://a.b.test/", ""), None);
    }

    #[test]
    fn escaped_and_captured_marks_are_plain_text() {
        assert_eq!(fill("/%2A%3Aa/12:30", "/*:a/12:30", "ok").unwrap(), "ok");
        assert_eq!(fill("/:id/:id2", "/:id2/y", ":id|:id2|:other").unwrap(), ":id2|y|:other");
    }

    #[test]
    fn a_pattern_that_would_backtrack_for_ever_ends() {
        let pattern: String = (0..200).map(|n| format!(":p{n}-")).collect();
        assert_eq!(fill(&format!("/{pattern}!"), &format!("/{}", "-".repeat(4000)), ""), None);
    }

    #[test]
    fn skipping_tried_remainders_finds_what_full_backtracking_finds() {
        fn slow<'a>(holes: &[Hole], text: &'a str) -> Option<Vec<&'a str>> {
            let Some((hole, holes)) = holes.split_first() else { return text.is_empty().then(Vec::new) };
            (usize::from(!hole.stops.is_empty())..=text.len()).rev().find_map(|end| {
                let (value, rest) = text.split_at_checked(end).filter(|(value, _)| !value.contains(hole.stops))?;
                Some([slow(holes, rest.strip_prefix(&hole.then)?)?, vec![value]].concat())
            })
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw =
            |from: &[&str], most| (0..random.usize(..most)).map(|_| from[random.usize(..from.len())]).collect();
        for _ in 0..20_000 {
            let (pattern, text): (String, String) = (draw(&["*", ":a", "-", "/", "é"], 7), draw(&["-", "/", "é"], 10));
            let (pattern, text) = (Pattern::from(format!("/{pattern}")), format!("/{text}"));
            let found = pattern.captures(&text).map(|found| found.0.iter().map(|(_, value)| *value).collect());
            assert_eq!(found, text.strip_prefix(&pattern.start).and_then(|text| slow(&pattern.holes, text)));
        }
    }
}
