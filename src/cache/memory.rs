//! The isolate's tier of the cache: each page's variants, and what is known about fetching it.

use super::{cached::CachedResponse, policy};
use kv_patterns::ByteLru;
use newsstand_http::headers::Headers;
use newsstand_model::error::Problem;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::{cell::RefCell, rc::Rc};

/// The largest body that memory and KV hold.
pub const MEMORY_BYTES: u64 = 2 << 20;
/// What is reserved at first for a body of unknown length. Most pages are smaller.
pub const USUAL_BYTES: u64 = 256 << 10;
const CAPACITY: u64 = 16 << 20;
const MAX_VARIANTS: usize = 6;

/// What this isolate has learnt about a page, apart from its responses.
#[derive(Clone, Default)]
pub struct PageState {
    /// No response whose fetch began earlier may be used, from any tier.
    pub invalid_before: Millis,
    /// Until then the page is taken to be uncacheable, so its requests don't queue or read KV.
    pub uncacheable_until: Millis,
    /// Until then a large body is on its way to the Cache API, and other requests for it go to the origin.
    pub storing_until: Millis,
    /// When and how the last fetch failed, if it did.
    pub failed: Option<(Millis, Problem)>,
    /// The Ledger is not asked before this time: about this content, or, without one, about any.
    pub refused: Option<(Millis, Option<String>)>,
}

struct Slot<P: Platform> {
    /// Newest last. All vary on the same names.
    variants: Vec<Rc<CachedResponse<P>>>,
    state: PageState,
}

pub struct Memory<P: Platform>(RefCell<ByteLru<Slot<P>>>);

impl<P: Platform> Default for Memory<P> {
    fn default() -> Self {
        Self(RefCell::new(ByteLru::new(CAPACITY)))
    }
}

impl<P: Platform> Memory<P> {
    pub fn bytes(&self) -> u64 {
        self.0.borrow().bytes()
    }

    /// The variant that a request selects, as far as is known, and its response. Most pages vary on nothing, and
    /// for them the request's headers are not read.
    pub fn find(&self, page: &str, request: impl FnOnce() -> Headers) -> (String, Option<Rc<CachedResponse<P>>>) {
        let mut slots = self.0.borrow_mut();
        let variants = slots.get(page).map_or(&[][..], |slot| &slot.variants);
        let vary = variants.last().map(|cached| &cached.vary).filter(|vary| !vary.is_empty());
        let variant = vary.map(|vary| policy::variant(vary, &request())).unwrap_or_default();
        let cached = variants.iter().find(|cached| cached.page.variant == variant).cloned();
        (variant, cached)
    }

    pub fn state(&self, page: &str) -> PageState {
        self.0.borrow_mut().get(page).map(|slot| slot.state.clone()).unwrap_or_default()
    }

    pub fn update_state(&self, page: &str, change: impl FnOnce(&mut PageState)) {
        self.update(page, |slot| change(&mut slot.state));
    }

    /// Keeps a response unless something later is known, and says whether it did.
    pub fn keep(&self, page: &str, cached: &Rc<CachedResponse<P>>) -> bool {
        self.update(page, |slot| {
            let rival =
                |held: &Rc<CachedResponse<P>>| held.vary != cached.vary || held.page.variant == cached.page.variant;
            let later = slot.variants.iter().any(|held| rival(held) && held.page.began > cached.page.began);
            if later || cached.page.began < slot.state.invalid_before {
                return false;
            }
            slot.variants.retain(|held| !rival(held));
            slot.variants.push(cached.clone());
            if slot.variants.len() > MAX_VARIANTS {
                slot.variants.remove(0);
            }
            slot.state.uncacheable_until = 0;
            true
        })
    }

    /// Drops the page's responses, and refuses any other whose fetch began before `now`.
    pub fn invalidate(&self, page: &str, now: Millis) {
        self.update(page, |slot| {
            slot.variants.clear();
            slot.state.invalid_before = now.max(slot.state.invalid_before);
        });
    }

    fn update<T>(&self, page: &str, change: impl FnOnce(&mut Slot<P>) -> T) -> T {
        let mut slots = self.0.borrow_mut();
        let mut slot = slots.take(page).unwrap_or(Slot { variants: Vec::new(), state: PageState::default() });
        let result = change(&mut slot);
        let bytes = slot.variants.iter().map(|cached| cached.bytes()).sum();
        slots.put(page, slot, bytes);
        result
    }
}
