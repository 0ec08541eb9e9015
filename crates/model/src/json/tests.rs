use super::*;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Deserialize)]
enum Kind {
    Unit,
    Newtype(u8),
    Tuple(bool, String),
    Struct { signed: i64 },
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Everything {
    number: u32,
    float: f64,
    optional: Option<Box<Self>>,
    kinds: Vec<Kind>,
    pairs: BTreeMap<String, (String, u64)>,
    any: Value,
}

const TEXT: &str = r#"{"number": 7, "float": -1.5, "unknown": [{"a": null}], "pairs": {"\u00e9": ["x", 18446744073709551615]},
    "optional": {"optional": null, "any": [true, null, -2, {"b": "\n"}]},
    "kinds": ["Unit", {"Newtype": 3}, {"Tuple": [false, "y"]}, {"Struct": {"signed": -4}}]}"#;

#[test]
fn it_reads_and_refuses_what_serde_json_does() {
    assert_eq!(document::<Everything>(TEXT.as_bytes()).unwrap().kinds.len(), 4);
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut text = TEXT.as_bytes().to_vec();
        let at = random.usize(..text.len());
        text.splice(at..at + random.usize(..2), random.choice(*b"{}[],:\"-.09 en"));
        let expected = serde_json::from_slice::<Everything>(&text).ok();
        refused += usize::from(expected.is_none());
        assert_eq!(document(&text).ok(), expected, "{}", text.escape_ascii());
    }
    assert!((1000..4500).contains(&refused), "{refused}");
}

#[test]
fn a_refusal_names_the_member_and_the_line() {
    for (text, cause) in [
        ("{\n\"number\": -1}", "number: invalid value: integer `-1`, expected u32 at line 2 column 12"),
        (
            r#"{"optional": {"kinds": 1}}"#,
            "optional.kinds: invalid type: integer `1`, expected a sequence at line 1 column 24",
        ),
        (r#"{"kinds": ["Unit", 2]}"#, "kinds[1]: invalid type: integer `2`, expected enum Kind at line 1 column 20"),
        ("[]", "invalid type: sequence, expected struct Everything at line 1 column 0"),
        (r#"{"optional": []}"#, "optional: invalid type: sequence, expected struct Everything at line 1 column 13"),
        ("{} x", "trailing characters at line 1 column 4"),
    ] {
        let problem = document::<Everything>(text.as_bytes()).unwrap_err();
        assert_eq!(problem.detail, format!("The JSON is not valid here: {cause}."));
    }
}
