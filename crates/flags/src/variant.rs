//! Which variant of a flag a context gets. OFREP and flag routes both decide it here, so they always agree.

use super::targeting::{Evaluator, Rule};
use super::{Config, Flag, Member, Mentions, Object, Reads};
use serde_json::Value;

pub(super) struct Resolution<'a> {
    /// With none, a client uses the default in its own code.
    pub variant: Option<&'a str>,
    /// flagd's reason, such as `TARGETING_MATCH`.
    pub reason: &'static str,
}

impl Flag {
    /// `evaluate` runs the flag's rule, and is called only if there is one to run.
    pub(super) fn resolve(
        &self,
        now_s: u64,
        evaluate: impl FnOnce(&Rule) -> Result<Option<String>, &'static str>,
    ) -> Result<Resolution<'_>, String> {
        if !self.enabled || self.has_expired(now_s) {
            return Ok(Resolution { variant: None, reason: "DISABLED" });
        }
        let Some(name) = self.targeting.as_ref().map_or(Ok(None), evaluate)? else {
            let reason = if self.targeting.is_none() && self.default.is_some() { "STATIC" } else { "DEFAULT" };
            return Ok(Resolution { variant: self.default.as_deref(), reason });
        };
        match self.variants.get_key_value(&name) {
            Some((name, _)) => Ok(Resolution { variant: Some(name), reason: "TARGETING_MATCH" }),
            None => Err(format!("The targeting chose \"{name:.100}\", which is not a variant.")),
        }
    }
}

impl Config {
    /// The name of the variant that OFREP gives for this context. A constant's variant is its value as text.
    /// There is none if the flag is missing, disabled or expired, if it picks no variant, or if its rule fails.
    pub fn variant(&self, key: &str, context: &Object, now_s: u64) -> Option<String> {
        match self.members.get(key).filter(|_| has_valid_targeting_key(context))? {
            Member::Constant(value) => Some(constant_variant(value)),
            Member::Flag(flag) => {
                let evaluate = |rule: &Rule| match &flag.split {
                    Some(split) => Ok(context.get("targetingKey").and_then(|id| split.variant(key, id.as_str()?))),
                    None => Evaluator::new(context, now_s).variant(key, rule),
                };
                flag.resolve(now_s, evaluate).ok()?.variant.map(Into::into)
            }
        }
    }

    /// The other name by which a route may list a variant: its value as text, as for a constant. So `true` lists the
    /// variant `on` of a switch. There is none if that is a variant's own name.
    pub fn variant_alias(&self, key: &str, variant: &str) -> Option<String> {
        let Member::Flag(flag) = self.members.get(key)? else { return None };
        let value = flag.variants.get(variant).filter(|value| !value.is_object() && !value.is_array())?;
        Some(constant_variant(value)).filter(|alias| !flag.variants.contains_key(alias))
    }

    /// What the flag's variant can depend on. A constant, and a missing or disabled flag, depend on nothing.
    pub fn reads(&self, key: &str) -> Reads {
        if let Some(Member::Flag(flag)) = self.members.get(key) { flag.reads } else { Reads::default() }
    }

    /// What the flags' rules say about an attribute. A disabled flag counts, since it may be enabled at any time.
    pub fn mentions(&self, attribute: &str) -> Mentions {
        let rules = self.members.values().filter_map(|member| match member {
            Member::Flag(flag) => flag.targeting.as_ref(),
            Member::Constant(_) => None,
        });
        Mentions::of(attribute, rules)
    }

    /// Whether there is a flag or constant with this key.
    pub fn has(&self, key: &str) -> bool {
        self.members.contains_key(key)
    }

    /// Whether the flag defines this variant. A constant has every value of its type, since an edit may set any:
    /// a switch that is `false` now also has the variant `true`.
    pub fn has_variant(&self, key: &str, variant: &str) -> bool {
        match self.members.get(key) {
            None => false,
            Some(Member::Flag(flag)) => flag
                .variants
                .keys()
                .any(|name| name == variant || self.variant_alias(key, name).as_deref() == Some(variant)),
            Some(Member::Constant(Value::String(_) | Value::Null)) => true,
            Some(Member::Constant(value)) => serde_json::from_slice::<Value>(variant.as_bytes())
                .is_ok_and(|other| std::mem::discriminant(&other) == std::mem::discriminant(value)),
        }
    }
}

