//! The origin cache: a shared HTTP cache (RFC 9111) whose tiers are the isolate's memory, the location's Cache API and
//! KV. One render serves every location, and outlives deploys and outages.
//!
//! A request starts in `serve`, which either passes it to the origin (`proxy`) or looks it up (`revalidate`). What
//! memory lacks is found by a `fill`, in the shared `tiers` or at the origin (`fetch`, `download`).

mod cached;
mod counts;
mod directives;
mod download;
pub mod downstream;
mod fetch;
mod fill;
mod freshness;
mod ignore;
mod kv;
mod memory;
mod policy;
mod proxy;
mod request;
mod revalidate;
mod rewrite;
mod serve;
mod tiers;

pub use request::OriginRequest;

use kv_patterns::{module_cache::ModuleCache, swr::Revalidator};
use newsstand_model::format::page::Confirmations;
use newsstand_model::ports::Platform;
use newsstand_model::units::Millis;
use std::cell::Cell;

/// An isolate's share of the cache.
pub struct OriginCache<P: Platform> {
    memory: memory::Memory<P>,
    revalidator: Revalidator,
    refusals: kv::Refusals,
    confirmations: ModuleCache<Confirmations>,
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
