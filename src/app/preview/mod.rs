//! Previews: the site as a draft would make it, for whoever holds the draft's signed link. A preview's index comes from
//! the Writer with each request and is kept apart from the live one, so no other visitor can be answered from it.

pub mod bar;
mod marks;

use super::App;
use crate::isolate::context::Context;
use crate::session::signer::{Purpose, Signer};
use crate::site::Visit;
use kv_patterns::module_cache::Key;
use newsstand_http::cookie;
use newsstand_http::url::Url;
use newsstand_model::error::{Code, Result};
use newsstand_model::format::index::Index;
use newsstand_model::format::keys;
use newsstand_model::ports::{Incoming, Platform};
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

    /// A preview's index as of now. `None` if its draft has gone, or if it has another host than `url`'s.
    pub(super) async fn preview(&self, cx: &Context<P>, link: &str, url: Url<'_>) -> Result<Option<Rc<Index>>> {
        let is_its_host = |index: &Rc<Index>| {
            let origin = index.preview.as_ref().and_then(|name| index.settings.preview_origin(name));
            let own = origin.as_deref().and_then(Url::split);
            own.is_none_or(|own| own.hostname().eq_ignore_ascii_case(url.hostname()))
        };
        Ok(self.preview_index(cx, link).await?.filter(is_its_host))
    }

    /// `None` if the link's draft has gone.
    pub(super) async fn preview_index(&self, cx: &Context<P>, link: &str) -> Result<Option<Rc<Index>>> {
        let key = Key::new(keys::preview(link));
        // A link never shows a draft again once it has ended, so the Writer need not be asked twice.
        if self.previews.last_known(&key).is_some_and(|index| index.preview.is_none()) {
            return Ok(None);
        }
        if !self.previews.check(cx, &key, 0).await {
            return Err(Code::Unavailable.because("The preview cannot be loaded just now. Try again in a moment."));
        }
        Ok(self.previews.last_known(&key).filter(|index| index.preview.is_some()))
    }
}
