//! What has been published: the files of each source, and versioned values.

pub mod chunked;
pub mod content;
pub mod file;
mod join;
pub mod plan;
mod reads;
mod resolve;
mod source_rules;
pub mod tables;
pub mod versioned;
mod visit;

pub use reads::Reads;
pub use visit::{Visit, language_of};

use crate::isolate::bodies::Bodies;
use crate::isolate::chunks::Chunks;
use kv_patterns::{ByteLru, index_key::IndexKey, module_cache::Key, versioned::Versioned};
use newsstand_model::error::{Code, Problem};
use newsstand_model::format::index::Index;
use newsstand_model::format::keys::{self};
use newsstand_model::format::table::Segment;
use newsstand_model::ports::Platform;
use std::{cell::RefCell, rc::Rc};

/// An isolate's knowledge of the site.
pub struct Site<P: Platform> {
    pub index: IndexKey<Index>,
    pub versioned: Versioned,
    pub bodies: Rc<Bodies<P>>,
    chunks: Rc<Chunks>,
    segments: RefCell<ByteLru<Segment>>,
}

impl<P: Platform> Default for Site<P> {
    fn default() -> Self {
        Self {
            index: IndexKey::new(Key::fixed(keys::INDEX)),
            versioned: Versioned::default(),
            bodies: Rc::default(),
            chunks: Rc::default(),
            segments: ByteLru::new(4 << 20).into(),
        }
    }
}

/// The content exists or may exist, so the answer is never 404.
pub fn not_arrived() -> Problem {
    Code::Unavailable.because("This page is published, but cannot be read here yet. Try again in a moment.")
}
