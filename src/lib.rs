//! A Cloudflare Worker that serves a site from Workers KV.
//!
//! It is built on workers-rs: `#[event(fetch)]` is in `cloudflare/mod.rs`, and hands each request to [`app::App`]. Its
//! reads rest on the five patterns of the `kv-patterns` crate, and each can be seen at work in one short file:
//!
//! | Pattern | In `kv-patterns` | At work in |
//! |---|---|---|
//! | Versioned keys, read in parallel with their pointer | `versioned` | `src/site/versioned.rs` |
//! | A parsed config in module scope | `module_cache` | `src/app/api/flags.rs` |
//! | An index key in place of `list()` | `index_key` | `src/site/join.rs` |
//! | Headers from metadata | `metadata` | `crates/model/src/sealed.rs` |
//! | Stale-while-revalidate under `wait_until` | `swr` | `src/cache/revalidate.rs` |
//!
//! This crate is the Worker alone. Its items are internal: they are public only for the simulator.

// One panic would kill every request in the isolate.
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable, clippy::todo)]
#![deny(clippy::indexing_slicing, clippy::string_slice)]
#![doc(hidden)]

pub mod app;
mod cache;
#[cfg(target_arch = "wasm32")]
mod cloudflare;
mod isolate;
mod session;
mod site;

/// The version, and a digest of the sources.
pub const BUILD: &str = env!("NEWSSTAND_BUILD");
