//! Takedowns: paths that answer 410 whatever is published, previewed, scheduled or cached under them.

use super::is_default;
use super::routes::fold;
use crate::units::Seconds;
use newsstand_http::pattern::glob;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Takedown {
    /// Written as a route's path is.
    pub path: String,
    pub date: Seconds,
    /// The name of the token that made it.
    pub actor: Option<String>,
    pub message: Option<String>,
    #[serde(default)]
    pub author: Option<String>,
    /// The source that that token was confined to, if any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
}

/// The names of some content, both as they are and as the most lenient server would read them.
pub struct Names(Vec<(String, String)>);

impl Names {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let distinct: BTreeSet<_> = names.into_iter().collect();
        Self(distinct.into_iter().map(|name| (name.into(), fold(name))).collect())
    }
}

impl Takedown {
    pub fn covers(&self, names: &Names) -> bool {
        let pattern = fold(&self.path);
        names.0.iter().any(|(name, folded)| glob(&self.path, name) || glob(&pattern, folded))
    }
}

/// The paths that the file of the page at `address` could have.
pub fn page_files(address: &str) -> [String; 2] {
    let bare = address.trim_end_matches('/');
    [format!("{bare}.html"), format!("{bare}/index.html")]
}
