//! newsstand's own cookies. Each name starts with `newsstand`, which keeps it from the origin and its cache.

use super::headers::cookies;
use super::url::Url;

/// The values of the cookies with this name in a `Cookie` field.
pub fn values<'a>(field: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    cookies(field).filter(move |(found, _)| *found == name).filter_map(|(_, pair)| Some(pair.split_once('=')?.1))
}

/// A `Set-Cookie` field for the site at `url`. A life of zero removes the cookie.
pub fn set(url: Url, name: &str, value: &str, path: &str, life_s: u64) -> String {
    let secure = if url.scheme == "http" && url.is_loopback() { "" } else { "; Secure" };
    format!("{name}={value}; Path={path}; Max-Age={life_s}; HttpOnly; SameSite=Lax{secure}")
}
