//! What has been published: the files of a release, and versioned values.

pub mod join;
pub mod plan;
pub mod release;
mod resolve;
pub mod versioned;

use crate::error::{Code, Problem};
use crate::format::{index::Index, keys};
use crate::isolate::bodies::{Bodies, Content};
use crate::isolate::representation::Found;
use crate::ports::Platform;
use crate::web::cache_status::Provenance;
use kv_patterns::{index_key::IndexKey, module_cache::Key, versioned::Versioned};
use std::rc::Rc;

/// An isolate's knowledge of the site.
pub struct Site<P: Platform> {
    pub index: IndexKey<Index>,
    pub versioned: Versioned,
    pub bodies: Rc<Bodies<P>>,
}

impl<P: Platform> Default for Site<P> {
    fn default() -> Self {
        Self { index: IndexKey::new(Key::fixed(keys::INDEX)), versioned: Versioned::default(), bodies: Rc::default() }
    }
}

fn live<P: Platform>(content: Content<P>, status: u16, since: Option<u64>) -> Found<P> {
    let provenance = Provenance::Published { status, since, tier: content.tier };
    Found { representation: content.representation, body: content.body, provenance }
}

fn previous<P: Platform>(content: Content<P>, status: u16) -> Found<P> {
    Found { representation: content.representation, body: content.body, provenance: Provenance::Previous { status } }
}

/// The content exists, so the answer is never 404.
fn not_arrived() -> Problem {
    Code::Unavailable.because("This page is published, but cannot be read here yet. Try again in a moment.")
}
