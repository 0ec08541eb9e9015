use super::*;
use crate::edit::FlagState;
use serde_json::json;

const CONFIG: &str = r##"{
  "version": "1.9",
  "flags": {
    "theme": {
      "variants": { "light": "#fff", "dark": "#000" },
      "state": "ENABLED",
      "defaultVariant": "light",
      "targeting": { "fractional": [["light", 50], ["dark", 50]] },
      "metadata": { "expires": 100, "owner": "web" }
    },
    "limit": 1e3,
    "ids": [ 12345678901234567890123, 0.10 ]
  },
  "metadata": { "public": true },
  "beta": false
}"##;

fn edited(config: &str, key: &str, edit: Value) -> Result<String, String> {
    apply(config, key, &serde_json::from_value(edit).unwrap())
}

fn flag(config: &str, key: &str, edit: Value) -> String {
    json_text::compact(get(&edited(config, key, edit).unwrap(), &["flags", key]).unwrap())
}

#[test]
fn each_field_changes_one_thing_and_no_other_byte() {
    let rule = "\n      \"targeting\": { \"fractional\": [[\"light\", 50], [\"dark\", 50]] },";
    for (key, edit, old, new) in [
        ("theme", json!({"value": "dark"}), "Variant\": \"light", "Variant\": \"dark"),
        ("theme", json!({"value": "#000"}), "Variant\": \"light", "Variant\": \"dark"),
        ("theme", json!({"enabled": false}), "ENABLED", "DISABLED"),
        ("theme", json!({"expires": 200}), "100", "200"),
        ("theme", json!({"drop_expiry": true}), "\"expires\": 100, ", ""),
        ("theme", json!({"drop_targeting": true}), rule, ""),
        ("version", json!({"value": "1.10"}), "1.9", "1.10"),
        ("version", json!({"value": "on"}), "1.9", "on"),
        ("version", json!({"value": "a\", \"b\": \"c"}), "1.9", r#"a\", \"b\": \"c"#),
        ("limit", json!({"value": "-2.50", "enabled": true, "drop_expiry": true}), "1e3", "-2.50"),
        ("beta", json!({"value": "on"}), "false", "true"),
        ("new", json!({"value": "[1, 2]"}), "0.10 ]", "0.10 ],\n    \"new\": [1,2]"),
        ("metadata", json!({"value": "x"}), "0.10 ]", "0.10 ],\n    \"metadata\": \"x\""),
    ] {
        assert!(CONFIG.contains(old));
        assert_eq!(edited(CONFIG, key, edit), Ok(CONFIG.replace(old, new)));
    }
}

#[test]
fn shipping_a_splits_winner_gives_it_to_everyone() {
    let variants = |text: &str| {
        let config = Config::parse(text.as_bytes()).unwrap();
        let of = |n: u8| config.variant("theme", json!({"targetingKey": n.to_string()}).as_object().unwrap(), 0);
        (0..20).filter(|n| of(*n).as_deref() == Some("dark")).count()
    };
    assert!((1..20).contains(&variants(&edited(CONFIG, "theme", json!({"value": "dark"})).unwrap())));
    assert_eq!(variants(&edited(CONFIG, "theme", json!({"value": "dark", "drop_targeting": true})).unwrap()), 20);
}

#[test]
fn a_new_switch_is_a_flag() {
    assert_eq!(
        edited("{}", "sale", json!({"value": "on"})).unwrap(),
        r#"{
  "flags": {
    "sale": {
      "state": "ENABLED",
      "variants": {
        "on": true,
        "off": false
      },
      "defaultVariant": "on"
    }
  }
}"#
    );
    assert_eq!(
        flag("{}", "note", json!({"value": "hi", "expires": 5})),
        r#"{"state":"ENABLED","variants":{"value":"hi"},"defaultVariant":"value","metadata":{"expires":5}}"#
    );
}

