//! The operators on lists and text.

use super::Data;

/// Flattens one level of lists, and drops nulls.
pub fn merge(values: &[Data]) -> Vec<Data> {
    values.iter().flat_map(Data::items).filter(|item| !matches!(item, Data::Null)).cloned().collect()
}

/// The paths that lead to nothing in `data`. A path that is not text is ignored.
pub fn missing(data: &Data, paths: &[Data]) -> Vec<Data> {
    paths.iter().filter(|path| path.as_str().is_some_and(|path| data.at(path).is_none())).cloned().collect()
}

/// The missing paths, or none if `needed` of the paths are present.
pub fn missing_some(data: &Data, needed: i64, paths: &[Data]) -> Vec<Data> {
    let missing = missing(data, paths);
    let present = paths.iter().filter_map(Data::as_str).count() - missing.len();
    if present as i64 >= needed { Vec::new() } else { missing }
}

/// Whether `part` is an item of a list, or is text within text.
pub fn is_in(part: &Data, whole: &Data) -> bool {
    match (part, whole) {
        (Data::Text(part), Data::Text(text)) => text.contains(&**part),
        (_, Data::List(items)) => items.iter().any(|item| item.strictly_equals(part)),
        _ => false,
    }
}

pub fn concatenate(values: &[Data]) -> String {
    let mut text = String::new();
    for item in values.iter().flat_map(Data::items) {
        text.push_str(&item.to_text());
    }
    text
}

/// Counts in characters. A negative `start` or `length` counts back from the end.
pub fn substring(text: &str, start: i64, length: Option<i64>) -> &str {
    let count = text.chars().count() as i64;
    let start = if start < 0 { count + start } else { start }.clamp(0, count);
    let end = length.map_or(count, |length| length.saturating_add(if length < 0 { count } else { start }));
    let byte = |index: i64| text.char_indices().nth(index as usize).map_or(text.len(), |(byte, _)| byte);
    text.get(byte(start)..byte(end.min(count).max(start))).unwrap_or_default()
}
