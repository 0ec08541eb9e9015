//! What a request resolved to, before conditions, ranges and access shape it into a response.

use newsstand_http::cache_status::Provenance;
use newsstand_http::headers::Headers;
use newsstand_model::ports::{Blob, Body, Platform};
use newsstand_model::units::Revision;
use std::{cell::RefCell, rc::Rc};

/// A status and headers that many requests may share.
pub struct Representation<P: Platform> {
    pub status: u16,
    pub headers: Headers,
    pub size: Option<u64>,
    /// The last modification, in Unix seconds.
    pub modified: Option<u64>,
    /// The heads last made from this, for a whole response and for a 304.
    pub prepared: [RefCell<Option<Prepared<P>>>; 2],
}

/// A response's status and headers as the platform sends them, with the inputs that must be the same to reuse them.
pub struct Prepared<P: Platform> {
    /// The index's revision, and how many scheduled releases had been applied to it.
    pub index: (Revision, u32),
    pub host: String,
    pub path: String,
    pub provenance: Provenance,
    pub head: P::Head,
}

impl<P: Platform> Representation<P> {
    pub fn new(status: u16, headers: Headers, size: Option<u64>) -> Rc<Self> {
        let modified = headers.date("last-modified");
        Rc::new(Self { status, headers, size, modified, prepared: Default::default() })
    }
}

/// The content that answers a request, and where it came from.
pub struct Found<P: Platform> {
    pub representation: Rc<Representation<P>>,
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
