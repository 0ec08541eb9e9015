//! What an isolate keeps of the origin cache between requests.

use super::memory::Memory;
use kv_patterns::{module_cache::ModuleCache, swr::Revalidator};
use newsstand_model::format::page::Confirmations;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::cell::Cell;

/// An isolate's share of the cache.
pub struct OriginCache<P: Platform> {
    pub(super) memory: Memory<P>,
    pub(super) revalidator: Revalidator,
    pub(super) refusals: Refusals,
    pub(super) confirmations: ModuleCache<Confirmations>,
    /// Whether this isolate has held a page with tags.
    pub has_seen_tags: Cell<bool>,
    /// When a webhook that the settings lack last made this isolate ask the Writer for newer settings.
    pub unknown_hook_checked: Cell<Millis>,
}

impl<P: Platform> Default for OriginCache<P> {
    fn default() -> Self {
        Self {
            memory: Default::default(),
            revalidator: Default::default(),
            refusals: Default::default(),
            confirmations: Default::default(),
            has_seen_tags: Default::default(),
            unknown_hook_checked: Default::default(),
        }
    }
}

impl<P: Platform> OriginCache<P> {
    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }
}

/// Until when the Ledger has said that it will refuse whole classes of pages.
#[derive(Default)]
pub struct Refusals {
    pub all: Cell<Millis>,
    pub one_offs: Cell<Millis>,
}
