use super::*;

fn fill(pattern: &str, text: &str, template: &str) -> Option<String> {
    Pattern::from(pattern.to_owned()).captures(text)?.fill(template, &str::to_owned, &mut 100)
}

#[test]
fn wildcards_are_greedy_and_placeholders_keep_to_a_segment() {
    assert_eq!(fill("/:a-:b", "/x-y-z", ":a|:b").unwrap(), "x-y|z");
    assert_eq!(fill("/*/:file.png", "/a/b/é.png", ":splat|:file").unwrap(), "a/b|é");
    assert_eq!(fill("/:lang/*", "/fr/a/b", ":lang|:splat").unwrap(), "fr|a/b");
    assert_eq!(fill("/a/*", "/a/", "[:splat]").unwrap(), "[]");
    assert_eq!(fill("/a/:b", "/a/", ""), None);
    assert_eq!(fill("/:a", "/x/y", ""), None);
    assert_eq!(fill("https://:sub.test/:file", "https://a.test/b.c", ":sub|:file").unwrap(), "a|b.c");
    assert_eq!(fill("https://:sub.test/*", "https://a.b.test/", ""), None);
}

#[test]
fn escaped_and_captured_marks_are_plain_text() {
    assert_eq!(fill("/%2A%3Aa/12:30", "/*:a/12:30", "ok").unwrap(), "ok");
    assert_eq!(fill("/:id/:id2", "/:id2/y", ":id|:id2|:other").unwrap(), ":id2|y|:other");
}

#[test]
fn a_stored_pattern_past_the_limit_still_matches() {
    let pattern = format!("/{}!", (0..200).map(|n| format!(":p{n}-")).collect::<String>());
    assert!(Pattern::parse(&pattern).unwrap_err().contains("20 placeholders"));
    assert_eq!(fill(&pattern, &format!("/{}", "-".repeat(4000)), ""), None);
    assert_eq!(fill(&pattern, &format!("/{}!", "x-".repeat(200)), ":p0:p199").unwrap(), "xx");
}

#[test]
fn captured_text_must_fit_the_room() {
    let text = format!("/{}", "x".repeat(50));
    assert_eq!(fill("/*", &text, ":splat:splat").unwrap().len(), 100);
    assert_eq!(fill("/*", &text, ":splat:splat:splat"), None);
}

/// What a backtracking regular expression captures, from the last placeholder to the first.
fn backtrack<'a>(placeholders: &[Placeholder], end: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let Some((first, others)) = placeholders.split_first() else { return (text == end).then(Vec::new) };
    let text = text.strip_prefix(&first.before)?;
    (usize::from(!first.stops.is_empty())..=text.len()).rev().find_map(|length| {
        let (value, rest) = text.split_at_checked(length).filter(|(value, _)| !value.contains(first.stops))?;
        Some([backtrack(others, end, rest)?, vec![value]].concat())
    })
}

fn draw(random: &mut fastrand::Rng, from: &[&str], most: usize) -> String {
    (0..random.usize(..most)).map(|_| from[random.usize(..from.len())]).collect()
}

#[test]
fn a_pattern_captures_what_backtracking_does() {
    let random = &mut fastrand::Rng::with_seed(1);
    let mut matched = 0;
    for _ in 0..100_000 {
        let start = ["/", "https://"][random.usize(..2)];
        let parts = [":a", ":a", "-", "/", ".", "é"];
        let source = [start.into(), draw(random, &parts, 5), draw(random, &["*"], 2), draw(random, &parts, 4)];
        let pattern = Pattern::from(source.concat());
        let text = start.to_owned() + &draw(random, &parts[2..], 10);
        let found = pattern.captures(&text).map(|found| found.0.iter().map(|(_, value)| *value).collect());
        assert_eq!(found, backtrack(&pattern.placeholders, &pattern.end, &text), "{} {text}", pattern.source);
        matched += usize::from(found.is_some());
    }
    assert!(matched > 5000, "only {matched} cases matched");
}

#[test]
fn a_glob_matches_what_backtracking_does() {
    let random = &mut fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let source = draw(random, &["*", "-", "/", "é"], 7);
        let text = draw(random, &["-", "/", "é"], 8);
        let pattern = Pattern::from(source.clone());
        assert_eq!(glob(&source, &text), backtrack(&pattern.placeholders, &pattern.end, &text).is_some(), "{source}");
    }
    assert!(!glob("/:a", "/b") && !glob("/%61", "/a"), "a glob has no placeholders or escapes");
}

#[test]
fn a_second_star_is_refused_with_the_limit() {
    assert!(
        Pattern::parse("/*/*.js").unwrap_err().starts_with("The pattern has more than one *, and one is the limit.")
    );
    assert!(Pattern::parse("/:a/:a").unwrap_err().starts_with("The pattern has :a twice"));
}
