//! What a preview, its end and its host add to a response, so that nobody takes it for the live site.

use super::bar::Bar;
use super::{COOKIE, View};
use crate::app::error_page::is_browser;
use crate::app::overlay::{Overlay, Sharing};
use crate::app::response::Response;
use crate::site::Visit;
use newsstand_http::cookie;
use newsstand_model::format::settings::Settings;
use newsstand_model::ports::{Incoming, Platform};

impl View {
    /// Adds to the overlay of a response that has this status, and gives the bar for it if it turns out to be a page.
    pub fn mark(
        &self,
        visit: &Visit<impl Incoming>,
        settings: &Settings,
        status: u16,
        overlay: &mut Overlay,
    ) -> Option<Bar> {
        if let Self::Live = self {
            if settings.is_preview_host(visit.url.hostname()) {
                overlay.headers.append("x-robots-tag", "noindex");
                // Workers Cache has no host in its key, so it would give the header to the site's own visitors.
                overlay.sharing = overlay.sharing.max(Sharing::NotInFront);
            }
            return None;
        }
        overlay.headers.append("x-robots-tag", "noindex");
        overlay.sharing = Sharing::Nobody;
        // A browser's copy with the same date may be the other site's.
        overlay.replaces_page = true;
        if let Self::Preview(index) = self {
            return Some(Bar::of_preview(index.preview.as_deref()?, settings, visit.url));
        }
        // The cookie stays through a browser's redirects and a page's assets, until a page can say why it has gone.
        let is_for_browser = is_browser(visit.request);
        let is_page_to_come = if is_for_browser {
            (300..400).contains(&status)
        } else {
            visit.request.header("sec-fetch-dest").is_some()
        };
        if !is_page_to_come {
            overlay.headers.0.push(("set-cookie".into(), cookie::set(visit.url, COOKIE, "", "/", 0)));
        }
        is_for_browser.then(Bar::of_ended)
    }

    /// Marks a response that newsstand has made itself, which no cache may keep anyway.
    pub fn mark_own<P: Platform>(
        &self,
        visit: &Visit<P::Request>,
        settings: &Settings,
        mut response: Response<P>,
    ) -> Response<P> {
        let mut overlay = Overlay::default();
        let bar = self.mark(visit, settings, response.status, &mut overlay);
        response.headers.0.extend(overlay.headers.0);
        match bar {
            Some(bar) => bar.label_own(response),
            None => response,
        }
    }
}
