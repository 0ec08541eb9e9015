//! Previews: the site as a draft would make it, for whoever holds the draft's signed link. A preview's index comes from
//! the Writer with each request and is kept apart from the live one, so no other visitor can be answered from it.

use super::App;
use super::error_page::escape;
use super::overlay::{Overlay, Sharing};
use crate::isolate::context::Context;
use crate::isolate::representation::Representation;
use crate::session::signer::{Purpose, Signer};
use crate::site::Visit;
use crate::site::content::{Content, Description};
use kv_patterns::module_cache::Key;
use newsstand_http::cookie;
use newsstand_http::path::API;
use newsstand_http::url::Url;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::keys;
use newsstand_model::ports::{Blob, Body, Incoming, Platform};
use std::rc::Rc;

pub const COOKIE: &str = "newsstand-preview";

/// The signed part of a link, which is also the cookie's value.
pub fn token(platform: &impl Platform, link: &str) -> Result<String> {
    Ok(Signer::new(platform)?.sign(Purpose::Preview, link))
}

/// The link's id, if this Worker signed the token.
pub fn verify(platform: &impl Platform, token: &str) -> Option<String> {
    Signer::new(platform).ok()?.verify(Purpose::Preview, token).map(String::from)
}

/// The link whose cookie the request carries.
fn requested(platform: &impl Platform, request: &impl Incoming) -> Option<String> {
    cookie::values(&request.header("cookie")?, COOKIE).find_map(|token| verify(platform, token))
}

/// Which site a request is to see.
pub enum View {
    Live,
    Preview(Rc<Index>),
    /// The live site, for a browser that still has the cookie of a preview that has ended.
    Ended,
}

impl<P: Platform> App<P> {
    pub(super) async fn view(&self, cx: &Context<P>, visit: &Visit<'_, P::Request>) -> Result<View> {
        let Some(link) = requested(&cx.platform, visit.request) else { return Ok(View::Live) };
        Ok(Box::pin(self.preview(cx, &link, visit.url)).await?.map_or(View::Ended, View::Preview))
    }

    /// A preview's index as of now. `None` if its draft has gone, or if previews have another host than `url`'s.
    pub(super) async fn preview(&self, cx: &Context<P>, link: &str, url: Url<'_>) -> Result<Option<Rc<Index>>> {
        let key = Key::new(keys::preview(link));
        if !self.previews.check(cx, &key, 0).await {
            return Err(Code::Unavailable.because("The preview cannot be loaded just now. Try again in a moment."));
        }
        let is_its_host = |index: &Index| {
            let own = index.settings.preview_url.as_deref().and_then(Url::split);
            own.is_none_or(|own| own.hostname().eq_ignore_ascii_case(url.hostname()))
        };
        Ok(self.previews.last_known(&key).filter(|index| index.preview.is_some() && is_its_host(index)))
    }
}

impl View {
    /// Keeps a response to a preview's cookie out of every cache and search engine, and removes the cookie of one that
    /// has ended.
    pub fn restrict(&self, overlay: &mut Overlay, url: Url) {
        if let Self::Live = self {
            return;
        }
        overlay.sharing = Sharing::Nobody;
        overlay.headers.append("x-robots-tag", "noindex");
        if let Self::Ended = self {
            overlay.headers.0.push(("set-cookie".into(), cookie::set(url, COOKIE, "", "/", 0)));
        }
    }
}

/// Adds a bar to an HTML page that names the preview and leads out of it. A page that is streamed or encoded is left
/// as it is.
pub fn label<'a, P: Platform>(found: Content<'a, P>, name: &str) -> Content<'a, P> {
    let Representation { status, headers, .. } = &*found.description.representation();
    let (Body::Whole(page), true) =
        (&found.body, headers.is_html() && !headers.has("content-encoding") && *status != 206)
    else {
        return found;
    };
    // A browser puts what follows `</html>` at the end of the body.
    let bar = format!(
        "\n<aside aria-label=\"Preview\" style=\"position:fixed;z-index:2147483647;left:0;bottom:0;padding:6px 12px;\
         font:14px/1.4 system-ui;color:#000;background:#fd5\">Preview of <b>{}</b>. \
         <a href=\"{API}/preview\" style=\"color:#000;text-decoration:underline\">Leave the preview</a></aside>\n",
        escape(name)
    );
    let mut headers = headers.clone();
    headers.remove(&["etag", "last-modified", "accept-ranges"]);
    let body = Body::Whole(Blob::copy_of(&[page.to_vec(), bar.into()].concat()));
    Content { description: Description::Built(Representation::new(*status, headers, None)), body, ..found }
}
