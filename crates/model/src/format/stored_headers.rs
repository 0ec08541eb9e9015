//! The headers that an editor may store with a body.

use super::file::HeadersDigest;
use super::keys::Digest;
use crate::error::{Code, Problem, Result};
use crate::json;
use crate::limits::HEADER_BYTES;
use newsstand_http::headers::Headers;
use newsstand_http::media;

pub const STORED_HEADERS: [&str; 4] = ["cache-control", "content-disposition", "content-language", "content-type"];

/// Checks an editor's headers, and gives them in a fixed order with a content type.
pub fn normalise(given: &Headers, content_type: &str) -> Result<Headers> {
    if given.bytes() > HEADER_BYTES {
        return Err(Code::TooLarge.because(format!("The headers to store are over {HEADER_BYTES} bytes together.")));
    }
    let mut headers = Headers::default();
    for (name, value) in &given.0 {
        let name = name.to_ascii_lowercase();
        if !STORED_HEADERS.contains(&name.as_str()) {
            return Err(Problem::invalid(format!(
                "Only {} are stored. Put {name:?} in _headers.",
                STORED_HEADERS.join(", ")
            )));
        }
        if value.contains(|c: char| c.is_control() && c != '\t') {
            return Err(Problem::invalid(format!("The {name} header holds a control character. Remove it.")));
        }
        if name == "content-type" && !value.trim().is_empty() && !value.split(';').next().unwrap_or(value).contains('/')
        {
            return Err(Problem::invalid(format!(
                "The content-type {value:?} is not a media type, such as text/html."
            )));
        }
        if !value.trim().is_empty() {
            headers.set(&name, value.trim());
        }
    }
    headers.set_default("content-type", content_type);
    headers.0.sort();
    Ok(headers)
}

/// The headers to store with a file, and their digest. `None` if they are only the content type that its path implies.
pub fn of_file(path: &str, given: &Headers) -> Result<Option<(Headers, HeadersDigest)>> {
    if given.0.is_empty() {
        return Ok(None);
    }
    let implied = media::content_type(path);
    let headers = normalise(given, implied)?;
    let is_implied = headers.0.len() == 1 && headers.get("content-type") == Some(implied);
    let digest = HeadersDigest(Digest::of(json::write(&headers)).prefix());
    Ok((!is_implied).then_some((headers, digest)))
}
