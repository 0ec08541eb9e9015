//! The bar that tells a reviewer which site a page is from.
//!
//! A page's Content Security Policy is left as it is, so the bar works with whatever that allows. With the site's own
//! styles it is fixed and can be folded, and with its scripts it also outlives the page's body. With inline styles alone
//! it is fixed, and with nothing it is a marked line at the end of the page.

use crate::app::error_page::escape;
use crate::app::response::Response;
use crate::isolate::context::Context;
use crate::isolate::representation::Representation;
use crate::site::content::{Content, Description};
use newsstand_http::headers::Headers;
use newsstand_http::media;
use newsstand_http::path::API;
use newsstand_http::url::{self, Url, with_query};
use newsstand_model::error::Result;
use newsstand_model::format::settings::Settings;
use newsstand_model::ports::{Blob, Body, Platform, Stream};
use newsstand_model::transit;
use newsstand_model::units::Millis;

/// The largest page that gets a bar, and the largest of unknown length. It is buffered to add one.
const PAGE_BYTES: u64 = 25 << 20;
const UNSIZED_PAGE_BYTES: u64 = 8 << 20;
const PAGE_PATIENCE: Millis = 20_000;

/// The bar's HTML. It is ASCII, so it suits any page's encoding.
pub struct Bar(String);

impl Bar {
    pub fn of_preview(name: &str, settings: &Settings, url: Url) -> Self {
        let name = escape(name);
        let next = url::escape(&with_query(url.path, url.query));
        let shared = if settings.has_host_for_each_preview() { "" } else { "A browser shows one preview at a time. " };
        let details = format!("{shared}<a href=\"{API}/preview?next={next}\">Leave the preview</a>");
        Self::new(&name, &format!("Preview of <b>{name}</b>"), &details)
    }

    pub fn of_ended() -> Self {
        Self::new("", "The preview has ended", "This is the live site.")
    }

    /// A browser puts what follows `</html>` at the end of the body.
    fn new(name: &str, summary: &str, details: &str) -> Self {
        Self(format!(
            "\n<aside id=\"newsstand-preview\" aria-label=\"Preview\" data-name=\"{name}\" \
             style=\"position:fixed;z-index:2147483647;left:0;bottom:0;padding:6px 12px;background:#ff0\">\
             <link rel=\"stylesheet\" href=\"{API}/preview.css\">\
             <details open><summary><mark>{summary}</mark></summary><p>{details}</p></details>\
             <script src=\"{API}/preview.js\"></script></aside>\n"
        ))
    }

    /// Whether this is a whole page in plain HTML, and not too large to be given a bar.
    pub fn fits(Representation { status, headers, size, .. }: &Representation) -> bool {
        is_page(headers) && *status != 206 && size.is_none_or(|size| size <= PAGE_BYTES)
    }

    /// Adds the bar to the content, if it fits.
    pub async fn label<'a, P: Platform>(&self, cx: &Context<P>, content: Content<'a, P>) -> Result<Content<'a, P>> {
        let representation = content.description.representation();
        let Representation { status, headers, size, .. } = &*representation;
        if !Self::fits(&representation) {
            return Ok(content);
        }
        let page = match content.body {
            Body::Empty => return Ok(content),
            Body::Whole(page) => page,
            Body::Streamed(stream) => {
                let limit = size.unwrap_or(UNSIZED_PAGE_BYTES);
                let room = cx.isolate.transit.reserve(limit, cx.platform.now(), PAGE_PATIENCE);
                let _reservation = room.ok_or_else(transit::no_room)?;
                match stream.gather(limit, PAGE_PATIENCE).await? {
                    Ok(page) => page,
                    Err(stream) => return Ok(Content { body: Body::Streamed(stream), ..content }),
                }
            }
        };
        let mut headers = headers.clone();
        headers.remove(&["etag", "last-modified", "accept-ranges"]);
        let description = Description::Built(Representation::new(*status, headers, None));
        Ok(Content { description, body: self.after(page), provenance: content.provenance })
    }

    /// Adds the bar to one of newsstand's own pages.
    pub fn label_own<P: Platform>(&self, response: Response<P>) -> Response<P> {
        match response.body {
            Body::Whole(page) if is_page(&response.headers) => Response { body: self.after(page), ..response },
            _ => response,
        }
    }

    fn after<P: Platform>(&self, page: P::Blob) -> Body<P> {
        Body::Whole(Blob::concat(&[page, Blob::copy_of(self.0.as_bytes())]))
    }
}

fn is_page(headers: &Headers) -> bool {
    headers.is_html() && !headers.has("content-encoding")
}

pub fn stylesheet<P: Platform>() -> Response<P> {
    asset("bar.css", include_str!("bar.css"))
}

pub fn script<P: Platform>() -> Response<P> {
    asset("bar.js", include_str!("bar.js"))
}

fn asset<P: Platform>(name: &str, text: &str) -> Response<P> {
    let headers = Headers::default().with("content-type", media::content_type(name));
    Response { status: 200, headers, body: Body::text(text) }
}
