//! The plain rules at the top of `_redirects`, as text that is searched in place. A site may have 2,000, and parsing
//! them all with each new index would take an isolate more CPU than a request is allowed.

use super::RedirectRule;
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// Ends each line. No rule has a control character, and this is the one that JSON does not escape, so the text is read
/// with no unescaping. Format 2 has a line feed instead.
const END: char = '\x7f';

/// One line for each rule, in order of its decoded source: `<status>[!] <destination> <source>`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SortedRules(String);

impl SortedRules {
    /// Removes the plain rules from the front of `rules`. They must be sorted already.
    pub fn take_from(rules: &mut Vec<RedirectRule>) -> Self {
        let is_plain = |rule: &&RedirectRule| rule.is_plain() && ![rule.from.source(), &rule.to].concat().contains(END);
        let line = |RedirectRule { from, to, status, force, .. }| {
            format!("{status}{} {to} {}{END}", if force { "!" } else { "" }, from.source())
        };
        Self(rules.drain(..rules.iter().take_while(is_plain).count()).map(line).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The rules whose source is `path`, in the file's order.
    pub fn matching(&self, path: &str) -> impl Iterator<Item = RedirectRule> {
        let lines = self.0.get(self.position(path).unwrap_or(self.0.len())..).unwrap_or("").split(self.line_end());
        let is_for_path = move |&[_, _, from]: &[&str; 3]| percent_decode_str(from).decode_utf8_lossy() == path;
        lines.map_while(fields).take_while(is_for_path).filter_map(|[status, to, from]| {
            let force = status.ends_with('!');
            let status = status.trim_end_matches('!').parse().ok()?;
            Some(RedirectRule {
                from: String::from(from).into(),
                to: to.into(),
                status,
                force,
                conditions: Default::default(),
            })
        })
    }

    /// The status and the destination of each rule.
    pub fn outcomes(&self) -> impl Iterator<Item = (u16, &str)> {
        let lines = self.0.split(self.line_end()).filter_map(fields);
        lines.filter_map(|[status, to, _]| Some((status.trim_end_matches('!').parse().ok()?, to)))
    }

    fn line_end(&self) -> char {
        if self.0.ends_with('\n') { '\n' } else { END }
    }

    /// The offset of the first line whose source is not before `path`. `None` if a line is damaged.
    fn position(&self, path: &str) -> Option<usize> {
        let line_end = self.line_end();
        let mut low = 0;
        let mut high = self.0.len();
        while low < high {
            let before_middle = self.0.as_bytes().get(low..low.midpoint(high))?;
            let start =
                low + before_middle.iter().rposition(|byte| char::from(*byte) == line_end).map_or(0, |end| end + 1);
            let (line, _) = self.0.get(start..)?.split_once(line_end)?;
            let [_, _, from] = fields(line)?;
            if *percent_decode_str(from).decode_utf8_lossy() < *path {
                low = start + line.len() + 1;
            } else {
                high = start;
            }
        }
        Some(low)
    }
}

fn fields(line: &str) -> Option<[&str; 3]> {
    let (status, rest) = line.split_once(' ')?;
    rest.split_once(' ').map(|(to, from)| [status, to, from])
}
