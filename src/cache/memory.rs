//! The isolate's tier of the cache: each page's variants, and what has been learnt about it.

use super::{entry::Entry, policy};
use crate::error::Problem;
use crate::ports::{Millis, Platform};
use crate::web::headers::Headers;
use kv_patterns::ByteLru;
use std::{cell::RefCell, rc::Rc};

const CAPACITY: u64 = 16 << 20;
const MOST_VARIANTS: usize = 6;

#[derive(Clone, Default)]
pub struct Notes {
    /// No response whose fetch began earlier may be used, from here or from KV.
    pub invalid_before: Millis,
    /// Until then the page is taken to be uncacheable, so its requests don't queue or read KV.
    pub passing_until: Millis,
    /// When the origin last gave no answer, for the requests that were waiting on it.
    pub failed: Option<(Millis, Problem)>,
    /// The Ledger is not asked before this time: about this content, or, without one, about any.
    pub refused: Option<(Millis, Option<String>)>,
}

struct Slot<P: Platform> {
    /// Newest last. All vary on the same names.
    variants: Vec<Rc<Entry<P>>>,
    notes: Notes,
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

    /// The variant that a request selects, as far as is known, and its entry. Most pages vary on nothing, and
    /// for them the request's headers are not read.
    pub fn find(&self, page: &str, request: impl FnOnce() -> Headers) -> (String, Option<Rc<Entry<P>>>) {
        let mut slots = self.0.borrow_mut();
        let variants = slots.get(page).map_or(&[][..], |slot| &slot.variants);
        let vary = variants.last().map(|entry| &entry.vary).filter(|vary| !vary.is_empty());
        let variant = vary.map(|vary| policy::variant(vary, &request())).unwrap_or_default();
        let entry = variants.iter().find(|entry| entry.page.variant == variant).cloned();
        (variant, entry)
    }

    pub fn notes(&self, page: &str) -> Notes {
        self.0.borrow_mut().get(page).map(|slot| slot.notes.clone()).unwrap_or_default()
    }

    pub fn note(&self, page: &str, change: impl FnOnce(&mut Notes)) {
        self.update(page, |slot| change(&mut slot.notes));
    }

    /// Keeps an entry unless something later is known, and says whether it did.
    pub fn keep(&self, page: &str, entry: &Rc<Entry<P>>) -> bool {
        self.update(page, |slot| {
            let rival = |held: &Rc<Entry<P>>| held.vary != entry.vary || held.page.variant == entry.page.variant;
            let later = slot.variants.iter().any(|held| rival(held) && held.page.began > entry.page.began);
            if later || entry.page.began < slot.notes.invalid_before {
                return false;
            }
            slot.variants.retain(|held| !rival(held));
            slot.variants.push(entry.clone());
            if slot.variants.len() > MOST_VARIANTS {
                slot.variants.remove(0);
            }
            slot.notes.passing_until = 0;
            true
        })
    }

    pub fn invalidate(&self, page: &str, now: Millis) {
        self.update(page, |slot| {
            slot.variants.clear();
            slot.notes.invalid_before = now;
        });
    }

    fn update<T>(&self, page: &str, change: impl FnOnce(&mut Slot<P>) -> T) -> T {
        let mut slots = self.0.borrow_mut();
        let mut slot = slots.take(page).unwrap_or(Slot { variants: Vec::new(), notes: Notes::default() });
        let result = change(&mut slot);
        let bytes = slot.variants.iter().map(|entry| entry.bytes()).sum();
        slots.put(page, slot, bytes);
        result
    }
}
