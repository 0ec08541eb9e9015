use super::*;

fn apply(rules: &str, host: &str, path: &str) -> Vec<String> {
    let mut headers = vec![("cache-control".into(), "own".into())];
    HeaderRules::parse(rules).unwrap().apply(host, path, &mut headers);
    headers.iter().map(|(name, value)| format!("{name}: {value}")).collect()
}

#[test]
fn the_first_rule_replaces_and_later_ones_add_in_pattern_order() {
    let rules = "\u{feff}/a/*\r\n\tCache-Control: b\r\n\r\n# all\r\n/*\r\n  Cache-Control: a\r\n/empty\r\n";
    assert_eq!(apply(rules, "a.test", "/a/x"), ["cache-control: a, b"]);
    assert_eq!(apply(rules, "a.test", "/b"), ["cache-control: a"]);
}

#[test]
fn a_rule_removes_before_it_sets() {
    let rules = "/*\n X-A: 1\n/a\n X-A: 2\n ! X-A\n/a\n ! Cache-Control";
    assert_eq!(apply(rules, "a.test", "/a"), ["x-a: 2"]);
}

#[test]
fn cookies_stay_apart() {
    assert_eq!(apply("/\n Set-Cookie: a=1\n Set-Cookie: b=2", "", "/")[1..], ["set-cookie: a=1", "set-cookie: b=2"]);
}

#[test]
fn a_host_matches_on_any_port_and_captures_are_escaped() {
    let rules = "https://:site.test/*\n Link: <https://b.test/:site/:splat>";
    assert_eq!(apply(rules, "A.test:8787", "/é\r\n>")[1], "link: <https://b.test/a/%C3%A9%0D%0A%3E>");
    assert_eq!(apply(rules, "a.other", "/").len(), 1);
}

#[test]
fn a_bad_line_is_named() {
    for line in ["X-A", "X A: 1", ": 1", "X-A:", "! X A", "X-A: a\rb", "http://a.test/", "https://a.test:1/", "/*/*"] {
        assert_eq!(HeaderRules::parse(&format!("/*\n{line}")).unwrap_err().line, 2, "{line}");
    }
    assert_eq!(HeaderRules::parse("X-A: 1").unwrap_err().line, 1);
    assert_eq!(HeaderRules::parse(&"/a\n X-A: 1\n".repeat(101)).unwrap_err().line, 201);
}

#[test]
fn the_stored_form_is_pinned() {
    let stored = r#"[{"path":"/*","set":[["x-a","1"]]},{"path":"/a","unset":["x-a"]}]"#;
    let rules = HeaderRules::parse("/a\n ! X-A\n/*\n X-A: 1").unwrap();
    assert_eq!(serde_json::to_string(&rules).unwrap(), stored);
    assert_eq!(serde_json::from_str::<HeaderRules>(stored).unwrap(), rules);
}

#[test]
fn headers_under_a_bad_path_are_not_blamed_for_it() {
    let RuleError { line, reason } = HeaderRules::parse("/*/*\n X-A: 1\n X B: 2\n/ok\n X-C:").unwrap_err();
    let later: Vec<_> = reason.lines().skip(1).filter_map(|line| line.split(':').next()).collect();
    assert_eq!((line, later), (1, vec!["line 3", "line 5"]));
}

#[test]
fn a_password_is_refused_and_not_echoed() {
    let RuleError { line, reason } = HeaderRules::parse("/*\n  basic-AUTH: team:hunter2").unwrap_err();
    assert!(line == 2 && reason.contains("private route") && !reason.contains("hunter2"), "{reason}");
}

fn stored(set: serde_json::Value, path: &str) -> Vec<(String, String)> {
    let rules: HeaderRules = serde_json::from_value(serde_json::json!([{ "path": "/*", "set": set }])).unwrap();
    let mut headers = Vec::new();
    rules.apply("a.test", path, &mut headers);
    headers
}

#[test]
fn a_stored_password_is_never_sent() {
    assert_eq!(stored(serde_json::json!([["basic-auth", "a:b"], ["x-a", "1"]]), "/"), [("x-a".into(), "1".into())]);
}

#[test]
fn rules_that_multiply_their_input_are_refused() {
    let uses = |count| HeaderRules::parse(&format!("/*\n X-A: {}", ":splat".repeat(count)));
    assert!(uses(20).is_ok() && uses(21).unwrap_err().reason.contains("20 uses"));
    let lines = |count| HeaderRules::parse(&format!("/*\n{}", format!(" X-A: {}\n", "a".repeat(989)).repeat(count)));
    assert!(lines(32).is_ok());
    let RuleError { line, reason } = lines(40).unwrap_err();
    assert_eq!((line, reason.lines().count()), (34, 1), "{reason}");
}

#[test]
fn stored_rules_past_the_limits_add_a_bounded_amount() {
    let size = |headers: Vec<(String, String)>| headers.iter().map(|(_, value)| value.len()).sum::<usize>();
    let long = format!("/{}", "x".repeat(4000));
    assert_eq!(size(stored(vec![vec!["x-a", ":splat"]; 75_000].into(), &long)), 8 * 4000 + 7 * 2);
    let distinct: Vec<_> = (10_000..60_000).map(|n| vec![format!("x-{n}"), "1".into()]).collect();
    assert_eq!(stored(distinct.into(), "/").len(), RESPONSE_BYTES / 40);
}

#[test]
fn a_long_path_cannot_push_out_a_header_that_has_no_placeholder() {
    let set = serde_json::json!([["link", ":splat:splat:splat"], ["x-frame-options", "DENY"]]);
    assert_eq!(stored(set, &format!("/{}", "x".repeat(16_000))), [("x-frame-options".into(), "DENY".into())]);
}
