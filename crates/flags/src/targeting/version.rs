//! flagd's `sem_ver`: Semantic Versioning 2.0, where a version may also begin with `v` or have fewer than three numbers.

use super::Data;
use std::cmp::Ordering;

pub const COMPARISONS: [&str; 8] = ["=", "!=", "<", "<=", ">", ">=", "^", "~"];

/// Gives none if either version or the comparison is malformed.
pub fn test(left: &Data, comparison: &Data, right: &Data) -> Option<bool> {
    let [left, right] = [left, right].map(|version| match version {
        Data::Float(number) => number.to_string().into(),
        _ => version.to_text(),
    });
    let left = Version::parse(&left)?;
    let right = Version::parse(&right)?;
    let order =
        left.numbers.cmp(&right.numbers).then_with(|| compare_pre_releases(left.pre_release, right.pre_release));
    let [major, minor, _] = left.numbers;
    let [other_major, other_minor, _] = right.numbers;
    Some(match comparison.as_str()? {
        "=" => order.is_eq(),
        "!=" => order.is_ne(),
        "<" => order.is_lt(),
        "<=" => order.is_le(),
        ">" => order.is_gt(),
        ">=" => order.is_ge(),
        "^" => major == other_major,
        "~" => major == other_major && minor == other_minor,
        _ => return None,
    })
}

struct Version<'a> {
    numbers: [u64; 3],
    pre_release: Option<&'a str>,
}

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix(['v', 'V']).unwrap_or(text).split('+').next()?;
        let (core, pre_release) = text.split_once('-').map_or((text, None), |(core, rest)| (core, Some(rest)));
        let mut numbers = [0; 3];
        for (index, number) in core.split('.').enumerate() {
            *numbers.get_mut(index)? = number.parse().ok().filter(|_| is_identifier(number))?;
        }
        pre_release.is_none_or(|text| text.split('.').all(is_identifier)).then_some(Self { numbers, pre_release })
    }
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_identifier(text: &str) -> bool {
    let has_leading_zero = text.len() > 1 && text.starts_with('0') && is_number(text);
    !text.is_empty() && !has_leading_zero && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// Section 11: a pre-release comes before its release, and its numbers come before its words.
fn compare_pre_releases(left: Option<&str>, right: Option<&str>) -> Ordering {
    fn rank(identifier: &str) -> (usize, &str) {
        (if is_number(identifier) { identifier.len() } else { usize::MAX }, identifier)
    }
    match (left, right) {
        (Some(left), Some(right)) => left.split('.').map(rank).cmp(right.split('.').map(rank)),
        _ => left.is_none().cmp(&right.is_none()),
    }
}
