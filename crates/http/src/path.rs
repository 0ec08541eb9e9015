//! Paths. Every spelling of a path has one normal form, and routing, access and keys see only that.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use std::borrow::Cow;

/// The prefix of the API. Nothing can be published under it.
pub const API: &str = "/_newsstand";

/// The longest path that can be published, in bytes.
pub const MAX_BYTES: usize = 1024;

/// What RFC 3986 does not allow in a path, and `%` itself.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'<')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// A request's path in normal form: decoded once, with no empty or dot segment. A trailing slash stays.
pub fn normalise(raw: &str) -> Cow<'_, str> {
    let decoded = percent_decode_str(raw).decode_utf8_lossy();
    if is_tidy(&decoded) { decoded } else { Cow::Owned(tidy(&decoded)) }
}

fn is_tidy(path: &str) -> bool {
    path.starts_with('/') && !path.as_bytes().windows(2).any(|pair| matches!(pair, b"//" | b"/."))
}

/// Resolves the empty and dot segments of a path that is already decoded.
pub fn tidy(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => {
                kept.pop();
            }
            _ => kept.push(segment),
        }
    }
    if matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

/// Decodes a path, or part of one, that must be well formed.
pub fn decode(raw: &str) -> Result<Cow<'_, str>, String> {
    match percent_decode_str(raw).decode_utf8() {
        Ok(path) if path.contains(char::is_control) => Err("The path holds a control character. Remove it.".into()),
        Ok(path) => Ok(path),
        Err(_) => Err("The path is not UTF-8. Percent-encode its UTF-8 bytes.".into()),
    }
}

/// Percent-encodes a decoded path for a URL.
pub fn encode(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// Whether a file can be published at this decoded path. The error says why not.
pub fn check_file(path: &str) -> Result<(), String> {
    let reason = if path.len() > MAX_BYTES {
        return Err(format!("A path of {} bytes is over the limit of {MAX_BYTES}. Shorten it.", path.len()));
    } else if !path.starts_with('/') {
        "must start with /"
    } else if path.ends_with('/') {
        "names a folder: add a file name, such as index.html"
    } else if path.contains(char::is_control) || path.contains('\\') {
        "holds a control character or a backslash"
    } else if tidy(path) != path {
        "holds an empty, . or .. segment"
    } else if api_route(path).is_some() {
        "is under /_newsstand/, which belongs to the API"
    } else {
        return Ok(());
    };
    Err(format!("The path {path:?} {reason}."))
}

/// What follows `/_newsstand/`, if the path is the API's.
pub fn api_route(path: &str) -> Option<&str> {
    let rest = path.strip_prefix(API)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}
