//! JSON that keeps its members in the order that their author wrote them.
//!
//! `serde_json`'s `preserve_order` would do this too, but for the whole native build: the core would then be tested
//! with a different map from the one that it runs with.

use indexmap::IndexMap;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::collections::HashSet;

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

/// Fails, with the line, if any object in the text has a key twice.
pub fn refuse_repeated_keys(text: &str) -> serde_json::Result<()> {
    serde_json::from_str(text).map(|UniqueKeys| ())
}

struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some(key) = members.next_key::<String>()? {
            if !seen.insert(key.clone()) {
                return Err(A::Error::custom(format!("{key:?} is given twice")));
            }
            members.next_value::<Self>()?;
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}
