//! The differences between two settings documents, for people to read.

use crate::json::{Json, Object};

/// The top-level names whose values are not written alike.
pub fn differing(old: &Object, new: &Object) -> Vec<String> {
    let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
    names.filter(|name| old.get(*name) != new.get(*name)).cloned().collect()
}

/// A line for each value that goes and each that comes, among these settings. A list is compared item by item.
pub fn describe(names: &[String], old: &Object, new: &Object) -> Vec<String> {
    let mut lines = Vec::new();
    for name in names {
        let before = items(old.get(name));
        let after = items(new.get(name));
        let removed = before.iter().filter(|item| !after.contains(item)).map(|item| format!("  - {name}: {item}"));
        let added = after.iter().filter(|item| !before.contains(item)).map(|item| format!("  + {name}: {item}"));
        let changes: Vec<_> = removed.chain(added).collect();
        if changes.is_empty() {
            lines.push(format!("  ~ {name}: the order of its items"));
        }
        lines.extend(changes);
    }
    lines
}

fn items(value: Option<&Json>) -> Vec<&Json> {
    match value {
        Some(Json::Array(items)) if !items.is_empty() => items.iter().collect(),
        value => value.into_iter().collect(),
    }
}

#[test]
fn each_change_has_a_line() {
    let parse = |text| serde_json::from_str::<Object>(text).unwrap();
    let old = parse(r#"{"origin": "a", "plan": "paid", "routes": [1, 2], "order": [1, 2], "same": 1}"#);
    let new = parse(r#"{"same": 1, "plan": "free", "routes": [2, 3], "order": [2, 1], "ignore_query": []}"#);
    let expected = [
        r#"  - plan: "paid""#,
        r#"  + plan: "free""#,
        "  - routes: 1",
        "  + routes: 3",
        "  ~ order: the order of its items",
        "  + ignore_query: []",
        r#"  - origin: "a""#,
    ];
    assert_eq!(describe(&differing(&old, &new), &old, &new), expected);
}
