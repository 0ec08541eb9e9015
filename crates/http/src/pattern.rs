//! Wildcard matching, for routes, cookie and parameter names, and the patterns of `_redirects` and `_headers`.
//!
//! There is one matcher. It captures what a greedy regular expression would, but never backtracks, so its time is
//! linear in the lengths of the text and the pattern.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// The most placeholders that a new pattern, destination or header value may have.
const PLACEHOLDERS: usize = 20;

/// The most captured text, in bytes, that one request may copy into a destination or into headers.
pub(super) const CAPTURED_BYTES: usize = 32 << 10;

/// A wildcard, and the literal text in front of it.
struct Wildcard<'a> {
    before: &'a str,
    /// The characters that it cannot match. A `*` has none, and only a `*` may match nothing.
    stops: &'a [char],
    /// The last offset in the text at which it may start.
    latest: usize,
}

/// Matches `text` against `wildcards`, which are given from last to first, and hands `capture` the text of each.
/// Putting every literal as far right as it can go leaves the most for the wildcards before it.
fn scan<'t, 'p>(
    mut text: &'t str,
    wildcards: impl Iterator<Item = Wildcard<'p>>,
    mut capture: impl FnMut(&'t str),
) -> Option<()> {
    let mut wildcards = wildcards.peekable();
    while let Some(Wildcard { before, stops, latest }) = wildcards.next() {
        let latest = text.len().checked_sub(usize::from(!stops.is_empty()))?.min(latest);
        let room = text.get(..text.floor_char_boundary(latest))?;
        let at =
            if wildcards.peek().is_some() { room.rfind(before)? } else { room.starts_with(before).then_some(0)? };
        capture(text.get(at + before.len()..).filter(|value| stops.is_empty() || !value.contains(stops))?);
        text = text.get(..at)?;
    }
    text.is_empty().then_some(())
}

/// Whether `text` matches `pattern`, in which each `*` stands for any run of characters.
pub fn glob(pattern: &str, text: &str) -> bool {
    // A path is tried against every route, and nearly all of them differ from it within a few bytes.
    if pattern.bytes().take_while(|byte| *byte != b'*').zip(text.bytes()).any(|(wanted, given)| wanted != given) {
        return false;
    }
    let mut literals = pattern.rsplit('*');
    let text = literals.next().and_then(|end| text.strip_suffix(end));
    let wildcards = literals.map(|before| Wildcard { before, stops: &[], latest: usize::MAX });
    text.and_then(|text| scan(text, wildcards, drop)).is_some()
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

/// A path or a URL with `:placeholders` and at most one `*`. It is stored as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct Pattern {
    source: String,
    placeholders: Vec<Placeholder>,
    /// The decoded text after the last placeholder: all of it, if there is none.
    end: String,
}

#[derive(Clone, Debug, PartialEq)]
struct Placeholder {
    /// The decoded text since the previous placeholder.
    before: String,
    name: String,
    stops: &'static [char],
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        let after_scheme = source.strip_prefix("https://").or(source.strip_prefix("http://")).unwrap_or(&source);
        let path_bytes = split_before(after_scheme, &['/']).1.len();
        let mut placeholders = Vec::new();
        let mut literal = String::new();
        let mut rest = source.as_str();
        while !rest.is_empty() {
            let splat = rest.strip_prefix('*').map(|after| ("splat", after));
            if let Some((name, after)) = splat.or_else(|| placeholder(rest)) {
                let stops: &[char] = match splat {
                    Some(_) => &[],
                    None if rest.len() > path_bytes => &['/', '.'],
                    None => &['/'],
                };
                placeholders.push(Placeholder { before: std::mem::take(&mut literal), name: name.into(), stops });
                rest = after;
            } else {
                let (text, after) =
                    rest.strip_prefix(':').map_or_else(|| split_before(rest, &['*', ':']), |after| (":", after));
                literal.push_str(&percent_decode_str(text).decode_utf8_lossy());
                rest = after;
            }
        }
        Self { source, placeholders, end: literal }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.source
    }
}

