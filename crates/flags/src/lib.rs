//! Config and flags: a flagd definition or plain JSON, checked and compiled once.
//! A `Config` that exists is valid, so evaluating it parses nothing but the request.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]

pub mod edit;
mod json_text;
pub mod ofrep;
mod targeting;
mod variant;

use kv_patterns::module_cache::Record;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use targeting::{Compiler, Rule};
pub use targeting::{Mentions, Reads};

pub const CONFIG_BYTES: u64 = 256 * 1024;
pub const REQUEST_BYTES: u64 = 16 * 1024;

/// How deep lists and objects may nest: in a config, in a context, and in what a rule computes.
const NESTING: usize = 64;

/// The year 5138 in seconds, and 1973 in milliseconds: a larger `expires` is in the wrong unit.
const LAST_EXPIRY_S: u64 = 100_000_000_000;

type Object = Map<String, Value>;

#[derive(Default)]
pub struct Config {
    members: BTreeMap<String, Member>,
    /// The flag set's own metadata, which its flags inherit and its constants do not.
    metadata: Object,
}

enum Member {
    Constant(Value),
    Flag(Box<Flag>),
}

struct Flag {
    enabled: bool,
    variants: Object,
    /// With none, a client uses the default in its own code.
    default: Option<String>,
    targeting: Option<Rule>,
    split: Option<targeting::Split>,
    reads: Reads,
    metadata: Object,
    public: bool,
    expires_s: Option<u64>,
}

impl Record for Config {
    fn absent() -> Self {
        Self::default()
    }

    fn parse(value: &[u8], _: Option<&str>) -> kv_patterns::Result<Self> {
        Self::parse(value).map_err(kv_patterns::Error::new)
    }
}

impl Config {
    /// The error names the flag at fault, and the reason.
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let mut document = parse_object("config", json, CONFIG_BYTES)?;
        document.remove("$schema");
        let flags = take_object(&mut document, "flags")?;
        let shared = take_object(&mut document, "$evaluators")?;
        let metadata = take_object(&mut document, "metadata")?;
        if let Some(key) = flags.keys().find(|key| document.contains_key(*key)) {
            return Err(format!("{key:?} is both in \"flags\" and at the top level. Rename one."));
        }

        let mut compiler = Compiler::new(&shared);
        let mut members = BTreeMap::new();
        for (key, value) in document {
            members.insert(key, Member::Constant(value));
        }
        for (key, value) in flags {
            let member = match value {
                Value::Object(fields) if fields.contains_key("variants") => {
                    let flag = Flag::parse(fields, &metadata, &mut compiler);
                    Member::Flag(Box::new(flag.map_err(|reason| format!("Flag {key:?}: {reason}"))?))
                }
                value => Member::Constant(value),
            };
            members.insert(key, member);
        }
        Ok(Self { members, metadata })
    }
}

impl Flag {
    fn parse(mut fields: Object, inherited: &Object, compiler: &mut Compiler) -> Result<Self, String> {
        let enabled = match fields.get("state").and_then(Value::as_str) {
            Some("ENABLED") => true,
            Some("DISABLED") => false,
            _ => return Err("\"state\" must be \"ENABLED\" or \"DISABLED\".".into()),
        };
        let variants = take_object(&mut fields, "variants")?;
        if variants.is_empty() {
            return Err("\"variants\" must name at least one value.".into());
        }
        let default = match fields.remove("defaultVariant") {
            None | Some(Value::Null) => None,
            Some(Value::String(name)) if variants.contains_key(&name) => Some(name),
            Some(other) => return Err(format!("\"defaultVariant\" is {other}, which is not one of its variants.")),
        };
        let rule = take_object(&mut fields, "targeting")?;
        let targeting = if rule.is_empty() { None } else { Some(compiler.compile(&Value::Object(rule))?) };

        let mut metadata = inherited.clone();
        metadata.extend(take_object(&mut fields, "metadata")?);
        for (name, value) in &metadata {
            let (valid, expected) = match name.as_str() {
                "public" => (value.is_boolean(), "true or false"),
                "expires" => (value.as_u64().is_some_and(|time| time < LAST_EXPIRY_S), "a time in whole Unix seconds"),
                _ => (value.is_string() || value.is_number() || value.is_boolean(), "a string, number or boolean"),
            };
            if !valid {
                return Err(format!("The metadata {name:?} must be {expected}."));
            }
        }
        compiler.count_copy(inherited)?;
        let public = metadata.get("public").and_then(Value::as_bool).unwrap_or(false);
        let expires_s = metadata.get("expires").and_then(Value::as_u64);
        let reads = targeting.as_ref().filter(|_| enabled).map(Reads::of).unwrap_or_default();
        let split = targeting.as_ref().and_then(targeting::Split::of);
        Ok(Self { enabled, variants, default, targeting, split, reads, metadata, public, expires_s })
    }

