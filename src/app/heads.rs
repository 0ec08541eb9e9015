//! The one memo on a visitor's path: response heads, since building headers is most of a warm request's cost.
//!
//! It is used after routing and access, and holds no body. It cannot keep a private or personal head, because it is
//! never handed one: it builds each itself, from a [`Recipe`], a [`Public`] and a [`SharedOverlay`].

use super::access::{Audience, Public};
use super::headers::Recipe;
use super::overlay::SharedOverlay;
use crate::isolate::representation::Representation;
use crate::site::content::Description;
use kv_patterns::ByteLru;
use newsstand_http::cache_status::Provenance;
use newsstand_http::conditional::Verdict;
use newsstand_model::format::file::File;
use newsstand_model::ports::Platform;
use newsstand_model::units::Revision;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

const CAPACITY: u64 = 6 << 20;
/// What a head costs beyond its text, in wasm and in the platform.
const OVERHEAD: u64 = 1 << 10;

/// When there is no room, one new head in this many displaces an old one. A busy page's is soon among them, and a crawler
/// neither sweeps the others out nor pays to keep its own.
const ADMITTED_WHEN_FULL: u32 = 8;

pub struct Heads<P: Platform> {
    kept: RefCell<ByteLru<Kept<P>>>,
    /// How many heads have found no room.
    overflow: Cell<u32>,
}

/// A head, and the inputs beside its key that must be the same to use it again.
struct Kept<P: Platform> {
    /// The index's revision, and how many scheduled releases had been applied to it.
    edition: (Revision, u32),
    provenance: Provenance,
    source: Source,
    head: P::Head,
}

enum Source {
    File(File),
    /// The key has its address, which nothing else can take while this is held.
    Built(Weak<Representation>),
}

impl<P: Platform> Default for Heads<P> {
    fn default() -> Self {
        Self { kept: ByteLru::new(CAPACITY).into(), overflow: Cell::new(0) }
    }
}

impl<P: Platform> Heads<P> {
    /// The head of a response that was made from memory alone. `None` if it is of a kind that is not kept.
    pub fn get(&self, recipe: &Recipe, public: Public, overlay: SharedOverlay) -> Option<P::Head> {
        let key = key(recipe, overlay)?;
        let edition = (recipe.index.revision, recipe.index.edition);
        let mut heads = self.kept.borrow_mut();
        if let Some(kept) = heads.get(&key)
            && kept.edition == edition
            && kept.provenance == recipe.provenance
            && kept.source.is(recipe.description)
        {
            return Some(kept.head.clone());
        }
        let mut headers = recipe.headers(Audience::Everyone(public), overlay.overlay());
        headers.append("server-timing", "memory");
        let head = P::prepare(recipe.status, &headers);
        if heads.bytes() > CAPACITY - CAPACITY / 64 && !self.admits_another() {
            return Some(head);
        }
        let source = match recipe.description {
            Description::File(sent) => Source::File(sent.file),
            Description::Built(built) => Source::Built(Rc::downgrade(built)),
        };
        let kept = Kept { edition, provenance: recipe.provenance, source, head: head.clone() };
        heads.put(&key, kept, OVERHEAD + 2 * headers.bytes() as u64);
        Some(head)
    }

    fn admits_another(&self) -> bool {
        self.overflow.update(|count| count.wrapping_add(1));
        self.overflow.get().is_multiple_of(ADMITTED_WHEN_FULL)
    }
}

impl Source {
    fn is(&self, description: &Description) -> bool {
        match (self, description) {
            (Self::File(file), Description::File(sent)) => *file == sent.file,
            (Self::Built(kept), Description::Built(built)) => kept.as_ptr() == Rc::as_ptr(built),
            _ => false,
        }
    }
}

/// Tells apart the heads that may be wanted at one time. The path is last, because it may hold any character.
fn key(recipe: &Recipe, overlay: SharedOverlay) -> Option<String> {
    let is_lasting = matches!(recipe.provenance, Provenance::Published { .. } | Provenance::Cached { .. });
    if !recipe.is_get || !is_lasting || matches!(recipe.status, 401 | 403) {
        return None;
    }
    let mut key = String::with_capacity(128);
    key.push(match recipe.verdict {
        Verdict::Whole => 'w',
        Verdict::NotModified => 'n',
        _ => return None,
    });
    match recipe.description {
        Description::File(sent) => key.extend([if sent.gzip_length.is_some() { "gzip" } else { "" }, sent.path]),
        Description::Built(built) => key.push_str(&Rc::as_ptr(built).addr().to_string()),
    }
    key.extend(["\n", recipe.host, "\n"]);
    overlay.write_key(&mut key);
    key.extend(["\n", recipe.path]);
    Some(key)
}