impl Pattern {
    /// Reads the pattern of a new rule. As on Cloudflare, a query or fragment in it is ignored.
    pub fn parse(text: &str) -> Result<Self, String> {
        let pattern = Self::from(split_before(text, &['?', '#']).0.to_owned());
        if pattern.placeholders.len() > PLACEHOLDERS {
            return Err(format!("The pattern is over the limit of {PLACEHOLDERS} placeholders."));
        }
        if pattern.source.matches('*').count() > 1 {
            return Err(
                "The pattern has more than one *, and one is the limit. A :placeholder matches one segment.".into()
            );
        }
        let mut placeholders = pattern.placeholders.iter();
        while let Some(Placeholder { name, .. }) = placeholders.next() {
            if placeholders.clone().any(|later| later.name == *name) {
                return Err(format!(
                    "The pattern has :{name} twice (a * is :splat). Give each placeholder its own name."
                ));
            }
        }
        Ok(pattern)
    }

    /// Refuses a destination or header value that uses this pattern's placeholders too many times.
    pub fn check_template(&self, template: &str) -> Result<(), String> {
        if self.uses_in(template) > PLACEHOLDERS {
            return Err(format!("The line is over the limit of {PLACEHOLDERS} uses of a placeholder."));
        }
        Ok(())
    }

    /// How many times a destination or header value uses this pattern's placeholders.
    pub fn uses_in(&self, template: &str) -> usize {
        let is_use = |piece: &&str| self.placeholders.iter().any(|placeholder| piece.starts_with(&placeholder.name));
        template.split(':').skip(1).filter(is_use).count()
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether this is matched against a whole URL rather than a path.
    pub fn has_host(&self) -> bool {
        !self.source.starts_with('/')
    }

    /// The one decoded path that matches, if the pattern has no host and no placeholder.
    pub fn exact(&self) -> Option<&str> {
        (self.placeholders.is_empty() && !self.has_host()).then_some(&self.end)
    }

    pub fn captures<'a>(&'a self, text: &'a str) -> Option<Captures<'a>> {
        if self.placeholders.first().is_some_and(|first| !text.starts_with(&first.before)) {
            return None;
        }
        let text = text.strip_suffix(&self.end)?;
        let wildcards = self.placeholders.iter().enumerate().rev().map(|(n, Placeholder { before, stops, .. })| {
            Wildcard { before, stops, latest: if stops.is_empty() { self.latest_splat(n, text) } else { usize::MAX } }
        });
        let mut names = self.placeholders.iter().rev();
        let mut captures = Vec::new();
        scan(text, wildcards, |value| captures.extend(names.next().map(|it| (it.name.as_str(), value))))?;
        Some(Captures(captures))
    }

    /// The last offset at which the `*`, placeholder `n`, may start. The placeholders before it match no separator,
    /// so it starts no later than the first separator that the literals before it do not account for.
    fn latest_splat(&self, n: usize, text: &str) -> usize {
        let Some(earlier @ [.., Placeholder { stops, .. }, _]) = self.placeholders.get(..=n) else { return usize::MAX };
        let literal = earlier.iter().map(|placeholder| placeholder.before.matches(*stops).count()).sum();
        text.match_indices(*stops).nth(literal).map_or(usize::MAX, |(at, _)| at)
    }
}

/// The text that each placeholder of a pattern matched, by name.
pub(super) struct Captures<'a>(Vec<(&'a str, &'a str)>);

impl Captures<'_> {
    /// Replaces each `:name` in `template`, in one pass, so that captured text is never read as a placeholder.
    /// The copied bytes are taken from `room`, and the result is `None` if they do not fit.
    pub fn fill(&self, template: &str, escape: &dyn Fn(&str) -> String, room: &mut usize) -> Option<String> {
        let mut pieces = template.split(':');
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let named = self.0.iter().filter_map(|(name, value)| Some((piece.strip_prefix(name)?, value)));
            match named.min_by_key(|(rest, _)| rest.len()) {
                Some((rest, value)) => {
                    *room = room.checked_sub(value.len())?;
                    filled.extend([&escape(value), rest]);
                }
                None => filled.extend([":", piece]),
            }
        }
        Some(filled)
    }
}

#[cfg(test)]
mod tests;
