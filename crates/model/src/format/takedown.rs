//! Takedowns: paths that answer 410 whatever is published, previewed, scheduled or cached under them.

use super::is_default;
use super::routes::fold;
use crate::units::Seconds;
use newsstand_http::pattern::glob;
use serde::{Deserialize, Serialize};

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

impl Takedown {
    /// Whether it covers content that has these names, however a lenient server might spell them.
    pub fn covers<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        let pattern = fold(&self.path);
        names.any(|name| glob(&self.path, name) || glob(&pattern, &fold(name)))
    }
}