#[test]
fn a_constant_that_becomes_a_flag_keeps_its_value_and_its_variants_name() {
    assert_eq!(
        flag(CONFIG, "beta", json!({"value": "on", "expires": 5})),
        r#"{"state":"ENABLED","variants":{"true":true,"false":false},"defaultVariant":"true","metadata":{"expires":5}}"#
    );
    assert_eq!(
        flag(CONFIG, "version", json!({"enabled": false})),
        r#"{"state":"DISABLED","variants":{"1.9":"1.9"},"defaultVariant":"1.9"}"#
    );
    assert_eq!(
        flag(CONFIG, "ids", json!({"enabled": false})),
        r#"{"state":"DISABLED","variants":{"value":[12345678901234567890123,0.10]},"defaultVariant":"value"}"#
    );
    let timed = edited(CONFIG, "beta", json!({"expires": 5})).unwrap();
    assert!(flag(&timed, "beta", json!({"value": "on"})).contains(r#""defaultVariant":"true""#));
}

#[test]
fn a_bad_edit_is_refused_with_the_reason() {
    for (key, edit, reason) in [
        ("theme", json!({"value": "blue"}), "theme has no variant blue. Choose one of: light, dark."),
        ("beta", json!({"value": "no"}), "beta takes on or off, not no."),
        ("limit", json!({"value": "1, \"x\": 2"}), "limit takes a number"),
        ("absent", json!({"enabled": false}), "There is no flag absent."),
        ("metadata", json!({"drop_targeting": true}), "There is no flag metadata."),
        ("theme", json!({}), "changes nothing"),
        ("theme", json!({"expires": 1, "drop_expiry": true}), "not both"),
        ("theme", json!({"expires": 1_800_000_000_000_u64}), "Unix seconds"),
        ("version", json!({"value": "x".repeat(256 * 1024)}), "over the limit"),
    ] {
        let refusal = edited(CONFIG, key, edit).unwrap_err();
        assert!(refusal.contains(reason), "{refusal}");
    }
    assert!(edited("{\"a\":", "a", json!({"value": "1"})).unwrap_err().contains("cannot be read as JSON"));
    assert!(serde_json::from_value::<FlagEdit>(json!({"disable": true})).is_err());
}

#[test]
fn remove_takes_out_one_flag_or_constant() {
    assert_eq!(remove(CONFIG, "limit"), Ok(CONFIG.replace("\n    \"limit\": 1e3,", "")));
    assert_eq!(remove(CONFIG, "beta"), Ok(CONFIG.replace(",\n  \"beta\": false", "")));
    for key in ["absent", "flags", "metadata"] {
        assert_eq!(remove(CONFIG, key), Err(no_such_flag(key)));
    }
}

#[test]
fn summaries_keep_the_order_and_spelling_of_the_config() {
    let all = summaries(CONFIG, 99);
    let values: Vec<_> = all.iter().map(|flag| format!("{}={}", flag.key, flag.json.as_ref().unwrap())).collect();
    assert_eq!(
        values.join(" "),
        r##"theme="#fff" limit=1e3 ids=[12345678901234567890123,0.10] version="1.9" beta=false"##
    );
    assert_eq!(
        json!(all[..2]),
        json!([
            {"key": "theme", "kind": "flag", "state": "enabled", "expires": 100, "expired": false, "public": true,
             "variants": [{"name": "light", "json": "\"#fff\""}, {"name": "dark", "json": "\"#000\""}],
             "default": "light", "json": "\"#fff\"", "targeting": true},
            {"key": "limit", "kind": "constant", "state": "enabled", "expires": null, "expired": false, "public": false,
             "variants": [], "default": null, "json": "1e3", "targeting": false},
        ])
    );
}

#[test]
fn a_summary_applies_an_inherited_expiry() {
    let config = r#"{"metadata": {"expires": 7}, "flags": {"a": {"state": "DISABLED", "variants": {"x": 1}}}}"#;
    let at = |now_s| summaries(config, now_s).remove(0);
    assert_eq!((at(6).expired, at(7).expired, at(7).expires), (false, true, Some(7)));
    assert_eq!((at(7).state, at(7).json), (FlagState::Disabled, None));
}