    fn has_expired(&self, now_s: u64) -> bool {
        self.expires_s.is_some_and(|end| end <= now_s)
    }
}

fn parse_object(what: &str, json: &[u8], limit: u64) -> Result<Object, String> {
    if json.len() as u64 > limit {
        return Err(format!("The {what} is over the limit of {limit} bytes."));
    }
    match serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)) {
        Ok(value) if nesting(&value) > NESTING => Err(format!("The {what} nests more than {NESTING} deep.")),
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(format!("The {what} must be a JSON object.")),
        Err(error) => Err(format!("The {what} cannot be read as JSON: {error}.")),
    }
}

/// How deep lists and objects nest. serde_json stops at 128 levels, which bounds this recursion.
pub fn nesting(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}

/// Removes a member that is optional, and an object if it is there.
fn take_object(from: &mut Object, name: &str) -> Result<Object, String> {
    match from.remove(name) {
        None | Some(Value::Null) => Ok(Object::new()),
        Some(Value::Object(object)) => Ok(object),
        Some(_) => Err(format!("{name:?} must be an object.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn refusal(config: impl ToString) -> String {
        Config::parse(config.to_string().as_bytes()).err().expect("a refusal")
    }

    #[test]
    fn a_bad_flag_is_refused_by_name_and_reason() {
        for (field, value, reason) in [
            ("state", json!("on"), "ENABLED"),
            ("variants", json!([true]), "must be an object"),
            ("variants", json!({}), "at least one"),
            ("defaultVariant", json!("of"), "\"of\""),
            ("targeting", json!({"matches": ["a", "b"]}), "\"matches\""),
            ("metadata", json!({"public": "yes"}), "true or false"),
            ("metadata", json!({"expires": 1_800_000_000_000_u64}), "seconds"),
            ("metadata", json!({"owners": []}), "owners"),
        ] {
            let mut flag = json!({"state": "ENABLED", "variants": {"on": true}, "defaultVariant": "on"});
            flag[field] = value;
            let refusal = refusal(json!({"flags": {"beta": flag}}));
            assert!(refusal.starts_with("Flag \"beta\": ") && refusal.contains(reason), "{refusal}");
        }
    }

    #[test]
    fn a_bad_document_is_refused() {
        assert!(refusal("{\n\"a\": }").contains("line 2"));
        assert!(refusal("[]").contains("JSON object"));
        assert!(refusal(json!({"a": 1, "flags": {"a": 2}})).contains("both"));
        assert!(refusal(json!({"a": "x".repeat(256 * 1024)})).contains("limit"));
        assert!(refusal(format!("{{\"a\":{}{}}}", "[".repeat(64), "]".repeat(64))).contains("64 deep"));
        assert!(refusal("[".repeat(100_000)).contains("recursion"));
    }

    #[test]
    fn inherited_metadata_cannot_multiply_without_bound() {
        let flags: Object =
            (0..99).map(|n| (n.to_string(), json!({"state": "ENABLED", "variants": {"a": 1}}))).collect();
        assert!(refusal(json!({"flags": flags, "metadata": {"note": "x".repeat(100_000)}})).contains("limit"));
    }

    #[test]
    fn a_byte_order_mark_is_ignored() {
        assert_eq!(Config::parse("\u{feff}{\r\n\t\"a\": 1}".as_bytes()).unwrap().members.len(), 1);
    }
}
