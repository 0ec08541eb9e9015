//! The config as a set of flags. An edit touches one flag, and never changes the type of its value.

use crate::json::{Json, Object};
use crate::output::time;
use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The top-level members that flagd defines. Any other is a constant.
const RESERVED: [&str; 4] = ["$schema", "$evaluators", "flags", "metadata"];

#[derive(Serialize, Deserialize)]
pub struct Definition(Object);

#[derive(Serialize)]
pub struct Summary {
    pub key: String,
    pub state: &'static str,
    /// A constant's value, or that of the default variant.
    pub value: Option<Json>,
    pub targeting: bool,
    pub expires: Option<u64>,
}

impl Definition {
    pub fn summaries(&self) -> Vec<Summary> {
        let flags = if let Some(Json::Object(flags)) = self.0.get("flags") { Some(flags.keys()) } else { None };
        let keys: indexmap::IndexSet<_> = flags.into_iter().flatten().chain(self.0.keys()).collect();
        keys.into_iter().filter_map(|key| self.summary(key)).collect()
    }

    pub fn summary(&self, key: &str) -> Option<Summary> {
        let Some((flag, variants)) = self.flag(key) else {
            let value = Some(self.constant(key)?.clone());
            return Some(Summary { key: key.into(), state: "constant", value, targeting: false, expires: None });
        };
        let text = |name| flag.get(name)?.as_scalar()?.as_str();
        let mut own_then_inherited = [flag.get("metadata"), self.0.get("metadata")].into_iter();
        let expires = own_then_inherited.find_map(|metadata| metadata?.get("expires")?.as_scalar()?.as_u64());
        let state = match text("state") {
            Some("DISABLED") => "disabled",
            _ if time::has_passed(expires) => "expired",
            _ => "enabled",
        };
        let value = text("defaultVariant").and_then(|name| variants.get(name)).cloned();
        let targeting = matches!(flag.get("targeting"), Some(Json::Object(rule)) if !rule.is_empty());
        Some(Summary { key: key.into(), state, value, targeting, expires })
    }

    /// Gives `key` the value that `text` names, and enables it: for good, or until `expires`.
    pub fn set(&mut self, key: &str, text: &str, expires: Option<u64>) -> Result<()> {
        let variant = if let Some((_, variants)) = self.flag(key) {
            choose(key, variants, text)?
        } else {
            let value = typed(key, text, self.constant(key))?;
            let is_new_switch = self.constant(key).is_none() && value.as_scalar().is_some_and(Value::is_boolean);
            if expires.is_none() && !is_new_switch {
                let at_top = self.member(key).is_none() && self.constant(key).is_some();
                if at_top { &mut self.0 } else { child(&mut self.0, "flags")? }.insert(key.into(), value);
                return Ok(());
            }
            self.promote(key, value)?
        };
        let flag = child(child(&mut self.0, "flags")?, key)?;
        flag.insert("state".into(), Json::scalar("ENABLED"));
        flag.insert("defaultVariant".into(), Json::scalar(variant));
        if let Some(expires) = expires {
            child(flag, "metadata")?.insert("expires".into(), Json::scalar(expires));
        } else if let Some(metadata) = flag.get_mut("metadata").and_then(Json::as_object_mut) {
            metadata.shift_remove("expires");
        }
        Ok(())
    }

    pub fn disable(&mut self, key: &str) -> Result<()> {
        if self.flag(key).is_none() {
            let value =
                self.constant(key).with_context(|| format!("There is no flag {key}. See `newsstand flag list`."))?;
            self.promote(key, value.clone())?;
        }
        child(child(&mut self.0, "flags")?, key)?.insert("state".into(), Json::scalar("DISABLED"));
        Ok(())
    }

    /// Makes `key` a flagd flag, since only those have a state and an expiry. Gives the variant that has `value`.
    fn promote(&mut self, key: &str, value: Json) -> Result<String> {
        let (variant, variants) = match value.as_scalar().and_then(Value::as_bool) {
            Some(on) => (
                if on { "on" } else { "off" },
                Json::object([("on", Json::scalar(true)), ("off", Json::scalar(false))]),
            ),
            None => ("value", Json::object([("value", value)])),
        };
        if !RESERVED.contains(&key) {
            self.0.shift_remove(key);
        }
        let flag =
            [("state", Json::scalar("ENABLED")), ("variants", variants), ("defaultVariant", Json::scalar(variant))];
        child(&mut self.0, "flags")?.insert(key.into(), Json::object(flag));
        Ok(variant.into())
    }

    fn member(&self, key: &str) -> Option<&Json> {
        self.0.get("flags")?.get(key)
    }

    fn flag(&self, key: &str) -> Option<(&Json, &Object)> {
        let flag = self.member(key)?;
        if let Json::Object(variants) = flag.get("variants")? { Some((flag, variants)) } else { None }
    }

    fn constant(&self, key: &str) -> Option<&Json> {
        self.member(key).or_else(|| self.0.get(key).filter(|_| !RESERVED.contains(&key)))
    }
}

fn child<'a>(parent: &'a mut Object, name: &str) -> Result<&'a mut Object> {
    let member = parent.entry(name.into()).or_insert_with(|| Json::object([]));
    member.as_object_mut().with_context(|| format!("The config's \"{name}\" is not an object."))
}

/// The variant that has this name, or else this value.
fn choose(key: &str, variants: &Object, text: &str) -> Result<String> {
    let by_value = || variants.iter().find(|&(_, value)| typed(key, text, Some(value)).is_ok_and(|it| it == *value));
    let Some((name, _)) = variants.get_key_value(text).or_else(by_value) else {
        let names: Vec<_> = variants.keys().map(String::as_str).collect();
        bail!("{key} has no variant {text}. Choose one of: {}.", names.join(", "));
    };
    Ok(name.clone())
}

/// Reads `text` as the type that `current` has, so that 1.10 stays a version and "no" never becomes a true string.
fn typed(key: &str, text: &str, current: Option<&Json>) -> Result<Json> {
    let value = match text {
        "on" | "off" => Json::scalar(text == "on"),
        _ => serde_json::from_str(text).unwrap_or_else(|_| Json::scalar(text)),
    };
    match (current.and_then(kind), kind(&value)) {
        (None, _) => Ok(value),
        (old, new) if old == new => Ok(value),
        (Some("text"), _) => Ok(Json::scalar(text)),
        (Some(old), _) => bail!("{key} takes {old}, not {text}. To change its type, use `newsstand config set`."),
    }
}

fn kind(value: &Json) -> Option<&'static str> {
    match value {
        Json::Object(_) => Some("a JSON object"),
        Json::Array(_) => Some("a JSON array"),
        Json::Scalar(Value::Bool(_)) => Some("on or off"),
        Json::Scalar(Value::Number(_)) => Some("a number"),
        Json::Scalar(Value::String(_)) => Some("text"),
        Json::Scalar(_) => None,
    }
}
