//! `_redirects` and `_headers`: files that are compiled into the index instead of being served.

use newsstand_http::header_rules::HeaderRules;
use newsstand_http::redirects::Redirects;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RulesFile {
    Redirects,
    Headers,
}

impl RulesFile {
    pub const BOTH: [Self; 2] = [Self::Redirects, Self::Headers];

    /// Its path in the folder `prefix`, which is empty for the site's own rules.
    pub fn path(self, prefix: &str) -> String {
        [prefix, self.name()].concat()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Redirects => "/_redirects",
            Self::Headers => "/_headers",
        }
    }

    /// Which of the two a file is, in a source that is under `prefix`.
    pub fn at(path: &str, prefix: Option<&str>) -> Option<Self> {
        let is_at = |file: &Self| {
            path.strip_suffix(file.name()).is_some_and(|folder| folder.is_empty() || Some(folder) == prefix)
        };
        Self::BOTH.into_iter().find(is_at)
    }
}

/// The rules of a source that is under a prefix. They apply only to requests under it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceRules {
    pub source: String,
    pub prefix: String,
    pub redirects: Redirects,
    pub headers: HeaderRules,
}

/// Whether `path` is the folder `prefix`, or is inside it.
pub fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A prefix as it is stored: with its first slash and no last one.
pub fn parse_prefix(given: &str) -> Result<String, String> {
    let prefix = format!("/{}", given.trim_matches('/'));
    if prefix == "/" || prefix.contains('*') {
        return Err("prefix must be a folder, such as /blog. Leave it out for the whole site.".into());
    }
    newsstand_http::path::check_file(&prefix).map(|()| prefix)
}
