//! The console's files. They hold no data, so they need no token.

use crate::app::response::Response;
use newsstand_http::headers::Headers;
use newsstand_http::url::Url;
use newsstand_http::{media, path};
use newsstand_model::ports::{Body, Platform};

/// Published pages share the console's origin. These keep them from framing it, or reaching into its window.
const ISOLATION: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "noopener-allow-popups"),
    ("referrer-policy", "no-referrer"),
    ("x-frame-options", "DENY"),
];

pub struct Asset {
    name: &'static str,
    text: &'static str,
}

/// Every file of `src/console`, as `build.rs` lists them.
static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/console.rs"));

pub fn asset(name: &str) -> Option<&'static Asset> {
    ASSETS.iter().find(|asset| asset.name == if name.is_empty() { "index.html" } else { name })
}

pub fn serve<P: Platform>(asset: &Asset, url: Url) -> Response<P> {
    if url.path == path::API {
        let headers = Headers::default().with("location", format!("{}/", path::API));
        return Response { status: 308, headers, body: Body::Empty };
    }
    let headers = Headers(ISOLATION.map(|(name, value)| (name.into(), value.into())).into());
    Response { status: 200, headers, body: Body::text(asset.text) }
        .with("content-type", media::content_type(asset.name))
}
