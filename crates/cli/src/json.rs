//! JSON that keeps its members in the order that their author wrote them.
//!
//! `serde_json`'s `preserve_order` would do this too, but for the whole native build: the core would then be tested
//! with a different map from the one that it runs with.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Object = IndexMap<String, Json>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Json {
    Object(Object),
    Array(Vec<Json>),
    Scalar(Value),
}

impl Json {
    pub fn scalar(value: impl Into<Value>) -> Self {
        Self::Scalar(value.into())
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(name) } else { None }
    }

    pub fn as_scalar(&self) -> Option<&Value> {
        if let Self::Scalar(value) = self { Some(value) } else { None }
    }
}

impl std::fmt::Display for Json {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| std::fmt::Error)?)
    }
}

/// A TOML date becomes its text, and so do `inf` and `nan`: JSON has none of them.
impl From<toml::Value> for Json {
    fn from(value: toml::Value) -> Self {
        match value {
            toml::Value::Table(table) => Self::Object(table.into_iter().map(|(name, it)| (name, it.into())).collect()),
            toml::Value::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            toml::Value::String(text) => Self::scalar(text),
            toml::Value::Integer(number) => Self::scalar(number),
            toml::Value::Float(number) if number.is_finite() => Self::scalar(number),
            toml::Value::Float(number) => Self::scalar(number.to_string()),
            toml::Value::Boolean(truth) => Self::scalar(truth),
            toml::Value::Datetime(date) => Self::scalar(date.to_string()),
        }
    }
}

/// An argument that must be a JSON object.
pub fn parse_object(text: &str) -> Result<Object, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("expected a JSON object, such as '{{\"tier\": \"gold\"}}': {error}"))
}
