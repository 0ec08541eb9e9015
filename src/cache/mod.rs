//! The origin cache: a shared HTTP cache (RFC 9111) whose tiers are the isolate's memory, the location's Cache API and
//! KV. One render serves every location, and outlives deploys and outages.
//!
//! A request starts in `serve`, which either passes it to the origin (`proxy`) or looks it up (`revalidate`). What
//! memory lacks is found by a `fill`, which concurrent requests share (`collapse`). It is `run` against the shared
//! `tiers` and then the origin (`fetch`, `download`), and its answer goes to `store`.

mod cached;
mod collapse;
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
mod run;
mod serve;
mod state;
mod store;
mod tiers;

pub use request::{OriginRequest, Purpose};
pub use state::OriginCache;
