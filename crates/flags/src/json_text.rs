//! Reads and changes JSON as text, so that whatever an edit does not touch keeps its order, spelling and layout.
//! Callers check that the text is valid JSON first. As in serde_json, the last member with a name is the one in force.

use super::Object;
use serde_json::Value;
use std::ops::Range;

/// One member of an object, by its place in the document.
struct Span {
    name: String,
    /// Where its name begins.
    start: usize,
    value: Range<usize>,
}

pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// The value's text with no white space between its tokens.
pub fn compact(json: &str) -> String {
    let mut compact = String::new();
    let mut at = 0;
    while let Some(token) = next_token(json, at) {
        at = token.end;
        compact.push_str(slice(json, token));
    }
    compact
}

/// The names and values of an object's members, in the order written. Any other value has none.
pub fn members(json: &str) -> Vec<(String, &str)> {
    let mut members = Vec::new();
    let mut seen = Object::new();
    for span in spans(json, 0).into_iter().rev() {
        if seen.insert(span.name.clone(), Value::Null).is_none() {
            members.push((span.name, slice(json, span.value)));
        }
    }
    members.reverse();
    members
}

/// The text of the value at `path`.
pub fn get<'a>(json: &'a str, path: &[&str]) -> Option<&'a str> {
    find(json, path).map(|range| slice(json, range))
}

/// Sets the value at `path`, and creates any object on the way to it. A new member goes last.
pub fn set(json: &mut String, path: &[&str], value: &str) {
    if let Some(old) = find(json, path) {
        return json.replace_range(old, value);
    }
    let Some((name, parent)) = path.split_last() else { return };
    if !get(json, parent).is_some_and(|parent| parent.starts_with('{')) {
        set(json, parent, "{}");
    }
    let Some(object) = find(json, parent) else { return };
    // Indenting a document that came on one line could put it over the size limit.
    let is_indented = json.trim().contains('\n') || json.trim() == "{}";
    let member = format!("{}:{}{value}", quote(name), if is_indented { " " } else { "" });
    if let Some(last) = spans(json, object.start).last() {
        let before = slice(json, 0..last.start);
        let space = slice(before, before.trim_end().len()..before.len());
        return json.replace_range(last.value.end..last.value.end, &format!(",{space}{member}"));
    }
    let newline = if json.contains('\r') { "\r\n" } else { "\n" };
    let indent = if json.contains('\t') { "\t" } else { "  " };
    let line = |depth| if is_indented { format!("{newline}{}", indent.repeat(depth)) } else { String::new() };
    json.replace_range(object, &format!("{{{}{member}{}}}", line(path.len()), line(parent.len())));
}

/// Removes every member at `path`, with its comma.
pub fn remove(json: &mut String, path: &[&str]) {
    let Some((name, parent)) = path.split_last() else { return };
    let Some(object) = find(json, parent) else { return };
    for span in spans(json, object.start).iter().rev().filter(|span| span.name == *name) {
        let before = slice(json, 0..span.start).trim_end();
        let Some(after) = next_token(json, span.value.end) else { return };
        let range = match (before.strip_suffix(','), slice(json, after.clone())) {
            (Some(before), _) => before.len()..span.value.end,
            (None, ",") => span.start..next_token(json, after.end).map_or(after.end, |next| next.start),
            (None, _) => before.len()..after.start,
        };
        json.replace_range(range, "");
    }
}

fn slice(json: &str, range: Range<usize>) -> &str {
    json.get(range).unwrap_or_default()
}

fn find(json: &str, path: &[&str]) -> Option<Range<usize>> {
    let mut range = json.find('{')?..json.trim_end().len();
    for name in path {
        range = spans(json, range.start).into_iter().rfind(|span| span.name == *name)?.value;
    }
    Some(range)
}

