//! Conditional and range requests for `GET` and `HEAD`, in the order of RFC 9110 §13.2.2.

use super::headers::parse_date;

/// The request headers without which the verdict is always the whole representation, the most common first.
pub const HEADERS: [&str; 5] = ["if-none-match", "if-modified-since", "range", "if-match", "if-unmodified-since"];

#[derive(Clone, Copy, Default)]
pub struct Validators<'a> {
    pub etag: Option<&'a str>,
    /// Unix seconds.
    pub modified: Option<u64>,
    /// Absent where ranges do not apply.
    pub size: Option<u64>,
    /// Whether `If-Modified-Since` must equal `modified`. A later date may have come from some other copy of the URL.
    pub exact_date: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Whole,
    NotModified,
    Failed,
    Part { start: u64, length: u64 },
    Unsatisfiable,
}

pub fn evaluate(header: impl Fn(&'static str) -> Option<String>, current: Validators) -> Verdict {
    let date = |name| parse_date(&header(name)?);
    let dates = |name| Some((current.modified?, date(name)?));
    let holds = match header("if-match") {
        Some(tags) => matches(&tags, current.etag, Strength::Strong),
        None => dates("if-unmodified-since").is_none_or(|(modified, given)| modified <= given),
    };
    if !holds {
        return Verdict::Failed;
    }
    let known = match header("if-none-match") {
        Some(tags) => matches(&tags, current.etag, Strength::Weak),
        None if current.exact_date => date("if-modified-since").is_some_and(|date| Some(date) == current.modified),
        None => dates("if-modified-since").is_some_and(|(modified, given)| modified <= given),
    };
    if known {
        return Verdict::NotModified;
    }
    let unchanged = |validator: String| match parse_date(&validator) {
        Some(date) => current.modified == Some(date),
        None => validator.starts_with('"') && current.etag == Some(&validator),
    };
    let part = current.size.and_then(|size| range(&header("range")?, size));
    part.filter(|_| header("if-range").is_none_or(unchanged)).unwrap_or(Verdict::Whole)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Strength {
    Strong,
    Weak,
}

/// Whether a list of entity tags, or `*`, names a representation that exists (§8.8.3.2).
pub fn matches(tags: &str, etag: Option<&str>, strength: Strength) -> bool {
    fn opaque(tag: &str, strength: Strength) -> Option<&str> {
        tag.strip_prefix("W/").map_or(Some(tag), |rest| (strength == Strength::Weak).then_some(rest))
    }
    let own = etag.and_then(|etag| opaque(etag, strength));
    let same = |tag: &str| own.is_some() && opaque(tag.trim(), strength) == own;
    // A tag may itself hold a comma.
    tags.trim() == "*" || same(tags) || tags.split(',').any(same)
}

/// One byte range. Several, or a malformed one, are answered in full, as §14.2 allows.
fn range(field: &str, size: u64) -> Option<Verdict> {
    let (unit, range) = field.split_once('=')?;
    let (first, last) = range.trim().split_once('-').filter(|_| unit.eq_ignore_ascii_case("bytes"))?;
    let (start, end) = match (first, last) {
        ("", suffix) if size == 0 && digits(suffix)? > 0 => return None,
        ("", suffix) => (size.saturating_sub(digits(suffix)?), size),
        (first, "") => (digits(first)?, size),
        (first, last) if digits(first)? > digits(last)? => return None,
        (first, last) => (digits(first)?, digits(last)?.saturating_add(1).min(size)),
    };
    Some(if start < end { Verdict::Part { start, length: end - start } } else { Verdict::Unsatisfiable })
}

/// HTTP's `1*DIGIT`, which has no sign and no upper limit.
pub fn digits(text: &str) -> Option<u64> {
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().unwrap_or(u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    const BEFORE: &str = "Thu, 01 Jan 1970 00:00:59 GMT";
    const THEN: &str = "Thu, 01 Jan 1970 00:01:00 GMT";

    fn ask(headers: &[(&str, &str)]) -> Verdict {
        let header = |name| headers.iter().find(|(known, _)| *known == name).map(|(_, value)| value.to_string());
        evaluate(header, Validators { etag: Some("\"a\""), modified: Some(60), size: Some(10), exact_date: false })
    }

    #[test]
    fn if_none_match_compares_weakly_and_outranks_the_date() {
        assert_eq!(ask(&[("if-none-match", "\"b\", W/\"a\"")]), NotModified);
        assert_eq!(ask(&[("if-none-match", "\"b\""), ("if-modified-since", THEN)]), Whole);
        assert_eq!(ask(&[("if-modified-since", THEN)]), NotModified);
        assert_eq!(ask(&[("if-modified-since", BEFORE)]), Whole);
    }

    #[test]
    fn an_exact_date_is_not_matched_by_a_later_one() {
        let header = |name| (name == "if-modified-since").then(|| THEN.into());
        let ask = |modified| evaluate(header, Validators { modified, exact_date: true, ..Validators::default() });
        assert_eq!([Some(60), Some(59), None].map(ask), [NotModified, Whole, Whole]);
    }

    #[test]
    fn if_match_compares_strongly_and_outranks_the_date() {
        assert_eq!(ask(&[("if-match", "W/\"a\"")]), Failed);
        assert_eq!(ask(&[("if-match", "*"), ("if-unmodified-since", BEFORE)]), Whole);
        assert_eq!(ask(&[("if-unmodified-since", BEFORE)]), Failed);
    }

    #[test]
    fn ranges_are_clamped_refused_or_ignored() {
        for (field, verdict) in [
            ("bytes=2-4", Part { start: 2, length: 3 }),
            ("bytes=8-99999999999999999999999", Part { start: 8, length: 2 }),
            ("bytes=-99", Part { start: 0, length: 10 }),
            ("bytes=10-", Unsatisfiable),
            ("bytes=-0", Unsatisfiable),
            ("bytes=4-2", Whole),
            ("bytes=0-1,3-4", Whole),
            ("lines=0-1", Whole),
        ] {
            assert_eq!(ask(&[("range", field)]), verdict, "{field}");
        }
    }

    #[test]
    fn if_range_needs_an_exact_strong_validator() {
        for (validator, part) in [("\"a\"", true), (THEN, true), ("W/\"a\"", false), (BEFORE, false)] {
            assert_eq!(ask(&[("range", "bytes=0-0"), ("if-range", validator)]) != Whole, part, "{validator}");
        }
    }
}
