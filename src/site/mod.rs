//! What has been published: the files of each source, and versioned values.

pub mod file;
mod join;
pub mod plan;
mod resolve;
pub mod tables;
pub mod versioned;

use crate::isolate::bodies::Bodies;
use crate::isolate::representation::{Found, Representation};
use kv_patterns::{ByteLru, index_key::IndexKey, module_cache::Key, versioned::Versioned};
use newsstand_http::cache_status::Provenance;
use newsstand_http::headers::Headers;
use newsstand_model::error::{Code, Problem};
use newsstand_model::format::envelope;
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::{self, Digest};
use newsstand_model::format::table::Segment;
use newsstand_model::ports::{Body, Platform};
use newsstand_model::units::Version;
use std::{cell::RefCell, rc::Rc};

/// An isolate's knowledge of the site.
pub struct Site<P: Platform> {
    pub index: IndexKey<Index>,
    pub versioned: Versioned,
    pub bodies: Rc<Bodies<P>>,
    segments: RefCell<ByteLru<Segment>>,
    served: RefCell<ByteLru<Rc<file::Served<P>>>>,
}

impl<P: Platform> Default for Site<P> {
    fn default() -> Self {
        Self {
            index: IndexKey::new(Key::fixed(keys::INDEX)),
            versioned: Versioned::default(),
            bodies: Rc::default(),
            segments: ByteLru::new(4 << 20).into(),
            served: ByteLru::new(6 << 20).into(),
        }
    }
}

/// What one request has read so far, and may still need.
pub struct Reads<P: Platform> {
    pub segments: tables::ReadSegments,
    guess: join::Guess<P>,
}

impl<P: Platform> Default for Reads<P> {
    fn default() -> Self {
        Self { segments: Default::default(), guess: join::Guess(None) }
    }
}

/// Adds the headers that say which version this is.
fn with_version(mut headers: Headers, version: Version, sha256: Option<Digest>, has_size: bool) -> Headers {
    headers.set("etag", envelope::etag(version, sha256));
    headers.set("newsstand-version", version.to_string());
    if has_size { headers.with("accept-ranges", "bytes") } else { headers }
}

/// An earlier version that is served because the live one cannot be read yet.
fn previous<P: Platform>(representation: Rc<Representation<P>>, body: Body<P>, status: u16) -> Found<P> {
    Found { representation, body, provenance: Provenance::Previous { status } }
}

/// The content exists or may exist, so the answer is never 404.
pub fn not_arrived() -> Problem {
    Code::Unavailable.because("This page is published, but cannot be read here yet. Try again in a moment.")
}
