use super::*;
use crate::error::Code;
use crate::format::index::Index;
use kv_patterns::module_cache::Record;
use serde_json::json;

fn refusal(document: impl ToString) -> String {
    let problem = Settings::from_document(document.to_string().as_bytes()).unwrap_err();
    assert_eq!(problem.code, Code::Invalid);
    problem.detail
}

const MISTYPED: [(&str, &str); 17] = [
    ("/members/* ", "white space"),
    ("/members/ *", "white space"),
    ("/members/*\n", "white space"),
    ("/members\u{a0}/*", "white space"),
    ("/members/*\u{200b}", "white space"),
    ("/members/*, /staff/*", "white space"),
    ("/members/*,/staff/*", "a list"),
    ("/{members,staff}/*", "braces"),
    ("/(members|staff)/*", "a list"),
    ("/members/.*", "regular expression"),
    ("/members(.*)", "regular expression"),
    ("/members/*$", "regular expression"),
    ("/members/:splat", "placeholder"),
    ("/members/:path*", "placeholder"),
    ("/members/[...slug]", "placeholder"),
    ("/members/<id>/pay", "placeholder"),
    ("/members/**/*", "**/"),
];

#[test]
fn a_mistyped_route_is_refused_if_it_is_private_and_otherwise_warned_of() {
    for (path, reason) in MISTYPED {
        for private in [json!({"path": path, "private": true}), json!({"path": path, "require": {}})] {
            let document = json!({"routes": [private]});
            assert!(refusal(&document).contains(reason), "{path}");
            // An earlier build may have stored it.
            assert!(json::read::<Settings>(document.to_string()).unwrap().routes.any_private());
            assert!(Settings::warnings(&document.to_string()).concat().contains(reason), "{path}");
        }
        for public in [json!({"path": path, "ttl": 1}), json!({"path": "/*", "except": [path]})] {
            let document = json!({"routes": [public]}).to_string();
            Settings::from_document(document.as_bytes()).unwrap();
            assert!(Settings::warnings(&document).concat().contains(reason), "{path}");
        }
    }
}

#[test]
fn an_unusual_path_that_can_be_meant_is_accepted() {
    for path in ["/members/**", "/board papers/*", "/wiki/User:*", "/pay (2030)/*", "/pay.*", "/c++/*", "/.git/*"] {
        let document = json!({"routes": [{"path": path, "private": true}]}).to_string();
        Settings::from_document(document.as_bytes()).unwrap();
        assert_eq!(Settings::warnings(&document), [""; 0]);
    }
}

#[test]
fn a_key_that_is_given_twice_is_refused_where_it_decides_access() {
    for (document, key) in [
        (r#"{"routes": [{"path": "/m/*", "private": true}], "routes": []}"#, "routes"),
        (r#"{"routes": [{"path": "/m/*", "private": true, "private": false}]}"#, "private"),
        (r#"{"routes": [{"path": "/m/*", "path": "/n/*", "private": true}]}"#, "path"),
        (r#"{"routes": [{"path": "/m/*", "require": {"team": "a", "te\u0061m": "b"}}]}"#, "routes.0.require.team"),
    ] {
        assert!(refusal(document).contains(&format!("`{key}`")), "{}", refusal(document));
    }
    let document = r#"{"routes": [{"path": "/a"}, {"path": "/b", "headers": {"x": "1", "x": "2"}}]}"#;
    Settings::from_document(document.as_bytes()).unwrap();
    assert_eq!(Settings::warnings(document), ["The settings give `routes.1.headers.x` twice. Only the last counts."]);
}

#[test]
fn whatever_is_accepted_can_be_read_back_from_an_index() {
    let requiring = |value: &str| format!(r#"{{"routes": [{{"path": "/x", "require": {{"a": {value}}}}}]}}"#);
    let nested = |depth| requiring(&["[".repeat(depth), "]".repeat(depth)].concat());
    let settings = Settings::from_document(nested(60).as_bytes()).unwrap();
    Index::parse(json::write(&Index { settings, ..Index::default() }).as_bytes(), None).unwrap();
    for depth in [61, 123] {
        assert!(refusal(nested(depth)).contains("64 deep"));
    }
    // serde_json reserves this name as an object's first, which it becomes once the members are sorted.
    assert!(refusal(requiring(r#"{"b": 1, "$serde_json::private::RawValue": 2}"#)).contains("read back"));
}

#[test]
fn storage_is_limited_by_default_on_the_free_plan_alone() {
    let budget = |document: Value| Settings::from_document(document.to_string().as_bytes()).unwrap().storage_budget();
    assert_eq!(budget(json!({})), Some(900_000_000));
    assert_eq!(budget(json!({"plan": "paid"})), None);
    assert_eq!(budget(json!({"plan": "paid", "budget": {"storage": 5_000_000_000_u64}})), Some(5_000_000_000));
}
