//! A file as people name it: by its path, or by the address of its page, whole or percent-encoded.
//!
//! Only other spellings of the same page are tried. A rewrite or a fallback page is never followed, so that
//! `rm /mistyped` cannot remove a single-page app's `index.html`.

use crate::client::api::{Api, escape};
use crate::client::live;
use anyhow::Result;
use newsstand_http::path::{check_file, encode, normalise};
use newsstand_http::url::Url;
use newsstand_model::api::resolve::{Resolved, ResolvedKind};

pub struct Address {
    /// The text taken as a path. A whole address is never one.
    literal: Option<String>,
    /// The path that a browser would ask for, decoded.
    pub decoded: String,
}

impl Address {
    pub fn parse(text: &str) -> Self {
        if let Some(url) = Url::split(text.trim()) {
            return Self { literal: None, decoded: normalise(url.path).into() };
        }
        // A script's empty variable must not name the home page.
        if text.is_empty() {
            return Self { literal: None, decoded: String::new() };
        }
        // People leave out the leading slash.
        let literal = format!("/{}", text.trim_start_matches('/'));
        let requested = literal.split(['?', '#']).next().unwrap_or_default();
        // A path with a `..` segment is left as it is, and so is refused.
        let is_plain = !requested.split('/').any(|segment| segment == "..");
        let decoded = if is_plain { normalise(requested).into() } else { literal.clone() };
        Self { literal: Some(literal), decoded }
    }

    /// The path as it was typed, or the path of a whole address.
    pub fn typed(&self) -> &str {
        self.literal.as_deref().unwrap_or(&self.decoded)
    }

    /// The files that this may name, the likeliest first.
    pub fn files(&self) -> Vec<String> {
        if self.decoded.is_empty() {
            return Vec::new();
        }
        let stem = self.decoded.trim_end_matches('/');
        let mut pages = vec![format!("{stem}/index.html")];
        if !stem.is_empty() {
            let place = if self.decoded.ends_with('/') { 1 } else { 0 };
            pages.insert(place, format!("{stem}.html"));
        }
        let mut files: Vec<_> = [self.typed().to_owned(), self.decoded.clone()].into_iter().chain(pages).collect();
        files.dedup();
        files.retain(|file| check_file(file).is_ok());
        files
    }

    /// The first of [`Self::files`] for which `look` finds something, with what it found.
    pub fn find<T>(&self, look: impl Fn(&str) -> Result<Option<T>>) -> Result<Option<(String, T)>> {
        for file in self.files() {
            if let Some(found) = look(&file)? {
                return Ok(Some((file, found)));
            }
        }
        Ok(None)
    }

    /// For an address that names no file: what answers there instead, in the Worker's words, if anything does. This
    /// only adds to a message, so a Worker that is too old or a token that may not ask gives nothing.
    pub fn explain(&self, api: &Api) -> Option<Resolved> {
        let reply = api.get(&format!("resolve?url={}", escape(&encode(&self.decoded)))).ok()?;
        reply.parse().ok().filter(|resolved: &Resolved| resolved.kind != ResolvedKind::NotFound)
    }

    /// The live file that this names.
    pub fn live_file(&self, api: &Api) -> Result<Option<String>> {
        Ok(self.find(|file| live::source_of(api, file))?.map(|(file, _)| file))
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    fn files(text: &str) -> String {
        Address::parse(text).files().join(" | ")
    }

    #[test]
    fn the_path_as_typed_comes_first_and_then_its_pages() {
        assert_eq!(files("pricing"), "/pricing | /pricing.html | /pricing/index.html");
        assert_eq!(files("/docs/"), "/docs/index.html | /docs.html");
        assert_eq!(files("/"), "/index.html");
        assert_eq!(files("/a%20b?q#top"), "/a%20b?q#top | /a b | /a b.html | /a b/index.html");
        assert_eq!(files("/../settings"), "");
        assert_eq!(files(""), "");
    }

    #[test]
    fn a_whole_address_is_decoded_once_and_loses_its_query() {
        assert_eq!(files("https://example.com"), "/index.html");
        assert_eq!(files(" https://example.com/caf%C3%A9/?utm=1#top\r\n"), "/café/index.html | /café.html");
        assert_eq!(Address::parse("http://localhost:8787/100%2541.txt").typed(), "/100%41.txt");
    }
}
