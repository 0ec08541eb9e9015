//! What a request resolved to, before conditions, ranges and access shape it into a response.

use newsstand_http::cache_status::Provenance;
use newsstand_http::headers::Headers;
use newsstand_model::ports::{Blob, Body, Platform};
use std::rc::Rc;

/// A status and headers that many requests may share.
pub struct Representation {
    pub status: u16,
    pub headers: Headers,
    pub size: Option<u64>,
    /// The last modification, in Unix seconds.
    pub modified: Option<u64>,
}

impl Representation {
    pub fn new(status: u16, headers: Headers, size: Option<u64>) -> Rc<Self> {
        let modified = headers.date("last-modified");
        Rc::new(Self { status, headers, size, modified })
    }
}

/// The content that answers a request, and where it came from.
pub struct Found<P: Platform> {
    pub representation: Rc<Representation>,
    pub body: Body<P>,
    pub provenance: Provenance,
}

impl<P: Platform> Found<P> {
    /// A response that newsstand writes itself.
    pub fn made(status: u16, headers: Headers, text: &str) -> Self {
        let body = Body::Whole(Blob::copy_of(text.as_bytes()));
        Self { representation: Representation::new(status, headers, None), body, provenance: Provenance::Made }
    }
}
