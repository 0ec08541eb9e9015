//! What the rule files, `_redirects` and `_headers`, share: how lines are read, and how a URL is matched.

use super::pattern::{Captures, Pattern, split_before};
use super::url::Url;
use std::cell::OnceCell;

const LINE_CHARS: usize = 2000;
/// Reading stops after this many bad lines.
const LISTED_LINES: usize = 100;

/// Why a rule file was refused.
#[derive(Clone, Debug, PartialEq)]
pub struct RuleError {
    /// The first bad line, counted from 1.
    pub line: usize,
    /// What is wrong with it. Each later bad line follows on a line of its own, as `line 7: …`.
    pub reason: String,
}

/// Hands `read` each line that is not blank or a comment, trimmed, and collects its refusals.
pub(super) fn read_lines(text: &str, read: &mut dyn FnMut(&str) -> Result<(), String>) -> Result<(), RuleError> {
    let mut refusals = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)).filter_map(|(n, text)| {
        // Comments are checked too: with CR alone for line ends, the first would hide the whole file.
        let refusal = if text.contains(|c: char| c.is_control() && c != '\t') {
            "The line holds a control character. Save the file as UTF-8 with LF or CRLF line ends.".into()
        } else if text.is_empty() || text.starts_with('#') {
            return None;
        } else if text.chars().nth(LINE_CHARS).is_some() {
            format!("The line is over the limit of {LINE_CHARS} characters.")
        } else {
            read(text).err()?
        };
        Some((n, refusal))
    });
    let Some((line, mut reason)) = refusals.next() else { return Ok(()) };
    for (line, refusal) in refusals.by_ref().take(LISTED_LINES - 1) {
        reason += &format!("\nline {line}: {refusal}");
    }
    if let Some((line, _)) = refusals.next() {
        reason += &format!("\nMore lines are bad, from line {line} on.");
    }
    Err(RuleError { line, reason })
}

/// Reads a pattern that starts with a scheme and a host. With no path, it matches `/`.
pub(super) fn url_pattern(text: &str) -> Result<Pattern, String> {
    let (host, path) = split_before(text.split_once('/').unwrap_or_default().1.trim_start_matches('/'), &['/']);
    if host.is_empty() || (Url { host, ..Url::default() }).hostname() != host {
        return Err(format!("{text} must have a host and no port."));
    }
    Pattern::parse(&[text, if path.is_empty() { "/" } else { "" }].concat())
}

/// A request, as patterns are matched against it.
pub(super) struct Requested<'a> {
    url: Url<'a>,
    /// In normal form.
    path: &'a str,
    /// The host and path under `http://` and under `https://`. Each is built when a pattern first needs it.
    absolute: [OnceCell<String>; 2],
}

impl<'a> Requested<'a> {
    pub fn new(url: Url<'a>, path: &'a str) -> Self {
        Self { url, path, absolute: Default::default() }
    }

    /// An `https://` pattern matches either scheme, and an `http://` pattern only its own. Both match any port.
    pub fn captures<'b>(&'b self, pattern: &'b Pattern) -> Option<Captures<'b>> {
        let [http, https] = &self.absolute;
        let (text, scheme) = match pattern.source().starts_with("http:") {
            _ if !pattern.has_host() => return pattern.captures(self.path),
            true if self.url.scheme != "http" => return None,
            true => (http, "http://"),
            false => (https, "https://"),
        };
        pattern.captures(text.get_or_init(|| [scheme, &self.url.hostname().to_ascii_lowercase(), self.path].concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_cannot_hide_lines_that_end_in_cr() {
        assert!(read_lines("# moved\r/a /b\r", &mut |_| Ok(())).unwrap_err().reason.contains("line ends"));
    }

    #[test]
    fn every_bad_line_is_listed_up_to_a_hundred() {
        let refuse = |text: &str| read_lines(text, &mut |line| if line == "ok" { Ok(()) } else { Err(line.into()) });
        assert_eq!(refuse("ok\na\n\nok\nb\nc"), Err(RuleError { line: 2, reason: "a\nline 5: b\nline 6: c".into() }));
        let reason = refuse(&"x\n".repeat(5000)).unwrap_err().reason;
        assert!(reason.ends_with("\nline 100: x\nMore lines are bad, from line 101 on."), "{reason}");
    }
}
