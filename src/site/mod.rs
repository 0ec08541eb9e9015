//! What has been published: the files of a release, and versioned values.

pub mod join;
pub mod plan;
pub mod release;
pub mod versioned;

use crate::error::{Code, Problem};
use crate::format::{index::Index, pointer::Pointer};
use crate::isolate::bodies::{Bodies, Content};
use crate::isolate::{module_cache::ModuleCache, shelf::Shelf};
use crate::ports::Platform;
use crate::web::representation::{Found, Provenance};
use std::{cell::RefCell, rc::Rc};

/// An isolate's knowledge of the site.
pub struct Site<P: Platform> {
    pub index: Rc<ModuleCache<Index>>,
    pub pointers: Rc<ModuleCache<Pointer>>,
    pub bodies: Rc<Bodies<P>>,
    /// The version last served of each name whose pointer is written by hand, and so lists no previous one.
    served: RefCell<Shelf<String>>,
}

impl<P: Platform> Default for Site<P> {
    fn default() -> Self {
        let served = RefCell::new(Shelf::new(1 << 20));
        Self { index: Rc::default(), pointers: Rc::default(), bodies: Rc::default(), served }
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
