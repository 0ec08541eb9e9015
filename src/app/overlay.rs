//! What a flag route, a condition, a preview or an error changes about the response for a page.

use newsstand_http::headers::{EDGE_CACHE_CONTROL, Headers};

/// How long a client should wait before it asks again for a page that a flag has closed.
const CLOSED_RETRY_S: &str = "120";

#[derive(Default)]
pub struct Overlay {
    /// Replaces the page's own status. No cache may keep such a response.
    pub status: Option<u16>,
    /// Added to the page's own headers.
    pub headers: Headers,
    /// Whether the page stands in for the one at the requested URL. Its date then says nothing about the copy that
    /// a browser has, so only its ETag validates.
    pub replaces_page: bool,
    pub sharing: Sharing,
}

/// Which caches may keep a response, at most. Each is narrower than the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// Those that its own headers allow.
    #[default]
    Any,
    /// Not a CDN in front, which nothing purges when a flag changes.
    NotInFront,
    /// Only the visitor's browser, which must revalidate it.
    Private,
    Nobody,
}

/// An overlay that has nothing of one visitor's in it. Only [`Overlay::shared`] can make one.
#[derive(Clone, Copy)]
pub struct SharedOverlay<'a>(&'a Overlay);

impl<'a> SharedOverlay<'a> {
    pub fn overlay(self) -> &'a Overlay {
        self.0
    }

    /// Appends text that differs between any two that give different headers.
    pub fn write_key(self, key: &mut String) {
        key.push(char::from(b'0' + self.0.sharing as u8));
        key.push(if self.0.replaces_page { 'r' } else { '-' });
        for (_, value) in &self.0.headers.0 {
            key.extend([value, "\n"]);
        }
    }
}

impl Overlay {
    /// This overlay, if another visitor may get the same headers.
    pub fn shared(&self) -> Option<SharedOverlay<'_>> {
        let is_shared = self.status.is_none() && self.sharing != Sharing::Nobody && !self.headers.has("set-cookie");
        is_shared.then_some(SharedOverlay(self))
    }

    /// Applied last. It only ever narrows what caches may do.
    pub fn apply(&self, headers: &mut Headers) {
        headers.0.extend(self.headers.0.iter().cloned());
        if self.replaces_page {
            headers.remove(&["last-modified"]);
        }
        if self.status == Some(503) {
            headers.set_default("retry-after", CLOSED_RETRY_S);
        }
        let is_for_nobody = self.status.is_some() || self.sharing == Sharing::Nobody;
        if is_for_nobody || self.sharing == Sharing::Private {
            let is_unstored = headers.list("cache-control").any(|directive| directive.eq_ignore_ascii_case("no-store"));
            let is_untouched = headers.list("cache-control").any(|directive| directive == "no-transform");
            headers.remove(&["expires"]);
            headers.set(
                "cache-control",
                if is_unstored || is_for_nobody { "private, no-store" } else { "private, no-cache" },
            );
            if is_untouched {
                headers.append("cache-control", "no-transform");
            }
        }
        if !is_for_nobody && self.sharing == Sharing::Private {
            // With no header of its own, a CDN obeys `private`.
            headers.remove(&[EDGE_CACHE_CONTROL, "cdn-cache-control"]);
        } else if is_for_nobody || self.sharing == Sharing::NotInFront {
            headers.set(EDGE_CACHE_CONTROL, "no-store");
            headers.set("cdn-cache-control", "no-store");
        }
    }
}
