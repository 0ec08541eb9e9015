//! The one memo on a visitor's path: response heads, since building headers is most of a warm request's cost. Files that
//! are alike in all but their `ETag` share a head, so a large site needs few.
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
use newsstand_model::ports::Platform;
use newsstand_model::units::Revision;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

const CAPACITY: u64 = 6 << 20;
/// What a head costs beyond its text, in wasm and in the platform.
const OVERHEAD: u64 = 1 << 10;

pub struct Heads<P: Platform>(RefCell<ByteLru<Kept<P>>>);

/// A head, and the inputs beside its key that must be the same to use it again.
struct Kept<P: Platform> {
    /// The index's revision, and how many scheduled releases had been applied to it.
    edition: (Revision, u32),
    provenance: Provenance,
    /// The key has this representation's address, which nothing else can take while this is held.
    _built: Option<Weak<Representation>>,
    /// Whether its `ETag` is a file's own, and so must be replaced for another file.
    has_file_etag: bool,
    head: P::Head,
}

impl<P: Platform> Kept<P> {
    fn head_with(&self, file_etag: Option<String>) -> P::Head {
        match file_etag.filter(|_| self.has_file_etag) {
            Some(etag) => P::with_etag(&self.head, etag),
            None => self.head.clone(),
        }
    }
}

impl<P: Platform> Default for Heads<P> {
    fn default() -> Self {
        Self(ByteLru::new(CAPACITY).into())
    }
}

impl<P: Platform> Heads<P> {
    /// The head of a response that was made from memory alone. `None` if it is of a kind that is not kept.
    pub fn get(&self, recipe: &Recipe, public: Public, overlay: SharedOverlay) -> Option<P::Head> {
        let key = key(recipe, overlay)?;
        let edition = (recipe.index.revision, recipe.index.edition);
        let (file_etag, built) = match recipe.description {
            Description::File(sent) => (Some(sent.etag()), None),
            Description::Built(built) => (None, Some(Rc::downgrade(built))),
        };
        let mut heads = self.0.borrow_mut();
        if let Some(kept) = heads.get(&key)
            && kept.edition == edition
            && kept.provenance == recipe.provenance
        {
            return Some(kept.head_with(file_etag));
        }
        let mut headers = recipe.headers(Audience::Everyone(public), overlay.overlay());
        headers.append("server-timing", "memory");
        let kept = Kept {
            edition,
            provenance: recipe.provenance,
            _built: built,
            has_file_etag: file_etag.is_some() && file_etag.as_deref() == headers.get("etag"),
            head: P::prepare(recipe.status, &headers),
        };
        let head = kept.head_with(file_etag);
        heads.put(&key, kept, OVERHEAD + 2 * headers.bytes() as u64);
        Some(head)
    }
}

/// Tells apart the heads that may be wanted at one time.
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
    overlay.write_key(&mut key);
    recipe.write_key(&mut key);
    Some(key)
}
