//! The Worker's checks on single values, as JSON Schema, for the types' `schemars` attributes.
//! `tests/miniflare/settings-schema.test.mjs` checks that the two agree.

use serde_json::{Value, json};

/// The name of a versioned value, a source, a draft or a hook.
pub const NAME: &str = "^[A-Za-z0-9._-]{1,100}$";
/// A scheme and a host, with no path.
pub const ORIGIN: &str = r"^https?://[A-Za-z0-9._:\[\]-]+/*$";
/// The same, and the host's first label may have one `*`.
pub const PREVIEW_ORIGIN: &str = r"^https?://((?=[^.]{1,41}\.)[\w-]*\*[\w-]*\.)?[A-Za-z0-9._:\[\]-]+/*$";
/// A percent-encoded URL, or a path that stays within the site.
pub const LOCATION: &str = r"^(?=[!-~]+$)(https?://[^/?#]|/(?!/)[^\\]*$)";
/// A path that stays within the site. It may have a query.
pub const LOCAL_PATH: &str = r"^/(?!/)[^\\\u0000-\u001f\u007f-\u009f]*$";
/// A path in normal form: decoded, with no query and no empty or dot segment.
pub const ROUTE_PATH: &str = r"^(?!.*([?#]|//|/\.\.?(/|$)|%[0-9A-Fa-f]{2}))/";
/// What a rewrite's path may not have: a `*`, a backslash, a control character, or the API's prefix.
pub const NOT_A_REWRITE: &str = r"[*\\\u0000-\u001f\u007f-\u009f]|^/_newsstand(/|$)";
pub const TAG: &str = r"^[!-+\--~]{1,1024}$";
pub const SECRET_NAME: &str = "^[A-Z0-9_]+$";
/// The name of a secret that is not one of newsstand's own.
pub const LOGIN_SECRET_NAME: &str = "^(?!((ADMIN|PUBLISH|APP|PURGE)_TOKEN|(SESSION|ORIGIN)_SECRET)$)[A-Z0-9_]+$";
/// An HTTPS or loopback URL with no query.
pub const ISSUER: &str =
    r"^(?=[!-~]+$)(https://[^/?#@\\]+|http://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]*)?)(/[^?#]*)?$";
pub const HEADER_NAME: &str = "^[A-Za-z0-9!#$%&'*+.^_`|~-]+$";
pub const HEADER_VALUE: &str = "^ *[!-~][ -~]*$";

/// Matches an object in which `field` is present and not null.
pub fn given(field: &str) -> Value {
    json!({ "required": [field], "properties": { field: { "not": { "type": "null" } } } })
}

/// Matches an object in which `field` is absent or null.
pub fn absent(field: &str) -> Value {
    json!({ "properties": { field: { "type": "null" } } })
}
