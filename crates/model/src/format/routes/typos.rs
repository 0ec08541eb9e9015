//! Paths that are valid, but cannot be what their author meant. A private route with one would leave its files public.

/// What is wrong with a route's path, if anything. The result follows the path in a sentence.
pub(super) fn typo(path: &str) -> Option<&'static str> {
    let has = |marks: &[&str]| marks.iter().any(|mark| path.contains(mark));
    let is_blank = |c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}');
    let is_placeholder = |segment: &str| {
        segment.starts_with(':')
            || (segment.starts_with('[') && segment.ends_with(']'))
            || (segment.starts_with('<') && segment.ends_with('>'))
    };
    let mut segments = path.split('/');
    if path.contains(char::is_control) || segments.clone().any(|segment| segment.trim_matches(is_blank) != segment) {
        Some("has stray white space, which a request's path would need too. Remove it.")
    } else if has(&["{", "}", "|", ",/"]) {
        Some("has braces or a list, which are matched as plain text. Use *, or one route for each path.")
    } else if has(&["(.*", "(.+", "[^", "]+", "\\"])
        || path.ends_with('$')
        || segments.clone().any(|segment| matches!(segment, ".*" | ".+"))
    {
        Some("has a regular expression, which is matched as plain text. Use *, which matches anything.")
    } else if segments.any(is_placeholder) {
        Some("has a placeholder, which is matched as plain text. Use *, which matches anything.")
    } else if has(&["**/"]) {
        // Anywhere else, `**` matches just what it does in other tools.
        Some("has **/, which needs at least one more folder. Use one *, which matches slashes too.")
    } else {
        None
    }
}
