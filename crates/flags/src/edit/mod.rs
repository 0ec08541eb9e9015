//! Edits one flag in a config's text. Every other byte stays as it was, and the result is a valid config.

mod summary;
#[cfg(test)]
mod tests;
mod types;

pub use types::{FlagEdit, FlagKind, FlagList, FlagState, FlagSummary, VariantSummary};

use super::json_text::{self, get, quote, set};
use super::variant::constant_variant;
use super::{CONFIG_BYTES, Config, parse_object};
use serde_json::Value;
pub use summary::summaries;

/// The top-level members that flagd defines. Any other is a constant.
const RESERVED: [&str; 4] = ["$schema", "$evaluators", "flags", "metadata"];

/// The config with `edit` made to `key`. An edit with a `value` creates a key that is missing.
/// A constant keeps its type, and becomes a flag if it is disabled or given an expiry.
pub fn apply(config: &str, key: &str, edit: &FlagEdit) -> Result<String, String> {
    let FlagEdit { value, enabled, expires, drop_expiry, drop_targeting } = edit;
    if value.is_none() && enabled.is_none() && expires.is_none() && !drop_expiry && !drop_targeting {
        return Err("The edit changes nothing. Give value, enabled, expires, drop_expiry or drop_targeting.".into());
    }
    if expires.is_some() && *drop_expiry {
        return Err("Give expires or drop_expiry, but not both.".into());
    }
    parse_object("config", config.as_bytes(), CONFIG_BYTES)?;

    let mut text = config.to_string();
    let is_flag = match (get(config, &["flags", key, "variants"]), value) {
        (Some(variants), Some(value)) => {
            set(&mut text, &["flags", key, "defaultVariant"], &quote(&choose(key, variants, value)?));
            true
        }
        (Some(_), None) => true,
        (None, _) => edit_constant(&mut text, key, edit)?,
    };
    if is_flag {
        if let Some(enabled) = enabled {
            set(&mut text, &["flags", key, "state"], if *enabled { "\"ENABLED\"" } else { "\"DISABLED\"" });
        }
        if let Some(expires) = expires {
            set(&mut text, &["flags", key, "metadata", "expires"], &expires.to_string());
        }
        if *drop_expiry {
            json_text::remove(&mut text, &["flags", key, "metadata", "expires"]);
        }
        if *drop_targeting {
            json_text::remove(&mut text, &["flags", key, "targeting"]);
        }
    }
    Config::parse(text.as_bytes())?;
    Ok(text)
}

/// The config without the flag or constant `key`, which must exist.
pub fn remove(config: &str, key: &str) -> Result<String, String> {
    parse_object("config", config.as_bytes(), CONFIG_BYTES)?;
    let mut text = config.to_string();
    json_text::remove(&mut text, &path_of(config, key));
    if text == config { Err(no_such_flag(key)) } else { Ok(text) }
}

fn no_such_flag(key: &str) -> String {
    format!("There is no flag {key}. See `newsstand flag list`.")
}

/// Where `key` is, or where it would be created.
fn path_of<'a>(config: &str, key: &'a str) -> Vec<&'a str> {
    if !RESERVED.contains(&key) && get(config, &[key]).is_some() { vec![key] } else { vec!["flags", key] }
}

/// Edits a constant, or creates a key. Returns whether the key is now a flag.
fn edit_constant(text: &mut String, key: &str, edit: &FlagEdit) -> Result<bool, String> {
    let path = path_of(text, key);
    let old = get(text, &path);
    let value = match &edit.value {
        Some(value) => typed(key, value, old)?,
        None => old.ok_or_else(|| no_such_flag(key))?.into(),
    };
    let is_new = old.is_none();
    let is_boolean = value == "true" || value == "false";
    // Only a flag has a state and an expiry. A new switch is made a flag too, ready for a rule.
    let is_flag = edit.enabled == Some(false) || edit.expires.is_some() || is_new && is_boolean;
    if !is_flag {
        set(text, &path, &value);
        return Ok(false);
    }

    // A route names a constant's variant by its value, so a constant that becomes a flag keeps that name.
    let [on, off] = if is_new { ["on", "off"] } else { ["true", "false"] };
    let default = match parse(&value) {
        Some(Value::Bool(is_on)) => if is_on { on } else { off }.into(),
        Some(scalar @ (Value::String(_) | Value::Number(_))) if !is_new => constant_variant(&scalar),
        _ => "value".into(),
    };
    if path.len() == 1 {
        json_text::remove(text, &path);
    }
    set(text, &["flags", key], "{}");
    set(text, &["flags", key, "state"], "\"ENABLED\"");
    let variants: &[_] = if is_boolean { &[(on, "true"), (off, "false")] } else { &[(&*default, &*value)] };
    for (name, value) in variants {
        set(text, &["flags", key, "variants", name], value);
    }
    set(text, &["flags", key, "defaultVariant"], &quote(&default));
    Ok(true)
}

fn parse(json: &str) -> Option<Value> {
    serde_json::from_slice(json.as_bytes()).ok()
}

/// The variant that has this name, or else this value.
fn choose(key: &str, variants: &str, text: &str) -> Result<String, String> {
    let variants = json_text::members(variants);
    let has_value = |json| typed(key, text, Some(json)).is_ok_and(|wanted| parse(&wanted) == parse(json));
    let named = variants.iter().find(|(name, _)| name == text);
    let Some((name, _)) = named.or_else(|| variants.iter().find(|(_, json)| has_value(json))) else {
        let names: Vec<_> = variants.iter().map(|(name, _)| name.as_str()).collect();
        return Err(format!("{key} has no variant {text}. Choose one of: {}.", names.join(", ")));
    };
    Ok(name.clone())
}

/// `text` as JSON of the type that `current` has, so that 1.10 stays a version and "no" never becomes a truthy string.
fn typed(key: &str, text: &str, current: Option<&str>) -> Result<String, String> {
    let json = match text {
        "on" | "off" => (text == "on").to_string(),
        _ if parse(text).is_some() => json_text::compact(text),
        _ => quote(text),
    };
    match current.and_then(type_of) {
        None => Ok(json),
        old if old == type_of(&json) => Ok(json),
        Some("text") => Ok(quote(text)),
        Some(old) => Err(format!("{key} takes {old}, not {text}. To change its type, use `newsstand config set`.")),
    }
}

/// A value's type as a message names it. Null has none.
fn type_of(json: &str) -> Option<&'static str> {
    match json.bytes().next()? {
        b'{' => Some("a JSON object"),
        b'[' => Some("a JSON array"),
        b't' | b'f' => Some("on or off"),
        b'"' => Some("text"),
        b'n' => None,
        _ => Some("a number"),
    }
}