pub(super) fn constant_variant(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub(super) fn has_valid_targeting_key(context: &Object) -> bool {
    context.get("targetingKey").is_none_or(|key| key.is_string() || key.is_null())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn config() -> Config {
        let flag = |state, default: Option<&str>, targeting| {
            json!({"state": state, "variants": {"a": 1, "b": 2}, "defaultVariant": default, "targeting": targeting,
                   "metadata": {"expires": 100}})
        };
        let config = json!({"closed": false, "mode": "calm", "limit": 25, "flags": {
            "echo": flag("ENABLED", Some("a"), json!({"var": "pick"})),
            "off": flag("DISABLED", Some("a"), json!({"var": "pick"})),
            "bare": flag("ENABLED", None, json!({})),
        }});
        Config::parse(config.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn a_variant_is_named_only_where_ofrep_gives_a_value() {
        for (key, context, now_s, expected) in [
            ("echo", json!({"pick": "b"}), 99, Some("b")),
            ("echo", json!({}), 99, Some("a")),
            ("echo", json!({"pick": "b"}), 100, None),
            ("echo", json!({"pick": "c"}), 99, None),
            ("echo", json!({"targetingKey": 7}), 99, None),
            ("off", json!({"pick": "b"}), 99, None),
            ("bare", json!({}), 99, None),
            ("absent", json!({}), 99, None),
            ("closed", json!({}), 99, Some("false")),
            ("mode", json!({}), 99, Some("calm")),
            ("limit", json!({}), 99, Some("25")),
        ] {
            assert_eq!(
                config().variant(key, context.as_object().unwrap(), now_s).as_deref(),
                expected,
                "{key} {context}"
            );
        }
    }

    #[test]
    fn a_plain_split_agrees_with_the_evaluator() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let buckets = json!([["a", random.i64(-1..4)], ["b", random.i64(-1..4)], ["c"]]);
            let flag = |targeting| {
                let flag = json!({"state": "ENABLED", "variants": {"a": 1, "b": 2, "c": 3}, "targeting": targeting});
                Config::parse(json!({"flags": {"home": flag}}).to_string().as_bytes()).unwrap()
            };
            let [plain, wrapped] = [json!({"fractional": buckets}), json!({"or": [{"fractional": buckets}]})].map(flag);
            assert!(matches!(&plain.members["home"], Member::Flag(flag) if flag.split.is_some()));
            for id in [json!(random.u32(..).to_string()), json!(""), json!(null)] {
                let context = Object::from_iter([("targetingKey".into(), id)]);
                assert_eq!(plain.variant("home", &context, 0), wrapped.variant("home", &context, 0), "{buckets}");
            }
        }
    }

    #[test]
    fn only_an_enabled_rule_reads_the_context() {
        assert_eq!(config().reads("echo"), Reads { targeting_key: false, visitor: true, country: false, url: false });
        assert_eq!(["off", "bare", "closed", "absent"].map(|key| config().reads(key)), [Reads::default(); 4]);
    }

    #[test]
    fn a_variant_is_also_named_by_its_value_unless_another_has_that_name() {
        let flag = json!({"state": "ENABLED", "variants": {"on": true, "dark": "black", "old": "dark", "all": []}});
        let config = Config::parse(json!({"flags": {"f": flag}}).to_string().as_bytes()).unwrap();
        let aliases = ["on", "dark", "old", "all"].map(|name| config.variant_alias("f", name));
        assert_eq!(aliases, [Some("true".into()), Some("black".into()), None, None]);
        assert_eq!(["true", "false"].map(|name| config.has_variant("f", name)), [true, false]);
    }

    #[test]
    fn a_constant_has_every_variant_of_its_type() {
        let has = |(key, variant)| config().has_variant(key, variant);
        assert_eq!([("off", "b"), ("closed", "true"), ("mode", "storm"), ("limit", "50")].map(has), [true; 4]);
        assert_eq!([("off", "c"), ("closed", "on"), ("absent", "a"), ("limit", "true")].map(has), [false; 4]);
        assert_eq!(["off", "limit", "absent"].map(|key| config().has(key)), [true, true, false]);
    }
}
