//! The origin cache: a shared HTTP cache (RFC 9111) whose first tier is the isolate and whose second is KV,
//! so that one render serves every location, and outlives deploys and outages.

mod directives;
pub mod downstream;
mod entry;
mod fill;
mod memory;
pub mod policy;
pub mod proxy;
mod revalidate;
mod store;
mod target;

pub use target::Target;

use crate::ports::Platform;
use kv_patterns::SingleFlight;

/// An isolate's share of the cache.
pub struct OriginCache<P: Platform> {
    memory: memory::Memory<P>,
    fills: SingleFlight,
    refusals: store::Refusals,
}

impl<P: Platform> Default for OriginCache<P> {
    fn default() -> Self {
        Self { memory: Default::default(), fills: SingleFlight::default(), refusals: Default::default() }
    }
}

impl<P: Platform> OriginCache<P> {
    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }
}
