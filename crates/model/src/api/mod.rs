//! The API's requests and replies, shared by the Worker, the Writer and the command-line tool.
//!
//! A request refuses fields that it does not know. A reply may gain fields, and a field that was added after the first
//! release has a default, so that the tool can read an older Worker's replies.

pub mod documents;
pub mod drafts;
pub mod files;
pub mod purge;
pub mod releases;
pub mod repair;
pub mod resolve;
pub mod sessions;
pub mod status;
pub mod takedowns;
pub mod tokens;
pub mod usage;
pub mod versioned;

use crate::format::is_default;
use serde::{Deserialize, Serialize};

const MESSAGE_BYTES: usize = 1000;
const AUTHOR_BYTES: usize = 200;

/// A reply with nothing to say.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Empty {}

/// Why a change was made, and by whom. Both are the editor's own words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Note {
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub author: Option<String>,
}

impl Note {
    pub fn new(message: Option<String>, author: Option<String>) -> Result<Self, String> {
        for (name, text, limit) in [("message", &message, MESSAGE_BYTES), ("author", &author, AUTHOR_BYTES)] {
            if text.as_ref().is_some_and(|text| text.len() > limit) {
                return Err(format!("The {name} is over the limit of {limit} bytes. Shorten it."));
            }
        }
        Ok(Self { message, author })
    }
}