/// The members of the object that begins at `at`.
fn spans(json: &str, at: usize) -> Vec<Span> {
    let member_after = |at, separator| {
        let separator = next_token(json, at).filter(|token| slice(json, token.clone()) == separator)?;
        let key = next_token(json, separator.end)?;
        let Ok(Value::String(name)) = serde_json::from_slice(slice(json, key.clone()).as_bytes()) else { return None };
        Some(Span { name, start: key.start, value: next_value(json, next_token(json, key.end)?.end)? })
    };
    let mut spans = Vec::new();
    let mut next = member_after(at, "{");
    while let Some(span) = next {
        next = member_after(span.value.end, ",");
        spans.push(span);
    }
    spans
}

fn next_value(json: &str, at: usize) -> Option<Range<usize>> {
    let start = next_token(json, at)?.start;
    let mut end = at;
    let mut depth = 0;
    loop {
        let token = next_token(json, end)?;
        end = token.end;
        match slice(json, token) {
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return Some(start..end);
        }
    }
}

/// The first string, number, keyword or punctuation mark from `at` on.
fn next_token(json: &str, at: usize) -> Option<Range<usize>> {
    let bytes = json.as_bytes();
    let start = at + bytes.get(at..)?.iter().position(|byte| !byte.is_ascii_whitespace())?;
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    let mut end = start + 1;
    match bytes.get(start)? {
        b'"' => {
            while *bytes.get(end)? != b'"' {
                end += if bytes.get(end) == Some(&b'\\') { 2 } else { 1 };
            }
            end += 1;
        }
        first if is_word(first) => end += bytes.get(end..)?.iter().take_while(|byte| is_word(byte)).count(),
        _ => {}
    }
    Some(start..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(json: &str, change: impl Fn(&mut String)) -> String {
        let mut json = json.to_string();
        change(&mut json);
        json
    }

    #[test]
    fn strings_may_hold_punctuation_and_names_may_be_escaped() {
        let json = r#" { "a" : "}\",\\" , "\u00e9": [ {"b": -1.0E+2}, " ]" ], "c": {"d":null} } "#;
        let list = r#"[ {"b": -1.0E+2}, " ]" ]"#;
        assert_eq!(members(json), [("a".into(), r#""}\",\\""#), ("é".into(), list), ("c".into(), r#"{"d":null}"#)]);
        assert_eq!((get(json, &["c", "d"]), get(json, &["é", "b"])), (Some("null"), None));
        assert_eq!(compact(list), r#"[{"b":-1.0E+2}," ]"]"#);
    }

    #[test]
    fn a_new_member_follows_the_documents_layout() {
        for (before, after) in [
            ("{}", "{\n  \"a\": {\n    \"b\": 1\n  }\n}"),
            ("{\"a\":null}\n", "{\"a\":{\"b\":1}}\n"),
            ("{\"z\":0}", "{\"z\":0,\"a\":{\"b\":1}}"),
            (
                "\u{feff}{\r\n\t\"z\": 0\r\n}\r\n",
                "\u{feff}{\r\n\t\"z\": 0,\r\n\t\"a\": {\r\n\t\t\"b\": 1\r\n\t}\r\n}\r\n",
            ),
        ] {
            assert_eq!(changed(before, |json| set(json, &["a", "b"], "1")), after);
        }
    }

    #[test]
    fn a_removed_member_takes_one_comma_with_it() {
        for (before, after) in [
            (r#"{ "a": 1, "b": 2 }"#, r#"{ "b": 2 }"#),
            (r#"{ "b": 2, "a": [1, 1] }"#, r#"{ "b": 2 }"#),
            (r#"{ "a": 1 }"#, "{}"),
            (r#"{"a":1,"a":2,"b":{"a":3},"a":4}"#, r#"{"b":{"a":3}}"#),
        ] {
            assert_eq!(changed(before, |json| remove(json, &["a"])), after);
        }
    }

    #[test]
    fn the_last_member_with_a_name_is_in_force() {
        let json = changed(r#"{"a":1,"a":2}"#, |json| set(json, &["a"], "3"));
        assert_eq!((json.as_str(), members(&json)), (r#"{"a":1,"a":3}"#, vec![("a".into(), "3")]));
    }
}
